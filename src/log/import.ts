// Turns a conversation that happened elsewhere into events, so that rules read it as they read Bylaw's own.
import { parseExact } from "../base/json.ts";
import type { EventBody, LogEvent } from "./events.ts";
import { type Message, type ToolMessage, textOf } from "./messages.ts";
import { NO_USAGE } from "./result.ts";

export type ImportOptions = {
  thread: string;
  /** The id of the run that each user message starts, counting from 0. */
  runId(index: number): string;
  /** The time of every event, since conversations carry none. */
  at: number;
  /** Whether a result's text means that the call failed. */
  isFailure?(text: string): boolean;
  /** More to say of each run. */
  start?: Partial<Extract<EventBody, { type: "run.started" }>>;
};

/** Stands for messages whose own events are known. `answer` is the text that they end with. */
export type Recorded = { role: "recorded"; facts: readonly (EventBody & { at: number })[]; answer: string };

/** The `prefix` of a reply whose request is not known, so that its reasoning is never sent again. */
export const NO_PREFIX = "";

/** Call ids must be unique. The last run is left unfinished, and so is a call that has no result. */
export function* importEvents(messages: readonly (Message | Recorded)[], options: ImportOptions): Generator<LogEvent> {
  let seq = 0;
  let runs = 0;
  let run = "";
  for (const fact of importFacts(messages, options)) {
    if (fact.type === "run.started") run = options.runId(runs++);
    yield { at: options.at, ...fact, run, seq: seq++ };
  }
}

function* importFacts(
  messages: readonly (Message | Recorded)[],
  { thread, start, isFailure }: ImportOptions,
): Generator<EventBody> {
  let answer = "";
  if (messages[0]?.role !== "user") yield { ...start, type: "run.started", thread, input: "" };
  for (const [index, message] of messages.entries()) {
    if (message.role === "user") {
      if (index > 0) yield { type: "run.ended", ending: { status: "done", text: answer }, usage: NO_USAGE };
      yield { ...start, type: "run.started", thread, input: message.text, attachments: message.attachments };
      answer = "";
    } else if (message.role === "assistant") {
      const { parts } = message;
      const calls = parts.filter((part) => part.type === "call");
      for (const { id, name, args } of calls) yield { type: "call.proposed", call: id, tool: name, args, by: "model" };
      yield {
        type: "model.replied",
        model: "imported",
        parts,
        stop: "end",
        usage: NO_USAGE,
        ms: 0,
        prefix: NO_PREFIX,
      };
      for (const { id, name, args } of calls) yield { type: "call.started", call: id, tool: name, args };
      answer = textOf(parts);
    } else if (message.role === "recorded") {
      yield* message.facts;
      answer = message.answer;
    } else {
      yield importResult(message, isFailure);
    }
  }
}

export function importResult(message: ToolMessage, isFailure: ImportOptions["isFailure"]): EventBody {
  const { call, name: tool, text, attachments, isError } = message;
  if (isError || isFailure?.(text))
    return { type: "call.ended", call, tool, outcome: "error", error: text, text, attachments };
  const parsed = text === "" ? null : parseExact(text);
  return {
    type: "call.ended",
    call,
    tool,
    outcome: "ok",
    result: parsed === undefined ? text : parsed,
    text,
    attachments,
  };
}
