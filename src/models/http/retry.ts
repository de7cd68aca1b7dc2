// The only place where the same request is tried again.
import { setTimeout as sleep } from "node:timers/promises";
import { ModelError } from "../model.ts";
import type { Emit } from "./dialect.ts";
import { DEFAULTS } from "./options.ts";
import { aborted } from "./time-limits.ts";

type RetryOptions = {
  retries?: number;
  signal: AbortSignal;
  on: Emit;
  /** Called on an `auth` error. If it returns true, the request is retried at once, one time only. */
  refresh?(failure: ModelError): boolean;
};

/** If the server asks for a longer wait, the request fails at once so that the next model can take over. */
const MAX_WAIT_MS = 60_000;

export async function retrying<T>(attempt: () => Promise<T>, policy: RetryOptions): Promise<T> {
  let mayRefresh = true;
  for (let retries = 0; ; ) {
    try {
      return await attempt();
    } catch (failure) {
      if (!(failure instanceof ModelError)) throw failure;
      if (failure.code === "auth" && mayRefresh && policy.refresh?.(failure)) {
        mayRefresh = false;
        policy.on({ type: "restart", reason: failure.message });
        continue;
      }
      const waitMs = failure.retryAfterMs ?? backoff(retries);
      if (!failure.retryable || waitMs > MAX_WAIT_MS || retries++ >= (policy.retries ?? DEFAULTS.retries)) {
        throw failure;
      }
      policy.on({ type: "restart", reason: failure.message });
      await pause(waitMs, policy.signal);
    }
  }
}

function backoff(retries: number): number {
  return Math.min(500 * 2 ** retries, 8000) * (1 - Math.random() / 4);
}

function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => Promise.reject(aborted()));
}
