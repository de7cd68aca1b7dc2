// What a worker does for the workflow. Results and failures go into Temporal's history, so they carry only codes.
import { ApplicationFailure, Context } from "@temporalio/activity";
import { BylawError, messageOf } from "../base/errors.ts";
import type { Pending } from "../log/result.ts";
import { isUnfinished, type RunStatus } from "../log/summary.ts";
import { cancelRun, findRun } from "../run/ending.ts";
import type { Runtime } from "../run/runtime.ts";
import type { Activities, Standing } from "./workflow.ts";

export const HEARTBEAT_MS = 3000;

export type Observer = {
  /** A run has paused or ended on this worker. */
  onStatus?: (run: string, status: RunStatus) => void;
  /** This worker had to leave a run unfinished. Temporal offers it again, unless the code is `run_not_found`. */
  onError?: (run: string, error: BylawError) => void;
};

export function createActivities(runtime: Runtime, { onStatus, onError }: Observer): Activities {
  const activity =
    <T>(work: (run: string, drain: AbortSignal) => Promise<T>) =>
    async (run: string): Promise<T> => {
      const context = Context.current();
      const heartbeat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
      try {
        // Temporal cancels an activity when its worker shuts down, or when it has given the run to another.
        return await work(run, context.cancellationSignal);
      } catch (cause) {
        const error =
          cause instanceof BylawError ? cause : new BylawError("worker_failed", messageOf(cause), { cause });
        onError?.(run, error);
        const { code } = error;
        // Benign, so that Temporal does not log what `onError` has been told.
        throw ApplicationFailure.create({
          message: code,
          type: code,
          nonRetryable: code === "run_not_found",
          category: "BENIGN",
        });
      } finally {
        clearInterval(heartbeat);
      }
    };
  return {
    drive: activity((run, drain) => drive(runtime, run, drain, onStatus)),
    cancel: activity(async (run) => void (await cancelRun(runtime.store, run))),
  };
}

async function drive(
  runtime: Runtime,
  id: string,
  drain: AbortSignal,
  onStatus: Observer["onStatus"],
): Promise<Standing> {
  const before = await findRun(runtime.store, id);
  const isDue = before.status === "running" || firstLapse(before.pending) <= Date.now();
  if (!isUnfinished(before.status) || !isDue) return standingOf(before);
  if (before.agent !== runtime.options.name) {
    const cause = `The run belongs to ${before.agent === undefined ? "an agent with no name" : `"${before.agent}"`}.`;
    throw new BylawError("wrong_agent", `${cause} Give each agent a task queue of its own.`);
  }
  const result = await runtime.resume(id, { drain });
  // A failure that is not in the log is this worker's, not the run's.
  if (result.status === "failed" && (await findRun(runtime.store, id)).status !== "failed") {
    throw new BylawError(result.error.code, result.error.message);
  }
  onStatus?.(id, result.status);
  return standingOf(result);
}

/** Never less than a second, so that a worker whose clock is behind is not woken again and again. */
function standingOf({ status, pending }: { status: RunStatus; pending?: Pending[] }): Standing {
  const lapse = firstLapse(pending);
  return lapse === Infinity ? { status } : { status, lapsesInMs: Math.max(Math.ceil(lapse - Date.now()), 1000) };
}

function firstLapse(pending: readonly Pending[] = []): number {
  return Math.min(...pending.map(({ expiresAt = Infinity }) => expiresAt));
}
