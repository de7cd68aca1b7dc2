// The workflow of one run. Temporal bundles this file for its sandbox, so it imports nothing of Bylaw's.
// Workflows outlive releases: a change to the commands that it issues needs Temporal's `patched()`.
import {
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  isCancellation,
  proxyActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";

/** `lapsesInMs` is the time until its first approval expires. */
export type RunProgress = { status: string; lapsesInMs?: number };

export type Activities = {
  /** Drives the run until it pauses or ends. If it has to stop earlier, it fails and Temporal retries it. */
  drive(run: string): Promise<RunProgress>;
  cancel(run: string): Promise<void>;
};

const { drive, cancel } = proxyActivities<Activities>({
  // A run has its own limits, so Temporal only needs the heartbeat, to detect a dead worker.
  startToCloseTimeout: "365 days",
  heartbeatTimeout: "15 seconds",
  retry: { initialInterval: "1 second", maximumInterval: "15 seconds" },
});

export async function bylawRun(run: string): Promise<string> {
  try {
    return await driveToEnd(run);
  } catch (error) {
    if (isCancellation(error)) await CancellationScope.nonCancellable(() => cancel(run));
    throw error;
  }
}

async function driveToEnd(run: string): Promise<string> {
  // The signal says only that the log has changed. The decisions themselves are in the log.
  let changed = false;
  setHandler(defineSignal("changed"), () => {
    changed = true;
  });
  do {
    changed = false;
    const { status, lapsesInMs } = await drive(run);
    if (status !== "paused") return status;
    await (lapsesInMs === undefined ? condition(() => changed) : condition(() => changed, lapsesInMs));
  } while (!workflowInfo().continueAsNewSuggested);
  return continueAsNew<typeof bylawRun>(run);
}
