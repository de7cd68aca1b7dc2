// Puts the calls of one step to today's guards, each at the time that its stored verdict was given.
import type { LogEvent } from "../../log/events.ts";
import type { CallState } from "../../log/thread.ts";
import { isOpen } from "../../rules/evidence.ts";
import type { Verdict } from "../../rules/rulebook.ts";
import type { Standing } from "../../run/run.ts";
import { validate } from "../../run/turn.ts";
import type { Findings, Judged, Ruling } from "./changes.ts";
import type { Step } from "./steps.ts";

/** Today's verdict where the stored run asked for an approval. `early` if that was before the call's turn. */
type Pause = { was: Ruling; at: number; early: boolean; today: Verdict | undefined };

/** The stored verdict of the schema and the guards, once the call's turn had come. */
type Turn = { was: Ruling; at: number };

/** Applies the step to the thread. A call that would no longer run loses its result there. */
export async function replayCalls(run: Standing, step: Step, findings: Findings): Promise<void> {
  const { thread } = run;
  const first = thread.calls.length;
  const pauses = new Map<string, Pause>();
  const histories = new Map<string, LogEvent[]>();
  for (const event of step.events) {
    thread.apply(event);
    if (!("call" in event) || event.call === undefined) continue;
    histories.set(event.call, [...(histories.get(event.call) ?? []), event]);
    const own = event.type === "call.paused" && event.pending.find(({ call }) => call === event.call);
    if (!own || pauses.has(own.call)) continue;
    const call = thread.call(own.call);
    const was: Ruling = { verdict: "held", rule: own.rule, message: own.message };
    const checked = await check(run, call, event.at);
    const today = "judges" in checked ? checked : undefined;
    pauses.set(call.id, { was, at: event.at, early: followsOpenCall(run, call), today });
  }
  for (const call of thread.calls.slice(first)) {
    if (!findings.stopped) await replayCall(run, call, histories.get(call.id) ?? [], pauses.get(call.id), findings);
  }
}

async function replayCall(
  run: Standing,
  call: CallState,
  events: readonly LogEvent[],
  pause: Pause | undefined,
  findings: Findings,
): Promise<void> {
  const turn = turnIn(events);
  const stored = turn ?? pause;
  if (!stored) return;
  const was = pause && stored.was.verdict === "allowed" ? pause.was : stored.was;
  const subject = { subject: "call", call: call.id, tool: call.tool, args: call.args } as const;

  // Nobody edits a call that nobody is asked about.
  const losesEdit = call.edited !== undefined && !pause?.today?.approval;
  const checked = await check(
    run,
    losesEdit ? { ...call, args: call.proposal.args, edited: undefined } : call,
    stored.at,
  );
  let now: Ruling = "judges" in checked ? { verdict: "allowed" } : checked;
  let judged: Judged | undefined;
  if ("judges" in checked) {
    // A call that was looked at early, and never had its turn, can only be told to need an approval.
    if (!turn && pause?.early && (pause.today?.approval || followsOpenCall(run, call))) return;
    judged = findings.judge(checked, events);
    const denial = (pause?.early ? undefined : pause?.today?.denial) ?? judged.denial;
    const approval = pause?.today?.approval ?? checked.approval;
    if (denial) now = { verdict: "denied", ...denial };
    else if (approval) now = { verdict: "held", rule: approval.rule, message: approval.message };
  }

  if (now.verdict !== was.verdict || (now.verdict === "denied" && now.rule !== was.rule)) {
    findings.add(subject, was, now);
  }
  if (isRefusal(now)) {
    if (call.started) findings.parted ??= `The model would be told that ${call.id} did not run, and reply otherwise.`;
    if (call.started || isOpen(call)) refuse(call, now);
    return;
  }
  // The loop logs a held call's warnings only once it is approved.
  if (judged) findings.addRemarks(subject, now, turn ? judged : { ...judged, warnings: [] }, events);
  if (losesEdit) findings.stop(`${call.id} would run with the model's arguments, and no such result is stored.`);
  if (!call.started && now.verdict !== was.verdict) findings.stop(`${call.id} never ran, so no result is stored.`);
}

async function check(run: Standing, call: CallState, now: number): Promise<Verdict | Ruling> {
  const valid = await validate(run, call);
  if ("outcome" in valid) return { verdict: "invalid", message: valid.error };
  return run.agent.rules.check(run.thread, { tool: call.tool, args: valid.args, position: call.position }, now);
}

/** Nothing for a call that was cancelled, repeated one of the runtime's, or never got a person's approval. */
function turnIn(events: readonly LogEvent[]): Turn | undefined {
  for (const event of events) {
    const { at } = event;
    if (event.type === "call.started") return { at, was: { verdict: "allowed" } };
    if (event.type !== "call.ended") continue;
    if (event.outcome === "invalid") return { at, was: { verdict: "invalid", message: event.error } };
    // A person's denial has no test.
    if (event.breach?.test !== undefined) return { at, was: { verdict: "denied", ...event.breach } };
  }
  return undefined;
}

function followsOpenCall({ thread }: Standing, call: CallState): boolean {
  return thread.calls.slice(thread.run.firstCall, call.position).some(isOpen);
}

function isRefusal({ verdict }: Ruling): boolean {
  return verdict === "denied" || verdict === "invalid";
}

function refuse(call: CallState, { verdict, message }: Ruling): void {
  Object.assign(call, { outcome: verdict, error: message, started: false, result: undefined });
}
