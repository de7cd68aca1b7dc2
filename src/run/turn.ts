// Takes one call through its schema, its guards, a person's approval and the tool, in that order.
import { equal, type Json, toJson, tryToJson } from "../base/json.ts";
import type { Breach, EventBody } from "../log/events.ts";
import type { CallState } from "../log/thread.ts";
import { reviewCall } from "../review/reviewer.ts";
import type { Verdict } from "../rules/rulebook.ts";
import { type CallOutcome, invoke } from "../tools/invoke.ts";
import { unquote } from "../tools/json-schema.ts";
import type { ToolContext } from "../tools/tool.ts";
import type { ReadyTool } from "../tools/toolbox.ts";
import { NO_APPROVER, outOfTurn } from "./client.ts";
import { delegate, delegateOf } from "./delegate.ts";
import { applyJudges, logWarnings } from "./guards.ts";
import type { Run, Standing } from "./run.ts";

/** Where a call plays. If its reply is dropped, `signal` fires and `record` goes deaf. */
export type Stage = { run: Run; record(fact: EventBody, at?: number): void; signal: AbortSignal };

export type Pause = Extract<EventBody, { type: "call.paused" }>;

/** `args` is what rules, people and the log see; `value` is what the tool gets. */
export type Valid = { tool: ReadyTool; args: Json; value: unknown };

/** All that the call depends on has ended. It now ends too, unless it has to wait, or the run is stopped. */
export async function takeTurn(stage: Stage, call: CallState): Promise<Pause | "handed over" | undefined> {
  const { run, signal } = stage;
  const end = (outcome: CallOutcome, at?: number): undefined => {
    stage.record({ type: "call.ended", call: call.id, tool: call.tool, ...outcome }, at);
  };

  const valid = await validate(run, call);
  if (signal.aborted) return undefined;
  if ("outcome" in valid) return end(valid);
  const { tool, args } = valid;
  const shortcut = reasonNotToRun(run, call, valid) ?? outOfTurn(run, call, tool);
  if (shortcut) return end(shortcut);

  // A sub-agent that is under way has passed its guards, and its own rules govern the rest.
  const underWay = call.started && delegateOf(tool.definition) !== undefined;
  const { denial, approval, now } = underWay ? { now: Date.now() } : await check(stage, call, valid);
  if (signal.aborted) return undefined;
  if (denial) return end(deny(call, tool, denial), now);
  if (!underWay && call.pending.length > 0) return undefined;
  if (approval && run.agent.client) return end(deny(call, tool, { rule: approval.rule, message: NO_APPROVER }), now);
  if (approval && !isApproved(call, args)) return askApproval(call, valid, approval);

  const { readOnly } = tool.definition;
  const intent = readOnly || !tool.definition.run ? {} : { fingerprint: tool.fingerprint };
  const { forward: decisions, running: wasInterrupted } = call;
  stage.record({ type: "call.started", call: call.id, tool: call.tool, args, ...intent }, now);
  if (!tool.definition.run) return "handed over";
  if (!readOnly) await run.journal.commitIntent();
  // An earlier try may have acted, which the run's ending will say.
  if (run.journal.halted || (signal.aborted && wasInterrupted)) return undefined;
  if (signal.aborted) return end({ outcome: "cancelled", error: "The run was stopped before the tool started." });

  const subAgent = delegateOf(tool.definition);
  const outcome = subAgent
    ? await delegate(stage, call, valid, subAgent, decisions)
    : await invoke(
        tool,
        valid.value,
        contextOf(stage, call),
        tool.definition.timeoutMs ?? run.agent.limits.toolTimeoutMs,
      );
  return outcome && "outcome" in outcome ? end(outcome) : outcome;
}

/** The call's turn cannot come before a pause, so the pause lists its approval too, if it looks like needing one. */
export async function lookAhead({ run }: Stage, call: CallState): Promise<Pause | undefined> {
  if (call.started || call.pending.length > 0) return undefined;
  const valid = await validate(run, call);
  if ("outcome" in valid || reasonNotToRun(run, call, valid) || isApproved(call, valid.args)) return undefined;
  const { agent, thread } = run;
  const { denial, approval } = agent.rules.check(thread, { ...call, args: valid.args }, Date.now());
  if (!approval) return undefined;
  const read = agent.rules.reads(call.tool);
  const mayChange = thread.calls
    .slice(thread.run.firstCall, call.position)
    .some(
      ({ tool, outcome }) =>
        (outcome === "pending" || outcome === "unknown") && (read === "everything" || read.has(tool)),
    );
  return denial && !mayChange ? undefined : askApproval(call, valid, approval);
}

export async function validate({ agent, thread }: Standing, call: CallState): Promise<Valid | CallOutcome> {
  if (call.position - thread.run.firstOwnCall >= agent.limits.calls) {
    return { outcome: "cancelled", error: "The run has reached its limit of calls, so this one did not run." };
  }
  const tool = agent.tools.get(call.tool);
  if (!tool) {
    const names = agent.specs.map((spec) => spec.name).join(", ") || "none";
    return {
      outcome: "invalid",
      error: `There is no tool named ${JSON.stringify(call.tool)}. The tools are: ${names}.`,
    };
  }
  if (call.proposal.problem) return { outcome: "invalid", error: call.proposal.problem };

  // Arguments that were logged as final stay so, even where the schema would now choose another default.
  if (call.args !== call.proposal.args && call.edited === undefined) {
    const again = await tool.input.validate(call.args);
    if ("value" in again && equal(tryToJson(again.value), call.args))
      return { tool, args: call.args, value: again.value };
  }
  const checked = await tool.input.validate(unquote(call.edited ?? call.proposal.args, tool.input.json));
  if ("problem" in checked) return { outcome: "invalid", error: checked.problem };
  const args = tryToJson(checked.value);
  if (args === undefined) return { outcome: "invalid", error: "The tool's schema made a value with no JSON form." };
  return { tool, args, value: checked.value };
}

function reasonNotToRun({ thread }: Run, call: CallState, { tool, args }: Valid): CallOutcome | undefined {
  if (tool.definition.readOnly || call.by !== "model" || call.started) return undefined;
  if (thread.run.reply?.stop === "length") {
    return { outcome: "cancelled", error: "The reply was cut off, so this call did not run. Send it again." };
  }
  const made = thread
    .callsTo(call.tool)
    .findLast((other) => other.by === "runtime" && other.outcome === "ok" && equal(other.args, args));
  if (!made || made.position < thread.run.firstCall) return undefined;
  return { outcome: "ok", result: made.result, text: made.ended?.text, repeats: made.id };
}

async function check(stage: Stage, call: CallState, { args }: Valid): Promise<Partial<Verdict> & { now: number }> {
  const { agent, thread, reviewer } = stage.run;
  const subject = { tool: call.tool, args, position: call.position };
  let now = Date.now();
  let verdict = agent.rules.check(thread, subject, now);
  // A call that still waits for a person is judged when they have decided.
  if (verdict.judges.length > 0 && call.pending.length === 0) {
    const review = (sentence: string) => reviewCall({ ...reviewer, signal: stage.signal }, thread, sentence, subject);
    const denial = await applyJudges(stage, verdict.judges, review, call.id);
    now = Date.now();
    if (denial || stage.signal.aborted) return { denial, now };
    // Judging takes time, and rules may read the clock.
    verdict = agent.rules.check(thread, subject, now);
  }
  const waits = call.pending.length > 0 || (verdict.approval && !isApproved(call, args));
  if (verdict.denial || !waits) logWarnings(stage, verdict.warnings, call.id);
  return { ...verdict, now };
}

/** An effect that a crash cut off may have happened, so a rule that now bars its second try cannot say it did not. */
function deny(call: CallState, tool: ReadyTool, breach: Breach): CallOutcome {
  if (!call.running || tool.definition.readOnly) return { outcome: "denied", error: breach.message, breach };
  return { outcome: "unknown", error: `The call was interrupted, and may not run again: ${breach.message}`, breach };
}

/** An approver who wrote the arguments has approved what the schema makes of them. */
function isApproved(call: CallState, args: Json): boolean {
  return call.approved && (call.edited !== undefined || equal(call.args, args));
}

function askApproval(call: CallState, { tool, args }: Valid, approval: NonNullable<Verdict["approval"]>): Pause {
  const { rule, message, expiresMs } = approval;
  const pending = {
    ...({ call: call.id, tool: call.tool, args, kind: "approval", rule } as const),
    ...(message !== undefined && { message }),
    ...(expiresMs !== undefined && { expiresAt: Date.now() + expiresMs }),
  };
  return { type: "call.paused", call: call.id, tool: call.tool, pending: [pending], fingerprint: tool.fingerprint };
}

function contextOf({ run, signal }: Stage, call: CallState): ToolContext {
  const { journal, thread } = run;
  return {
    signal,
    context: toJson(thread.run.context ?? {}),
    key: `${thread.run.id}.${firstTryOf(run, call).id}`,
    progress(progress) {
      if (call.running)
        journal.pass({ type: "call.progress", call: call.id, tool: call.tool, progress: toJson(progress) });
    },
  };
}

/** When the runtime tries an owed call again, it is the same call to the tool. */
function firstTryOf({ thread }: Run, call: CallState): CallState {
  if (call.by === "model") return call;
  const { rule, trigger, args } = call.proposal;
  const isSameDuty = ({ proposal, position }: CallState): boolean =>
    position >= thread.run.firstCall &&
    proposal.rule === rule &&
    proposal.trigger === trigger &&
    equal(proposal.args, args);
  return thread.callsTo(call.tool).find(isSameDuty) ?? call;
}
