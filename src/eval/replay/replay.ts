// Walks a stored run and takes each of the loop's decisions again, with today's rules and the logged clock.
// The log stands in for the model, the tools, the reviewer and the people who approved.

import { equal, type Json } from "../../base/json.ts";
import { findDraft } from "../../check/answer.ts";
import { findOwed, type Owed } from "../../check/duties.ts";
import { planDuties } from "../../check/plan.ts";
import type { Policy } from "../../check/policy.ts";
import { storedDutyReader } from "../../check/stored-reads.ts";
import type { LogEvent } from "../../log/events.ts";
import { Thread } from "../../log/thread.ts";
import { redactLog } from "../../redact/events.ts";
import { replayAnswer, replayNewAnswer } from "./answer.ts";
import { replayCalls } from "./calls.ts";
import { type Change, Findings, type ReplayState } from "./changes.ts";
import { type Step, splitRun } from "./steps.ts";

export type Replay = {
  run: string;
  changes: Change[];
  /** The model's replies. */
  replies: { replayed: number; stored: number };
  /** How many of the reviewer's stored verdicts were used. */
  reused: number;
  /** Why the replay ended early, if the run would go another way today. */
  stopped?: string;
};

/** `thread` is the whole thread of the run `id`. Its earlier runs are history, as they were stored. */
export async function replayRun(
  policy: Policy,
  thread: readonly LogEvent[],
  id: string,
  maxCalls = Infinity,
): Promise<Replay> {
  const log = redactLog(policy.redactor, thread);
  // What the duties owed then must not stand in for what today's owe.
  const { past, steps } = splitRun(
    log.filter(({ type }) => type !== "duty.owed"),
    id,
  );
  const state: ReplayState = {
    policy,
    maxCalls,
    thread: new Thread(past),
    findings: new Findings(),
    dutyPorts: { now: Date.now, read: storedDutyReader(log, id) },
  };
  for (const step of steps) {
    await replayStep(state, step);
    if (state.findings.stopped) break;
  }
  const stored = steps.flatMap(({ events }) => events).filter(({ type }) => type === "model.replied").length;
  const { changes, reused, stopped } = state.findings;
  return { run: id, changes, replies: { replayed: state.thread.run.steps, stored }, reused, stopped };
}

async function replayStep(state: ReplayState, step: Step): Promise<void> {
  const { policy, thread, findings } = state;
  // A check decides one call, and meets no duty.
  if (thread.run.kind === "check") return step.kind === "reply" ? replayCalls(state, step) : undefined;
  const { owed, undecided } = await findOwed(policy, thread, state.dutyPorts);
  for (const need of undecided)
    findings.add({ subject: "duty" }, { verdict: "none" }, { verdict: "undecided", ...need });
  if (undecided.length > 0) findings.stop("A duty needs a read that is not stored.");
  else replayDuties(state, step, owed);
  if (findings.stopped || step.kind === "duty_failed") return;
  if (step.kind === "duties") return replayCalls(state, step);
  // An MCP run ends after its call and its duties, with no answer.
  if (thread.run.kind === "mcp") return step.kind === "reply" ? replayCalls(state, step) : undefined;

  const draft = findDraft(policy, thread, owed, step.at);
  if (step.kind === "answer") {
    await replayAnswer(state, step, draft);
    for (const event of step.events) thread.apply(event);
  } else if (draft?.built && "value" in draft.built) await replayNewAnswer(state, draft, step.at);
  else if (findings.diverged) findings.stop(findings.diverged);
  else await replayCalls(state, step);
}

/** Stops the replay if the runtime would not make the calls that it made at this step. */
function replayDuties({ policy, thread, findings }: ReplayState, step: Step, owed: readonly Owed[]): void {
  const plan = planDuties(policy, thread, owed);
  if (plan.outcome === "failed") {
    if (step.kind === "duty_failed") return;
    findings.add({ subject: "duty" }, { verdict: "none" }, { verdict: "failed", message: plan.message });
    findings.stop("The run would end rejected.");
    return;
  }
  if (step.kind === "duty_failed") {
    findings.add({ subject: "duty" }, { verdict: "failed", message: reasonIn(step) }, { verdict: "none" });
    findings.stop("The run would go on, and nothing further is stored.");
    return;
  }

  const made = step.events.filter((event) => event.type === "call.proposed").filter(({ by }) => by === "runtime");
  const [added, dropped] = [onlyIn(plan.byRuntime, made), onlyIn(made, plan.byRuntime)];
  for (const { tool, args, rule } of added) {
    findings.add({ subject: "duty", tool, args }, { verdict: "none" }, { verdict: "owed", rule });
  }
  for (const { tool, args, rule } of dropped) {
    findings.add({ subject: "duty", tool, args }, { verdict: "owed", rule }, { verdict: "none" });
  }
  if (added.length > 0) findings.stop("The runtime would make a call of its own here, and no result is stored.");
  if (dropped.length > 0) findings.stop("The run would go on without a result that it had then.");
}

function reasonIn({ events: [event] }: Step): string | undefined {
  return event?.type === "run.ended" && "error" in event.ending ? event.ending.error.message : undefined;
}

type Wanted = { tool: string; args: Json };

function onlyIn<T extends Wanted>(calls: readonly T[], others: readonly Wanted[]): T[] {
  return calls.filter((call) => !others.some(({ tool, args }) => tool === call.tool && equal(args, call.args)));
}
