// The workflow's activities. Temporal records their results and failures, so those contain only statuses and codes.
import { ApplicationFailure, Context } from "@temporalio/activity";
import { BylawError, messageOf } from "../base/errors.ts";
import type { Pending } from "../log/result.ts";
import { isUnfinished, type RunStatus } from "../log/summary.ts";
import { cancelRun, findRun } from "../run/ending.ts";
import type { Runner } from "../run/runner.ts";
import { isLeftToResume } from "../run/waiting.ts";
import type { Activities, RunProgress } from "./workflow.ts";

export const HEARTBEAT_MS = 3000;

export type Observer = {
  /** A run has paused or ended on this worker. */
  onStatus?: (run: string, status: RunStatus) => void;
  /** This worker had to leave a run unfinished. Temporal offers it again, unless the code is `run_not_found`. */
  onError?: (run: string, error: BylawError) => void;
};

export function createActivities(runner: Runner, { onStatus, onError }: Observer): Activities {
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
        // Benign, so that Temporal does not log an error that `onError` has already received.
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
    drive: activity((run, drain) => drive(runner, run, drain, onStatus)),
    cancel: activity(async (run) => void (await cancelRun(runner.store, run))),
  };
}

async function drive(
  runner: Runner,
  id: string,
  drain: AbortSignal,
  onStatus: Observer["onStatus"],
): Promise<RunProgress> {
  const before = await findRun(runner.store, id);
  const isDue = before.status === "running" || isLeftToResume(before) || firstExpiry(before.pending) <= Date.now();
  if (!isUnfinished(before.status) || !isDue) return progressOf(before);
  await runner.assertOwns(before, "worker");
  const result = await runner.resume(id, { drain });
  // If the log does not record the failure, the worker failed and not the run. Throw, so that Temporal retries.
  if (result.status === "failed" && (await findRun(runner.store, id)).status !== "failed") {
    throw new BylawError(result.error.code, result.error.message);
  }
  onStatus?.(id, result.status);
  return progressOf(result);
}

/** `lapsesInMs` is at least a second, so that a worker whose clock is behind is not woken in a tight loop. */
function progressOf({ status, pending }: { status: RunStatus; pending?: Pending[] }): RunProgress {
  const expiry = firstExpiry(pending);
  return expiry === Infinity ? { status } : { status, lapsesInMs: Math.max(Math.ceil(expiry - Date.now()), 1000) };
}

function firstExpiry(pending: readonly Pending[] = []): number {
  return Math.min(...pending.map(({ expiresAt = Infinity }) => expiresAt));
}
