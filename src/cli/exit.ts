import { BylawError, hasCode } from "../base/errors.ts";
import type { Ending } from "../log/result.ts";

export const EXIT = { done: 0, failed: 1, usage: 2, paused: 3, interrupted: 130 } as const;

/** An error for wrong usage. The message should give the cause and the fix. */
export function usageError(message: string): BylawError {
  return new BylawError("usage", message);
}

/** Whether a gateway run has had its decisions. It then stays paused until its client collects it. */
export function isDecided(ending: Ending): boolean {
  return ending.status === "paused" && ending.pending.length === 0;
}

export function exitCodeOf(ending: Ending): number {
  if (ending.status === "done" || isDecided(ending)) return EXIT.done;
  return ending.status === "paused" ? EXIT.paused : EXIT.failed;
}

/** A `BylawError` means wrong usage or a faulty file, unless it came from the store. Anything else is a failure. */
export function exitCodeFor(error: unknown): number {
  const isStoreError =
    hasCode(error, "store_unavailable", "store_full", "store_corrupt", "store_incompatible", "store_failed") ||
    hasCode(error, "thread_busy", "lease_lost");
  return error instanceof BylawError && !isStoreError ? EXIT.usage : EXIT.failed;
}
