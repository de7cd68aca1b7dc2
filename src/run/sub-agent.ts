// An agent as a tool. Its run is a thread of its own in the parent's store, under an id made from the parent's
// call, so that the parent finds it again after a pause or a restart.
import type { Json } from "../base/json.ts";
import type { CallState } from "../log/call-state.ts";
import type { CallOutcome, CallPaused, RunEvent, RunStarted } from "../log/events.ts";
import { failedAfterActing } from "../log/history.ts";
import type { Decision, Failure, Pending, Result, Usage } from "../log/result.ts";
import type { Store } from "../stores/store.ts";
import { readResult } from "../tools/result.ts";
import { ToolResult } from "../tools/tool.ts";
import { type ReadyTool, SUB_AGENT } from "../tools/toolbox.ts";
import type { Identity } from "./identity.ts";
import type { Run } from "./run.ts";

export type Delegation = Pick<RunStarted, "input" | "context" | "owner" | "parent" | "said"> & {
  id: string;
  /** Those that the sub-agent no longer waits for are ignored. */
  decisions?: Readonly<Record<string, Decision>>;
  store: Store;
  signal: AbortSignal;
  drain?: AbortSignal;
  listener(event: RunEvent): void;
};

/** A run's result, with the state of its calls. `isStored` is false if the run had to stop unfinished. */
export type RunReport = { result: Result; calls: readonly CallState[]; isStored: boolean };

/** What `asTool()` adds to a tool. `run` starts the sub-agent's run, or goes on with it. */
export type SubAgentTool = { [SUB_AGENT]: { identity: Identity; run(delegation: Delegation): Promise<RunReport> } };

type SubAgentProgress =
  | { status: "ended"; outcome: CallOutcome }
  | { status: "paused"; event: CallPaused }
  | { status: "halted"; failure: Failure; event?: CallPaused };

export function subRunId(run: string, call: string): string {
  return `${run}.${call}`;
}

export async function runSubAgent(
  { journal, thread, store, drain }: Run,
  call: CallState,
  tool: ReadyTool,
  options: Pick<Delegation, "signal" | "decisions">,
): Promise<SubAgentProgress> {
  const { id, context, owner } = thread.run;
  const report = await (tool.definition as unknown as SubAgentTool)[SUB_AGENT].run({
    ...options,
    id: subRunId(id, call.id),
    input: (call.args as { input: string }).input,
    parent: { run: id, call: call.id },
    said: thread.said,
    context,
    owner,
    store,
    drain,
    listener: (event) => journal.emit({ type: "call.event", call: call.id, event }),
  });
  const pause = (inner: readonly Pending[], usage: Usage): CallPaused => {
    const pending = inner.map((each) => ({ ...each, call: `${call.id}/${each.call}` }));
    return { type: "call.paused", call: call.id, tool: call.tool, pending, fingerprint: tool.fingerprint, usage };
  };

  const { result } = report;
  if (result.status === "paused") return { status: "paused", event: pause(result.pending, result.usage) };
  if (result.status === "done" || report.isStored)
    return { status: "ended", outcome: await outcomeOfSubRun(report, tool) };
  // If the sub-agent did not get to log the decisions, the parent waits for the same ones again.
  const stored = await store.findRun(result.id).catch(() => undefined);
  const failure = { status: result.status, error: result.error };
  return { status: "halted", failure, event: stored?.pending && pause(stored.pending, stored.usage) };
}

/** What a sub-agent's finished run means for the call that started it. */
export async function outcomeOfSubRun({ result, calls }: RunReport, tool?: ReadyTool): Promise<CallOutcome> {
  const { usage } = result;
  if (!("error" in result)) return { ...(await readResult(tool, answerOf(result))), usage };
  const done = calls.filter(({ outcome }) => outcome === "ok");
  const doneText = done.length > 0 ? ` Before that it had called: ${done.map((each) => each.tool).join(", ")}.` : "";
  const error = `The agent ended ${result.status}: ${result.error.message}${doneText}`;
  if (calls.some(({ outcome }) => outcome === "unknown")) return { outcome: "unknown", error, usage };
  const hasActed = done.some((each) => each.startedEffect) || calls.some(failedAfterActing);
  return { outcome: "error", errorKind: hasActed ? "partial" : "failed", error, usage };
}

function answerOf({ text, output }: { status: string; text?: string; output?: Json }): ToolResult {
  return new ToolResult(output === undefined ? { text } : { value: output });
}
