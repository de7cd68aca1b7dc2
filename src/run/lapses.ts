// Logs lapses with no agent, as `cancelRun` ends a run with none.
import type { RunSummary } from "../log/summary.ts";
import type { Store } from "../stores/store.ts";
import { isOwn, logLapse } from "./decisions.ts";
import { pauseAgain, runIn } from "./ending.ts";
import { Journal } from "./journal.ts";
import { hasLapsed } from "./waiting.ts";

/** Denies the lapsed calls of a paused run, and leaves it paused for its own agent to go on with. */
export async function logLapses(store: Store, { id, thread }: RunSummary): Promise<void> {
  const journal = await Journal.open(store, { thread, run: id });
  try {
    const run = runIn(journal.thread, id);
    const lapsed = journal.thread.pendingOf(run).filter((waiting) => isOwn(waiting.call) && hasLapsed(waiting));
    if (run.ending?.status !== "paused" || lapsed.length === 0) return;
    journal.record({ type: "run.resumed", agent: run.agent });
    for (const waiting of lapsed) logLapse(journal, waiting);
    await pauseAgain(store, journal);
  } finally {
    await journal.close();
  }
}
