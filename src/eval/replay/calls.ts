// Compares the stored verdicts on one step's calls with today's, each at the time that the stored one was given.
import { type CallVerdict, checkCall } from "../../check/call.ts";
import { noRemarks, type Ports } from "../../check/ports.ts";
import { wasRefused } from "../../check/stored-verdict.ts";
import type { CallState } from "../../log/call-state.ts";
import type { LogEvent } from "../../log/events.ts";
import { isOpen } from "../../log/history.ts";
import type { Pending } from "../../log/result.ts";
import { describeNeed, describeNeeds } from "../../log/signatures.ts";
import type { ReplayState, Ruling } from "./changes.ts";
import type { Step } from "./steps.ts";

type Stored = { was: Ruling; at: number };

/** Where the stored run first asked a person, with today's verdict at that point. */
type Pause = Stored & { today: CallVerdict; isBeforeTurn: boolean; asked: Pending };

/** Applies the step to the thread. A call that would no longer run loses its result there. */
export async function replayCalls(state: ReplayState, step: Step): Promise<void> {
  const { thread, findings } = state;
  let next = thread.calls.length;
  const pauses = new Map<string, Pause>();
  const eventsOf = new Map<string, LogEvent[]>();
  const replayWhile = async (test: (call: CallState) => boolean): Promise<void> => {
    for (let call = thread.calls[next]; call && test(call) && !findings.stopped; call = thread.calls[++next]) {
      await replayCall(state, call, eventsOf.get(call.id) ?? [], pauses.get(call.id));
    }
  };
  for (const event of step.events) {
    // The calls that had ended by then were checked without the message, and under the earlier context.
    if (event.type === "user.replied") await replayWhile((call) => !isOpen(call));
    thread.apply(event);
    if (!("call" in event) || event.call === undefined) continue;
    eventsOf.set(event.call, [...(eventsOf.get(event.call) ?? []), event]);
    const own = event.type === "call.paused" && event.pending.find(({ call }) => call === event.call);
    if (!own || pauses.has(own.call)) continue;
    const call = thread.call(own.call);
    const was: Ruling = { verdict: "held", rule: own.rule, message: own.message };
    const today = await check(state, call, {
      ...findings.ports(event.at, eventsOf.get(call.id) ?? []),
      judge: undefined,
    });
    pauses.set(call.id, { was, at: event.at, today, isBeforeTurn: followsOpenCall(state, call), asked: own });
  }
  await replayWhile(() => true);
}

async function replayCall(
  state: ReplayState,
  call: CallState,
  events: readonly LogEvent[],
  pause?: Pause,
): Promise<void> {
  const { findings } = state;
  const final = finalVerdictIn(events);
  const stored = final ?? pause;
  if (!stored) return;
  const was = pause && stored.was.verdict === "allowed" ? pause.was : stored.was;
  const subject = { subject: "call", call: call.id, tool: call.tool, args: call.args } as const;
  const hold = pause && "hold" in pause.today ? pause.today.hold : undefined;
  if (!final && pause?.isBeforeTurn && !showsChange(state, call, pause)) return;

  // If nobody would be asked, nobody would edit the call.
  const losesEdit = call.edits.length > 0 && !hold;
  const unedited = losesEdit ? { ...call, edits: [], argsAreFinal: false } : call;
  const verdict = await check(
    state,
    unedited,
    findings.ports(stored.at, final ? events.slice(0, final.index) : events),
  );
  // The loop checks a held call twice: before it asks for approval, and after.
  const isDeniedAtPause = pause?.today.outcome === "denied" && !pause.isBeforeTurn && verdict.outcome !== "invalid";
  let now = rulingOf(isDeniedAtPause ? pause.today : verdict);
  if (hold && !isRefusal(now)) now = { verdict: "held", rule: hold.rules[0], message: hold.message };

  if (now.verdict !== was.verdict || (now.verdict === "denied" && now.rule !== was.rule))
    findings.add(subject, was, now);
  else if (now.verdict === "held" && hold?.kind === "approval" && pause?.asked.kind === "approval") {
    const [then, today] = [approversOf(pause.asked), approversOf(hold)];
    if (then !== today) findings.add(subject, was, { ...now, message: `It would need ${today}, and not ${then}.` });
  }
  if (isRefusal(now)) {
    if (call.started) findings.diverged ??= `The model would be told that ${call.id} did not run, and reply otherwise.`;
    if (call.started || isOpen(call)) refuse(call, now);
    return;
  }
  // The loop logs a held call's warnings only once it is approved.
  findings.addRemarks(subject, now, final ? verdict : { ...verdict, warnings: [] }, final ? events : []);
  if (losesEdit) findings.stop(`${call.id} would run with the model's arguments, and no such result is stored.`);
  if (!call.started && now.verdict !== was.verdict) findings.stop(`${call.id} never ran, so no result is stored.`);
}

/** For a call that was never checked in its turn, the only change that can be told is that it needs nobody's decision. */
function showsChange(state: ReplayState, call: CallState, { today, asked }: Pause): boolean {
  if (today.outcome === "invalid") return true;
  // A denial says whether an approval would be needed too, but not whether a confirmation would.
  const mayStillAsk = ("hold" in today && today.hold) || (today.outcome === "denied" && asked.kind === "confirmation");
  return !mayStillAsk && !followsOpenCall(state, call);
}

/** Stored decisions are left out, so that the verdict says whether the call needs one. */
async function check({ policy, thread, maxCalls }: ReplayState, call: CallState, ports: Ports): Promise<CallVerdict> {
  if (call.position - thread.run.firstOwnCall < maxCalls)
    return checkCall(policy, thread, { ...call, approvals: [], confirmation: undefined }, ports);
  const message = "The run has reached its limit of calls, so this one did not run.";
  return { outcome: "invalid", message, ...noRemarks(ports) };
}

function approversOf({ needs }: Pick<Pending, "needs">): string {
  return describeNeeds(needs?.toSorted((a, b) => describeNeed(a).localeCompare(describeNeed(b)))) || "any one approval";
}

function rulingOf(verdict: CallVerdict): Ruling {
  switch (verdict.outcome) {
    case "invalid":
      return { verdict: "invalid", message: verdict.message };
    case "denied":
      return { verdict: "denied", ...verdict.breach };
    case "held":
      return { verdict: "held", rule: verdict.hold.rules[0], message: verdict.hold.message };
    case "allowed":
      return { verdict: "allowed" };
  }
}

/** Nothing for a call that was cancelled, repeated one of the runtime's, or never got a person's approval. */
function finalVerdictIn(events: readonly LogEvent[]): (Stored & { index: number }) | undefined {
  for (const [index, event] of events.entries()) {
    const { at } = event;
    if (event.type === "call.started") return { at, index, was: { verdict: "allowed" } };
    if (event.type !== "call.ended" || !wasRefused(event)) continue;
    const { breach, error } = event;
    return { at, index, was: breach ? { verdict: "denied", ...breach } : { verdict: "invalid", message: error } };
  }
  return undefined;
}

function followsOpenCall({ thread }: ReplayState, call: CallState): boolean {
  return thread.calls.slice(thread.run.firstCall, call.position).some(isOpen);
}

function isRefusal({ verdict }: Ruling): boolean {
  return verdict === "denied" || verdict === "invalid";
}

function refuse(call: CallState, { verdict, message }: Ruling): void {
  Object.assign(call, { outcome: verdict, error: message, errorKind: undefined, started: false, result: undefined });
}
