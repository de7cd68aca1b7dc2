// Decisions that come while their run is at work, as when it makes the first of two approved calls. The run's thread
// has one writer, so they wait in a thread beside it, and the run takes them up in place of pausing.
//
// - None is lost. One is kept only under that thread's lease, and only while the run is running. A run with an open
//   question takes that lease before it reads them, and holds it until its pause, or another decision, is stored.
// - None is used twice, or for other arguments. Each names its question, which closes when it is decided or changes.
import { equal, toJson } from "../base/json.ts";
import type { Policy } from "../check/policy.ts";
import type { CallState } from "../log/call-state.ts";
import { isOpen } from "../log/history.ts";
import type { Decision, Pending } from "../log/result.ts";
import type { Logged, Question } from "../log/steps.ts";
import { Thread } from "../log/thread.ts";
import { keptThread } from "../log/thread-names.ts";
import { Timeline } from "../log/timeline.ts";
import { redactEvent, redactLog } from "../redact/events.ts";
import { readRun } from "../stores/list.ts";
import type { Store } from "../stores/store.ts";
import { checkApprovals, wouldCount } from "./approvals.ts";
import { checkDecisions, type Decisions, lapsedBefore, logKept } from "./decisions.ts";
import { findRun, runIn } from "./ending.ts";
import { type Journal, storeFailure } from "./journal.ts";

/** A decision that its run has yet to log, with what it answers and when it was given. */
type Kept = { pending: Pending; decision: Decision; at: number };

type Collected = { kept: Kept[]; reopen(): Promise<void> };

/**
 * Keeps approvals, confirmations and denials for a run that is running, or throws as `resume` would. False if they
 * cannot be kept, and should be given to the run itself.
 */
export async function keepDecisions(store: Store, policy: Policy, id: string, decisions: Decisions): Promise<boolean> {
  const lease = await store.acquire(keptThread(id), { belongsTo: id });
  try {
    const events = redactLog(policy.redactor, await readRun(store, await findRun(store, id)));
    const timeline = new Timeline(events);
    // A sub-agent's run looks for none, since its calls are decided on the topmost run.
    if (timeline.start?.parent) return false;
    if (timeline.ending) return false;
    const stored = await readKept(store, id);
    addKept(timeline, stored);
    const open = timeline.questions.filter(({ isOpen }) => isOpen);
    const thread = new Thread(events);
    const run = runIn(thread, id);
    checkApprovals(open.map(pendingOf), decisions, policy, run);
    checkDecisions(thread, run, policy, open.map(pendingOf), Object.entries(decisions));

    const answered = open.filter(({ pending }) => Object.hasOwn(decisions, pending.call));
    // Such an answer would be lost if the run were then cancelled. Later effects wait for it, so the run is about to pause.
    if (answered.some(({ pending }) => pending.kind === "unknown")) return false;
    const at = Date.now();
    const late = answered.find(({ pending }) => (pending.expiresAt ?? Infinity) <= at);
    if (late) throw lapsedBefore(id, late.pending.call);
    const added = answered.map(({ id: asked, pending: { call } }, i): Logged<"decision.kept"> => {
      const decision = toJson(decisions[call]) as Decision;
      const event = { type: "decision.kept", call, asked, decision } as const;
      const redacted = policy.redactor ? redactEvent(policy.redactor, event) : event;
      return { ...redacted, run: id, at, seq: stored.length + i };
    });
    await lease.append(added, { sync: true });
    return true;
  } finally {
    await lease.release().catch(() => {});
  }
}

/** Every decision that has been kept for the run, including those that it has since logged. */
export async function readKept(store: Store, run: string): Promise<Logged<"decision.kept">[]> {
  return (await store.read(keptThread(run))).filter((event) => event.type === "decision.kept");
}

/** Whether one has been kept for this call. A sub-agent's are kept for the topmost run, whose id begins its own. */
export async function hasKept(store: Store, { id, proposal }: CallState): Promise<boolean> {
  const [topmost = "", ...outer] = proposal.run.split(".");
  return (await readKept(store, topmost)).some(({ call }) => call === [...outer, id].join("/"));
}

/** Adds to a run's timeline the decisions that are kept for it. */
export async function withKept(store: Store, timeline: Timeline): Promise<void> {
  addKept(timeline, await readKept(store, timeline.id as string));
}

/** Gives those that answer an open question, in the order that they came. */
function addKept(timeline: Timeline, stored: readonly Logged<"decision.kept">[]): Kept[] {
  return stored.flatMap(({ call, asked, decision, run, at }) => {
    const question = timeline.questions.find(({ id, isOpen }) => id === asked && isOpen);
    if (!question) return [];
    const pending = pendingOf(question);
    timeline.add({ type: "call.decided", call, decision, keptAt: at, run, at, seq: -1 });
    return { pending, decision, at };
  });
}

function pendingOf({ pending, latest = pending }: Question): Pending {
  return latest;
}

/**
 * Gives the decisions that are kept for the journal's run, before it pauses or logs others. No more is kept until the
 * journal closes, or `reopen` has stored what it recorded. Nothing if no question is open, or if the store fails,
 * which halts the journal.
 */
export async function collectKept(store: Store, journal: Journal): Promise<Collected | undefined> {
  if (journal.abortReason || !mayHaveKept(journal.thread)) return undefined;
  const { id } = journal.thread.run;
  try {
    // Whoever holds the lease has not been answered yet. If their write comes too late, it fails and they try again.
    const lease = await store.acquire(keptThread(id), { force: true, belongsTo: id });
    journal.releaseOnClose(lease);
    const reopen = () => journal.commit().then(() => lease.release().catch(() => {}));
    const stored = await readKept(store, id);
    if (stored.length === 0) return { kept: [], reopen };
    await journal.commit();
    return { kept: addKept(new Timeline(await readRun(store, await findRun(store, id))), stored), reopen };
  } catch (error) {
    journal.halt(storeFailure(error));
    return undefined;
  }
}

/** A sub-agent's questions stay open while it runs again, though its call lists none until it pauses. */
function mayHaveKept(thread: Thread): boolean {
  const { run } = thread;
  if (run.parent || run.kind === "gateway") return false;
  return thread
    .callsOf(run)
    .some((call) => call.pending.some(({ kind }) => kind !== "unknown") || (call.spent && isOpen(call)));
}

/**
 * Logs those whose calls still ask the same, and which count under the rules in force. One approval of several leaves
 * its question open, and does not count a second time. False if none is logged.
 */
export function takeKept(journal: Journal, policy: Policy, kept: readonly Kept[]): boolean {
  const { thread } = journal;
  const before = thread.length;
  for (const { pending, decision, at } of kept) {
    const waiting = thread.pendingOf(thread.run).find((each) => asksTheSame(each, pending));
    if (waiting && wouldCount(waiting, decision, policy, thread.run.owner))
      logKept(journal, policy, waiting, decision, at);
  }
  return thread.length > before;
}

function asksTheSame(a: Pending, b: Pending): boolean {
  return a.call === b.call && a.kind === b.kind && a.question === b.question && equal(a.args, b.args);
}
