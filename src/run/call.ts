// One call, from the moment that it is proposed to its last event: prepare, execute, finalize.
// `Schedule` only decides when each call's turn has come.
import { toJson } from "../base/json.ts";
import { checkCall, type Hold, type ValidCall } from "../check/call.ts";
import { findOwed, findRepeated } from "../check/duties.ts";
import type { CallState } from "../log/call-state.ts";
import type { Breach, CallOutcome, CallPaused, CallProposed } from "../log/events.ts";
import { isOpen } from "../log/history.ts";
import type { Failure, Pending } from "../log/result.ts";
import { invoke } from "../tools/invoke.ts";
import type { ToolContext } from "../tools/tool.ts";
import type { ReadyTool } from "../tools/toolbox.ts";
import { judgeFor, logWarnings, type Recorder, type Run } from "./run.ts";
import { runSubAgent } from "./sub-agent.ts";

/** Context for one call. If the model's reply is discarded, `signal` aborts and `record` does nothing. */
export type CallContext = Recorder & { run: Run };

/** The call may run. `at` is the time that its rules read as `now`. */
type Ready = { status: "ready"; at: number } & ValidCall;

/** How far a call has got. */
export type Progress =
  | { status: "ended"; outcome: CallOutcome; at?: number }
  /** It needs a person. The schedule logs `event` together with the run's ending. */
  | { status: "paused"; event: CallPaused }
  /** Its tool is external, so whoever started the run makes the call. */
  | { status: "handed_over" }
  /** Its sub-agent had to stop unfinished, and so must this run. */
  | { status: "halted"; failure: Failure; event?: CallPaused }
  /** Nothing has changed: it still waits for a decision or for an earlier call, or the run was stopped. */
  | { status: "open" };

const OPEN: Progress = { status: "open" };

export function proposeCall({ journal, thread }: Run, proposal: Omit<CallProposed, "type" | "call">): CallState {
  const id = thread.nextCallId;
  journal.record({ type: "call.proposed", call: id, ...proposal });
  return thread.call(id);
}

/** Takes a call as far as it can go. Every earlier call that it depends on must have ended. */
export async function runCall(context: CallContext, call: CallState): Promise<Progress> {
  const prepared = await prepare(context, call);
  const progress = prepared.status === "ready" ? await execute(context, call, prepared) : prepared;
  finalize(context, call, progress);
  return progress;
}

/** Decides whether the call may run. It has no effect, and logs only reviews and warnings. */
async function prepare(context: CallContext, call: CallState): Promise<Ready | Progress> {
  const { run, signal } = context;
  const { policy } = run.agent;
  const tool = policy.tools.get(call.tool);
  // A sub-agent that is under way has passed its guards, and its own rules govern the rest.
  if (tool?.kind === "agent" && call.started)
    return { status: "ready", at: Date.now(), tool, args: call.args, value: call.args };
  const skipped = reasonToSkip(run, call, tool) ?? (tool && (await earlierResult(run, call, tool)));
  if (skipped) return { status: "ended", outcome: skipped };

  const isWaiting = call.pending.length > 0;
  const verdict = await checkCall(policy, run.thread, call, {
    now: Date.now,
    // A call that still waits for a person is judged once they have decided.
    judge: isWaiting ? undefined : judgeFor(run, context),
    canAskPerson: !run.constraints.insteadOfPause,
  });
  if (signal.aborted) return OPEN;
  switch (verdict.outcome) {
    case "invalid":
      return { status: "ended", outcome: refusal(call, verdict.message) };
    case "denied":
      logWarnings(context, verdict.warnings, call.id);
      return { status: "ended", outcome: refusal(call, verdict.breach.message, verdict.breach), at: verdict.at };
    case "held":
      return isWaiting ? OPEN : askForApproval(call, verdict.call, verdict.hold);
    case "allowed":
      if (isWaiting) return OPEN;
      logWarnings(context, verdict.warnings, call.id);
      return { status: "ready", at: verdict.at, ...verdict.call };
  }
}

/** Logs that the call starts, and runs it. An effect starts only once that event is on disk. */
async function execute(context: CallContext, call: CallState, { tool, args, value, at }: Ready): Promise<Progress> {
  const { run, signal } = context;
  const { readOnly, timeoutMs = run.agent.limits.toolTimeoutMs } = tool.definition;
  const { forward: decisions, running: wasInterrupted } = call;
  if (!readOnly) {
    // Duties that this effect may settle are logged with it, so that no later edit to them can bring it about again.
    const { unlogged } = await findOwed(run.agent.policy, run.thread, call.position);
    for (const duty of unlogged()) if (duty.tool === call.tool) context.record(duty);
  }
  const intent = readOnly || tool.kind === "external" ? {} : { fingerprint: tool.fingerprint };
  context.record({ type: "call.started", call: call.id, tool: call.tool, args, ...intent }, at);
  if (tool.kind === "external") return { status: "handed_over" };

  if (!readOnly) await run.journal.commitIntent();
  // The interrupted try may have acted, so the call stays open for the run's ending to mark as unknown.
  if (run.journal.halted || (signal.aborted && wasInterrupted)) return OPEN;
  if (signal.aborted) return { status: "ended", outcome: cancelled("The run was stopped before the tool started.") };
  if (tool.kind === "local") {
    return { status: "ended", outcome: await invoke(tool, value, toolContext(context, call), timeoutMs) };
  }
  return runSubAgent(run, call, tool, { signal, decisions });
}

function finalize(context: CallContext, call: CallState, progress: Progress): void {
  if (progress.status === "ended") {
    context.record({ type: "call.ended", call: call.id, tool: call.tool, ...progress.outcome }, progress.at);
  } else if (progress.status === "halted") {
    if (progress.event) context.record(progress.event);
    context.run.journal.halt(progress.failure);
  }
}

/**
 * For a call whose turn cannot come, because an earlier one has paused. If it is likely to need approval too, it asks
 * now, so that one pause lists them all. It is checked again in its turn.
 */
export async function askEarly({ run }: CallContext, call: CallState): Promise<Progress> {
  const { agent, thread } = run;
  const tool = agent.policy.tools.get(call.tool);
  if (!tool || call.started || call.pending.length > 0) return OPEN;
  if (reasonToSkip(run, call, tool) ?? (await earlierResult(run, call, tool))) return OPEN;
  const verdict = await checkCall(agent.policy, thread, call, { now: Date.now });
  if (!("hold" in verdict) || !verdict.hold) return OPEN;
  const reads = agent.policy.rules.reads(call.tool);
  const mayChange = thread.calls
    .slice(thread.run.firstCall, call.position)
    .some((earlier) => isOpen(earlier) && (reads === "everything" || reads.has(earlier.tool)));
  return verdict.outcome === "held" || mayChange ? askForApproval(call, verdict.call, verdict.hold) : OPEN;
}

/** Why the call is not to be checked at all. These are limits of the run and the reply, and not of the policy. */
function reasonToSkip({ agent, thread, constraints }: Run, call: CallState, tool?: ReadyTool): CallOutcome | undefined {
  if (call.position - thread.run.firstOwnCall >= agent.limits.calls) {
    return cancelled("The run has reached its limit of calls, so this one did not run.");
  }
  if (!tool || call.proposal.problem || call.started) return undefined;
  if (!tool.definition.readOnly && call.by === "model" && thread.run.reply?.stop === "length") {
    return cancelled("The reply was cut off, so this call did not run. Send it again.");
  }
  const refused = constraints.refuseCall?.(thread, call);
  return refused === undefined ? undefined : cancelled(refused);
}

/** If the model repeats an effect that the runtime has made in this run, it gets that result, and nothing runs. */
async function earlierResult({ thread }: Run, call: CallState, tool: ReadyTool): Promise<CallOutcome | undefined> {
  if (tool.definition.readOnly || call.by !== "model" || call.started || thread.run.tries.size === 0) return undefined;
  const made = await findRepeated(tool, thread, call);
  return made && { outcome: "ok", result: made.result, text: made.ended?.text, repeats: made.id };
}

/** An effect that a crash cut off may have happened. So if its second try is refused, its outcome is unknown. */
function refusal(call: CallState, error: string, breach?: Breach): CallOutcome {
  if (call.running && call.startedEffect)
    return { outcome: "unknown", error: `The call was interrupted, and may not run again: ${error}`, breach };
  return breach ? { outcome: "denied", error, breach } : { outcome: "invalid", error };
}

function cancelled(error: string): CallOutcome {
  return { outcome: "cancelled", error };
}

function askForApproval(call: CallState, { tool, args }: ValidCall, { rules, message, expiresMs }: Hold): Progress {
  const pending: Pending = { call: call.id, tool: call.tool, args, kind: "approval", rule: rules[0], rules };
  if (message !== undefined) pending.message = message;
  if (expiresMs !== undefined) pending.expiresAt = Date.now() + expiresMs;
  const { fingerprint } = tool;
  return {
    status: "paused",
    event: { type: "call.paused", call: call.id, tool: call.tool, pending: [pending], fingerprint },
  };
}

function toolContext({ run, signal }: CallContext, call: CallState): ToolContext {
  let first = call;
  while (first.previousTry) first = first.previousTry;
  return {
    signal,
    context: toJson(run.thread.run.context ?? {}),
    key: `${first.proposal.run}.${first.id}`,
    progress(progress) {
      if (!call.running) return;
      run.journal.emit({ type: "call.progress", call: call.id, tool: call.tool, progress: toJson(progress) });
    },
  };
}
