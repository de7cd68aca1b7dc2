// An agent as a tool. Its run is a thread of its own in the parent's store, under an id made from the parent's
// call, so that the parent finds it again after a pause or a restart.
import type { Json } from "../base/json.ts";
import { inheritanceFor, innerCallsOf, withInherited } from "../check/inherit.ts";
import type { Inheritance, Policy } from "../check/policy.ts";
import type { CallState } from "../log/call-state.ts";
import type { CallOutcome, CallPaused, RunEvent, RunStarted } from "../log/events.ts";
import { failedAfterActing } from "../log/history.ts";
import type { Failure, Pending, Result, Usage } from "../log/result.ts";
import type { Denial } from "../log/run-state.ts";
import type { Model } from "../models/model.ts";
import type { Prices } from "../models/prices.ts";
import type { Redactor } from "../redact/redactor.ts";
import { exposureOf } from "../rules/exposure.ts";
import type { Guard } from "../rules/guards.ts";
import type { Store } from "../stores/store.ts";
import { readResult } from "../tools/result.ts";
import { ToolResult } from "../tools/tool.ts";
import { type ReadyTool, SUB_AGENT } from "../tools/toolbox.ts";
import { standingDenials } from "./denials.ts";
import type { Identity } from "./identity.ts";
import type { Run } from "./run.ts";

export type Delegation = Pick<
  RunStarted,
  "input" | "context" | "owner" | "parent" | "said" | "lastAnswer" | "exposed"
> & {
  id: string;
  inherited: readonly Inheritance[];
  parentDenials: readonly Denial[];
  /** The parent's. */
  prices: Prices | undefined;
  /** The parent's, which applies as well as the sub-agent's own. */
  redactor: Redactor | undefined;
  /** Those that the sub-agent no longer waits for are ignored. */
  decisions?: CallState["forward"];
  store: Store;
  signal: AbortSignal;
  drain?: AbortSignal;
  listener(event: RunEvent): void;
};

/** A run's result, with the state of its calls. */
export type RunReport = {
  result: Result;
  calls: readonly CallState[];
  /** False if the run had to stop unfinished. */
  isStored: boolean;
  /** Whether it is a sub-agent's run under inherited guards. */
  inherits?: boolean;
};

type SubAgent = {
  identity: Identity;
  policy: Policy;
  /** Every model that it may ask, reviewers included. */
  models: readonly Model[];
  prices: Prices | undefined;
  hasNotify: boolean;
  /** Starts the sub-agent's run, or goes on with it. */
  run(delegation: Delegation): Promise<RunReport>;
};

/** What `asTool()` adds to a tool. */
export type SubAgentTool = { [SUB_AGENT]: SubAgent };

type SubAgentProgress =
  | { status: "ended"; outcome: CallOutcome }
  | { status: "paused"; event: CallPaused }
  | { status: "halted"; failure: Failure; event?: CallPaused };

export function subAgentOf({ definition }: ReadyTool): SubAgent | undefined {
  return (definition as Partial<SubAgentTool>)[SUB_AGENT];
}

export function subAgentsOf({ tools }: Policy): SubAgent[] {
  return [...tools.values()].flatMap((tool) => subAgentOf(tool) ?? []);
}

/** An agent's guards, and those of all its sub-agents. */
export function guardsWithin(policy: Policy): Guard[] {
  return [...policy.rules.guards, ...subAgentsOf(policy).flatMap((sub) => guardsWithin(sub.policy))];
}

/** A sub-agent's policy, under what binds it from the agents above. */
export function boundPolicy(own: Policy, inherited: readonly Inheritance[], redactor: Redactor | undefined): Policy {
  const bound = inherited.length > 0 ? withInherited(own, inherited) : own;
  return redactor ? { ...bound, redactor: redactor.and(bound.redactor) } : bound;
}

export function subRunId(run: string, call: string): string {
  return `${run}.${call}`;
}

export async function runSubAgent(
  run: Run,
  call: CallState,
  tool: ReadyTool,
  options: Pick<Delegation, "signal" | "decisions">,
): Promise<SubAgentProgress> {
  const { agent, journal, thread, store, drain } = run;
  const { id, context, owner, lastAnswer } = thread.run;
  const exposed = exposureOf(thread.calls.slice(0, call.reply?.firstCall ?? call.position), agent.policy.tools);
  // The store counts the sub-agent's hits for the topmost run, so it must have that run first.
  await journal.commit();
  const report = await (tool.definition as unknown as SubAgentTool)[SUB_AGENT].run({
    ...options,
    id: subRunId(id, call.id),
    input: (call.args as { input: string }).input,
    parent: { run: id, call: call.id },
    said: thread.said,
    lastAnswer,
    exposed: [...new Set([...(thread.run.exposed ?? []), ...exposed])],
    inherited: inheritanceFor(agent.policy, thread, call.position),
    parentDenials: standingDenials(run, call),
    prices: agent.prices,
    redactor: agent.policy.redactor,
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
  const stored = await store.findRun(result.id).catch(() => undefined);
  if (result.status === "done" || report.isStored) {
    const { denials, warnings } = stored ?? {};
    const marks = (denials || warnings) && { marks: { denials, warnings } };
    return { status: "ended", outcome: { ...(await outcomeOfSubRun(report, tool)), ...marks } };
  }
  // If the sub-agent did not get to log the decisions, the parent waits for the same ones again.
  const failure = { status: result.status, error: result.error };
  return { status: "halted", failure, event: stored?.pending && pause(stored.pending, stored.usage) };
}

/** What a sub-agent's finished run means for the call that started it. */
export async function outcomeOfSubRun(report: RunReport, tool?: ReadyTool): Promise<CallOutcome> {
  const exposed = tool?.subTools && { exposed: exposureOf(report.calls, tool.subTools) };
  return { ...(await outcomeOfEnding(report, tool)), ...tracesOf(report), ...exposed };
}

/** What the parent keeps of a sub-agent's run, however that ended. */
export function tracesOf({ result, calls, inherits }: RunReport): Pick<CallOutcome, "usage" | "inner"> {
  return { usage: result.usage, ...(inherits && { inner: innerCallsOf(calls) }) };
}

async function outcomeOfEnding({ result, calls }: RunReport, tool?: ReadyTool): Promise<CallOutcome> {
  if (!("error" in result)) return readResult(tool, answerOf(result));
  const done = calls.filter(({ outcome }) => outcome === "ok");
  const shown = done.filter(({ withheld }) => withheld !== "call");
  const doneText = shown.length > 0 ? ` Before that it had called: ${shown.map((each) => each.tool).join(", ")}.` : "";
  const error = `The agent ended ${result.status}: ${result.error.message}${doneText}`;
  if (calls.some(({ outcome }) => outcome === "unknown")) return { outcome: "unknown", error };
  const hasActed = done.some((each) => each.startedEffect) || calls.some(failedAfterActing);
  return { outcome: "error", errorKind: hasActed ? "partial" : "failed", error };
}

function answerOf({ text, output }: { status: string; text?: string; output?: Json }): ToolResult {
  return new ToolResult(output === undefined ? { text } : { value: output });
}
