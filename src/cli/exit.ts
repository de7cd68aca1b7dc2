import { BylawError } from "../base/errors.ts";
import type { Ending } from "../log/result.ts";

export const EXIT = { done: 0, failed: 1, usage: 2, paused: 3, interrupted: 130 } as const;

/** Wrong usage: the message names the cause and the cure. */
export function usageError(message: string): BylawError {
  return new BylawError("usage", message);
}

export function exitCodeOf({ status }: Ending): number {
  return status === "done" ? EXIT.done : status === "paused" ? EXIT.paused : EXIT.failed;
}

/** What is thrown is a faulty file or call, unless it is the store or the machine that failed. */
export function exitCodeFor(error: unknown): number {
  return error instanceof BylawError && !/^(store_|thread_busy|lease_lost)/.test(error.code) ? EXIT.usage : EXIT.failed;
}
