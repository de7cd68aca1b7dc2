// Ends a run, leaving each of its calls with one truthful result so that the thread can go on.
import { BylawError } from "../base/errors.ts";
import { toJson } from "../base/json.ts";
import { type Ending, failure, type Result } from "../log/result.ts";
import { isUnfinished, type RunSummary } from "../log/summary.ts";
import { type CallState, type RunState, Thread } from "../log/thread.ts";
import type { Store } from "../stores/store.ts";
import type { CallOutcome } from "../tools/invoke.ts";
import { outcomeOfSubRun, subRunId } from "./delegate.ts";
import { Journal } from "./journal.ts";

export const CANCELLED = failure("aborted", "cancelled", "The run was cancelled.");

export async function endRun(store: Store, journal: Journal, ending: Ending): Promise<void> {
  const { thread } = journal;
  if ("error" in ending) {
    if (thread.midReply) journal.record({ type: "reply.dropped", reason: ending.error.message });
    for (const call of thread.callsOf(thread.run).filter(({ outcome }) => outcome === "pending")) {
      const subRun = call.started ? await store.findRun(subRunId(thread.run.id, call.id)) : undefined;
      const inner = subRun && (await cancelRun(store, subRun.id));
      journal.record({ type: "call.ended", call: call.id, tool: call.tool, ...cutShort(call, inner) });
    }
  }
  const stored = ending.status === "done" && "output" in ending ? { ...ending, output: toJson(ending.output) } : ending;
  journal.record({ type: "run.ended", ending: stored, usage: thread.run.usage });
}

/** What came of a call that its run's ending overtook. `inner` is its sub-agent's run, if it had begun one. */
function cutShort(call: CallState, inner: Result | undefined): CallOutcome {
  const gotSomewhere = inner?.calls.some(({ outcome }) => outcome === "ok" || outcome === "unknown");
  if (inner && inner.status !== "paused" && gotSomewhere) return outcomeOfSubRun(inner);
  const mayHaveActed = !inner && call.running && call.fingerprint !== undefined;
  const error = `The run ended ${call.started ? "while the tool was running" : "before this call ran"}.`;
  return { outcome: mayHaveActed ? "unknown" : "cancelled", error, usage: inner?.usage };
}

/** Needs no agent. It takes the lease from any holder, who can then neither write nor start an effect. */
export async function cancelRun(store: Store, id: string): Promise<Result> {
  const { thread, status } = await findRun(store, id);
  if (!isUnfinished(status)) return (await storedResult(store, thread, id)) as Result;
  const journal = await Journal.open(store, { thread, run: id, force: true });
  const run = runIn(journal.thread, id);
  try {
    if (!hasFinished(run)) await endRun(store, journal, CANCELLED);
  } finally {
    await journal.close({ disposable: isDisposable(run) });
  }
  return journal.thread.resultOf(run, journal.halted ?? run.ending ?? CANCELLED);
}

export async function findRun(store: Store, id: string): Promise<RunSummary> {
  const summary = await store.findRun(id);
  if (!summary) throw new BylawError("run_not_found", `There is no run ${JSON.stringify(id)} in this store.`);
  return summary;
}

/** The result of a run that is paused or has ended. */
export async function storedResult(store: Store, threadId: string, id: string): Promise<Result | undefined> {
  const thread = new Thread(await store.read(threadId));
  const run = thread.runs.findLast((each) => each.id === id);
  return run?.ending && thread.resultOf(run, run.ending);
}

export function runIn(thread: Thread, id: string): RunState {
  const run = thread.runs.findLast((each) => each.id === id);
  if (!run) throw new BylawError("run_not_found", `There is no run ${JSON.stringify(id)} in this store.`);
  return run;
}

export function hasFinished(run: RunState): boolean {
  return run.ending !== undefined && run.ending.status !== "paused";
}

/** A thread that nobody named has its run's id. */
export function isDisposable(run: RunState): boolean {
  return hasFinished(run) && run.thread === run.id;
}
