// Builds the reviewer's input. It is a single JSON value, so that no text in it can pose as an instruction.
import type { Json, JsonObject } from "../base/json.ts";
import { clip } from "../base/text.ts";
import { type CallState, shownArgs, shownError } from "../log/call-state.ts";
import { resultText } from "../log/messages.ts";
import type { RunState, Thread } from "../log/thread.ts";

const RESULT_CHARS = 20_000;

/**
 * The conversation up to the call at `position`, oldest first. Past `room` characters the oldest entries are
 * left out, though never the latest question.
 */
export function conversationOf(thread: Thread, position: number, room: number): Json[] {
  const entries = thread.runs.flatMap((run): JsonObject[] => [
    { user: run.input },
    ...stepsOf(thread, run, position, Math.min(RESULT_CHARS, room / 4)),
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

/** A run's calls before the position `before`, with the user's replies to confirmations in their places. */
function stepsOf(thread: Thread, run: RunState, before: number, chars: number): JsonObject[] {
  const calls = thread.callsOf(run).filter((call) => call.position < before && call.withheld !== "call");
  const steps = [
    ...run.userReplies.map(({ text, position }) => ({ position, entry: { user: text } })),
    ...calls.map((call) => ({ position: call.position, entry: describeCall(call, chars) })),
  ];
  return steps.sort((a, b) => a.position - b.position).map(({ entry }) => entry);
}

function describeCall(call: CallState, chars: number): JsonObject {
  const { tool, outcome, result = null } = call;
  const args = shownArgs(call);
  if (outcome !== "ok") return { tool, args, outcome, error: clip(shownError(call), chars) };
  const text = resultText(result);
  return { tool, args, outcome, result: text.length > chars ? clip(text, chars) : result };
}

/** `<` is escaped, so that no text inside can close the tag. */
export function asMarkedData(data: JsonObject): string {
  return `<data>\n${JSON.stringify(data).replaceAll("<", "\\u003c")}\n</data>`;
}
