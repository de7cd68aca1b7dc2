// The only place where a request is tried again.
import { setTimeout as sleep } from "node:timers/promises";
import { ModelError, type Reply } from "../model.ts";
import type { Emit } from "./dialect.ts";
import { DEFAULTS } from "./options.ts";
import { aborted } from "./time-limits.ts";

type Policy = {
  retries?: number;
  signal: AbortSignal;
  on: Emit;
  /** Told of an `auth` error. True earns one attempt more, at once. */
  refresh?(failure: ModelError): boolean;
};

/** A server that asks for a longer wait is out of quota in all but name, so the caller should fall back. */
const LONGEST_WAIT_MS = 60_000;

export async function retrying(attempt: () => Promise<Reply>, policy: Policy): Promise<Reply> {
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
      if (!failure.retryable || waitMs > LONGEST_WAIT_MS || retries++ >= (policy.retries ?? DEFAULTS.retries)) {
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
