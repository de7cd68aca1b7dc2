// An agent as a tool. Its run is a thread of its own in the parent's store, under an id made from the parent's
// call, so that the parent finds it again after a pause or a restart.
import { deeperThan, type Json, MAX_NESTING, parseExact, toJson } from "../base/json.ts";
import type { RunEvent } from "../log/events.ts";
import type { Decision, Pending, Result, Usage } from "../log/result.ts";
import type { CallState } from "../log/thread.ts";
import type { Store } from "../stores/store.ts";
import type { CallOutcome } from "../tools/invoke.ts";
import type { Pause, Stage, Valid } from "./turn.ts";

export type Delegation = {
  id: string;
  input: string;
  context?: Json;
  owner?: string;
  parent: { run: string; call: string };
  /** Those that the sub-agent no longer waits for are passed over. */
  decisions?: Readonly<Record<string, Decision>>;
  store: Store;
  signal: AbortSignal;
  drain?: AbortSignal;
  listener(event: RunEvent): void;
};

/** Starts the run, or goes on with it. */
export type Delegate = (delegation: Delegation) => Promise<Result>;

/** A key of the tool, so that the delegate survives `{ ...tool }`. */
export const DELEGATE = Symbol.for("bylaw.delegate");

export function delegateOf(tool: object): Delegate | undefined {
  return (tool as { [DELEGATE]?: Delegate })[DELEGATE];
}

export function subRunId(run: string, call: string): string {
  return `${run}.${call}`;
}

/** Gives nothing if the sub-agent had to stop unfinished, and then the parent does too. */
export async function delegate(
  { run, signal }: Stage,
  call: CallState,
  { tool, value }: Valid,
  subAgent: Delegate,
  decisions: Delegation["decisions"],
): Promise<CallOutcome | Pause | undefined> {
  const { journal, store, drain } = run;
  const { id, context, owner } = run.thread.run;
  let stored = false;
  const result = await subAgent({
    ...{ id: subRunId(id, call.id), parent: { run: id, call: call.id }, input: (value as { input: string }).input },
    ...{ context, owner, decisions, store, signal, drain },
    listener(event) {
      if (event.type === "run.ended") stored = event.seq !== undefined;
      journal.pass({ type: "call.event", call: call.id, event });
    },
  });
  const pause = (inner: readonly Pending[], usage: Usage): Pause => {
    const pending = inner.map((each) => ({ ...each, call: `${call.id}/${each.call}` }));
    return { type: "call.paused", call: call.id, tool: call.tool, pending, fingerprint: tool.fingerprint, usage };
  };

  if (result.status === "paused") return pause(result.pending, result.usage);
  if (result.status === "done" || stored) return outcomeOfSubRun(result);
  // If the sub-agent took no decision, the parent waits for the same ones again.
  const left = await store.findRun(result.id).catch(() => undefined);
  if (left?.pending) journal.record(pause(left.pending, left.usage));
  journal.halt({ status: result.status, error: result.error });
  return undefined;
}

/** What a sub-agent's finished run means for the call that started it. */
export function outcomeOfSubRun(result: Exclude<Result, { status: "paused" }>): CallOutcome {
  const { usage } = result;
  if (result.status === "done") return { outcome: "ok", ...answerOf(result), usage };
  const done = result.calls.filter(({ outcome }) => outcome === "ok").map((each) => each.tool);
  const doneText = done.length > 0 ? ` Before that it had called: ${done.join(", ")}.` : "";
  const outcome = result.calls.some((each) => each.outcome === "unknown") ? "unknown" : "error";
  return { outcome, error: `The agent ended ${result.status}: ${result.error.message}${doneText}`, usage };
}

/** Text that is JSON counts as its value, as any tool's does. */
function answerOf({ text, output }: { text: string; output?: Json }): Pick<CallOutcome, "result" | "text"> {
  if (output !== undefined) return { result: toJson(output) };
  const parsed = parseExact(text);
  return parsed === undefined || deeperThan(parsed, MAX_NESTING) ? { result: text } : { result: parsed, text };
}
