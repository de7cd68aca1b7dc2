// A request that is sent again after it failed must not repeat the agent's own effects. So it goes on from the
// failed run, which it finds in the store, whichever server that was on.
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../../base/errors.ts";
import type { LogEvent } from "../../log/events.ts";
import { isUnfinished, type RunSummary } from "../../log/summary.ts";
import { cancelRun } from "../../run/ending.ts";
import { mayHaveMade } from "../../run/identity.ts";
import type { Runner } from "../../run/runner.ts";
import { ensureUnheld } from "../../stores/released.ts";
import type { Store } from "../../stores/store.ts";
import { stopOf } from "./endings.ts";
import { readTurn } from "./hidden-turns.ts";

/** How long after a failure the same request still counts as a retry. */
const RETRY_MS = 600_000;
const POLL_MS = 100;

export type FailedRun = { id: string; events: LogEvent[] };

/** The agent's latest run for this request that failed after it had started an effect, unless another went on from it. */
export async function findFailedRun(
  { store, agent }: Runner,
  request: string,
  signal: AbortSignal,
): Promise<FailedRun | undefined> {
  const runs = (await store.listRuns({ request })).filter(
    (run) => run.request === request && mayHaveMade(agent.identity, run),
  );
  const continued = new Set(runs.map(({ retries }) => retries));
  for (const listed of runs) {
    if (continued.has(listed.id) || !(isUnfinished(listed.status) || hasJustFailed(listed))) continue;
    if (!(await readTurn(store, listed)).some(startsEffect)) continue;
    const run = await whenFinished(store, listed, signal);
    if (run && hasJustFailed(run)) return { id: run.id, events: await readTurn(store, run) };
  }
  return undefined;
}

function hasJustFailed(run: RunSummary): boolean {
  return run.error !== undefined && stopOf(run) === undefined && Date.now() - run.updatedAt < RETRY_MS;
}

function startsEffect(event: LogEvent): boolean {
  return event.type === "call.started" && event.fingerprint !== undefined;
}

/** Waits for a run that is still in progress. If its server has died, the run is cancelled. */
async function whenFinished(store: Store, listed: RunSummary, signal: AbortSignal): Promise<RunSummary | undefined> {
  let run: RunSummary | undefined = listed;
  while (run && isUnfinished(run.status) && !signal.aborted) {
    try {
      await ensureUnheld(store, run.thread);
      await cancelRun(store, run.id);
    } catch (error) {
      if (!hasCode(error, "thread_busy", "run_not_found")) throw error;
      await sleep(POLL_MS);
    }
    run = await store.findRun(run.id);
  }
  return run;
}
