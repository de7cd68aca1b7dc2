// Builds the reviewer's input. It is a single JSON value, so that no text in it can pose as an instruction.
import type { Json, JsonObject } from "../base/json.ts";
import { clip } from "../base/text.ts";
import type { CallState } from "../log/call-state.ts";
import { resultText } from "../log/messages.ts";
import type { Thread } from "../log/thread.ts";

const RESULT_CHARS = 20_000;

/**
 * The conversation up to the call at `position`, oldest first. Past `room` characters the oldest entries are
 * left out, though never the latest question.
 */
export function conversationOf(thread: Thread, position: number, room: number): Json[] {
  const entries = thread.runs.flatMap((run): JsonObject[] => [
    { user: run.input },
    ...thread
      .callsOf(run)
      .filter((call) => call.position < position)
      .map((call) => describeCall(call, Math.min(RESULT_CHARS, room / 4))),
    ...(run.ending?.status === "done" ? [{ assistant: run.ending.text }] : []),
  ]);
  let left = room;
  const lastOmitted = entries.findLastIndex((entry) => {
    left -= JSON.stringify(entry).length;
    return left < 0;
  });
  if (lastOmitted < 0) return entries;
  const question = entries.findLastIndex((entry) => "user" in entry);
  const kept = entries.filter((_, i) => i > lastOmitted || i === question);
  return [{ earlier_entries_left_out: entries.length - kept.length }, ...kept];
}

function describeCall({ tool, args, outcome, result = null, error = "" }: CallState, chars: number): JsonObject {
  if (outcome !== "ok") return { tool, args, outcome, error: clip(error, chars) };
  const text = resultText(result);
  return { tool, args, outcome, result: text.length > chars ? clip(text, chars) : result };
}

/** `<` is escaped, so that no text inside can close the tag. */
export function asMarkedData(data: JsonObject): string {
  return `<data>\n${JSON.stringify(data).replaceAll("<", "\\u003c")}\n</data>`;
}
