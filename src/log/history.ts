// The part of a thread that rules read.
import type { Json } from "../base/json.ts";
import type { CallProposed, ErrorKind, InnerCall } from "./events.ts";
import type { Part } from "./messages.ts";
import type { Call } from "./result.ts";

export type CallRecord = Call & {
  /** The call's index in `History.calls`. */
  position: number;
  /** Whether the tool was ever started for this call. */
  started: boolean;
  /** When the call ended, in milliseconds since 1970. */
  endedAt?: number;
  /** Set when nothing ran because the model repeated a call of the runtime's. Rules pass over such calls. */
  repeats?: string;
  errorKind?: ErrorKind;
  /** The model's reply that holds the call. The runtime's calls have none. */
  reply?: ReplyRecord;
  withheld?: CallProposed["withheld"];
  /** The labels of other tools whose output came with this call's: from its sub-agent, or in its denial. */
  exposed?: readonly string[];
  /** For a sub-agent, as in `call.ended`. */
  inner?: readonly InnerCall[];
};

/** `firstCall` is the position of the reply's first call. `parts` is absent while the reply is still streaming. */
export type ReplyRecord = { firstCall: number; tools: string[]; parts?: readonly Part[] };

export function succeeded(call: CallRecord): boolean {
  return call.outcome === "ok" && call.repeats === undefined;
}

/** Whether the call has yet to end, or waits for a person to say what came of it. */
export function isOpen(call: CallRecord): boolean {
  return call.outcome === "pending" || call.outcome === "unknown";
}

/** Whether the call ended as an error although it had an effect. */
export function failedAfterActing({ errorKind }: CallRecord): boolean {
  return errorKind === "unusable_result" || errorKind === "partial";
}

/**
 * A live view: it grows at the end, and its records change as calls end. The only records ever removed are
 * the last ones, when their reply is dropped.
 */
export type History = {
  /** Every call of the thread, in the order proposed, which is the order that they take effect in. */
  readonly calls: readonly CallRecord[];
  /** The calls of one tool, in the same order. */
  callsTo(tool: string): readonly CallRecord[];
  /** The tools that have been called. */
  toolsCalled(): Iterable<string>;
  /** The messages that the user sent, oldest first. In a sub-agent, those of the topmost thread. */
  readonly said: readonly string[];
  readonly run: Readonly<RunRecord>;
  /** What rules read as `now`, if an audit was given a time. `age` still goes by the time of each check. */
  readonly fixedNow?: number;
};

/** The latest run, which began `at`. Its calls are those from `firstCall` on, and its messages from `firstSaid` on. */
export type RunRecord = {
  id: string;
  input: string;
  context?: Json;
  firstCall: number;
  firstSaid: number;
  at: number;
  lastAnswer?: string;
  exposed?: readonly string[];
};
