// On workerd the global timers may be plain numbers, with no `refresh()`.
import { clearTimeout, setTimeout } from "node:timers";
import { ModelError, type ModelRequest } from "../model.ts";
import type { Progress } from "./dialect.ts";
import { DEFAULTS, type Timeouts } from "./options.ts";

const MAX_TIMER_MS = 2 ** 31 - 1;

/** What a request says of when to stop waiting. */
export type RequestLimits = Pick<ModelRequest, "signal" | "idleTimeoutMs">;

type Limit = { ms: number; option: string };

/** Enforces the timeouts of one attempt. */
export class TimeLimits {
  readonly #request: RequestLimits;
  readonly #first: Limit;
  readonly #idle: Limit;
  readonly #controller = new AbortController();
  readonly #abort = (): void => this.#controller.abort(aborted());
  readonly #deadline: NodeJS.Timeout;
  #silence: NodeJS.Timeout;
  #latest: Progress | undefined;
  /** A keep-alive has come since the latest content. */
  #isAlive = false;
  /** Fires with a `ModelError` when a limit passes or the request is aborted. */
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(request: RequestLimits, timeouts: Timeouts = {}) {
    this.#request = request;
    const { firstContentMs, idleMs, totalMs = DEFAULTS.totalMs } = timeouts;
    const agents =
      request.idleTimeoutMs === undefined ? undefined : { ms: request.idleTimeoutMs, option: "limits.idleTimeoutMs" };
    const first = { ms: firstContentMs ?? idleMs ?? DEFAULTS.firstContentMs, option: "timeouts.firstContentMs" };
    this.#first = firstContentMs === undefined ? (agents ?? first) : first;
    this.#idle = agents ?? { ms: idleMs ?? DEFAULTS.idleMs, option: "timeouts.idleMs" };
    this.#silence = this.#start(this.#first, "No content came within", () => true);
    const total = { ms: totalMs, option: "timeouts.totalMs" };
    this.#deadline = this.#start(total, "The reply took longer than", () => false);
    if (request.signal.aborted) this.#abort();
    request.signal.addEventListener("abort", this.#abort);
  }

  close(): void {
    clearTimeout(this.#silence);
    clearTimeout(this.#deadline);
    this.#request.signal.removeEventListener("abort", this.#abort);
  }

  onProgress(progress: Progress): void {
    this.#isAlive = progress === "nothing";
    if (progress === "nothing" || progress === "done") return;
    if (progress === this.#latest) {
      this.#silence.refresh();
      return;
    }
    this.#latest = progress;
    clearTimeout(this.#silence);
    if (progress === "content") this.#silence = this.#start(this.#idle, "The reply was idle for", () => true);
    else {
      const longer = this.#first.ms > this.#idle.ms ? this.#first : this.#idle;
      // If the server is alive, the model is still thinking, and a retry would pay for the same thinking again.
      this.#silence = this.#start(longer, "The model reasoned in silence for", () => !this.#isAlive);
    }
  }

  #start({ ms, option }: Limit, what: string, isRetryable: () => boolean): NodeJS.Timeout {
    const message = `${what} ${ms} ms. To wait longer, raise ${option}.`;
    const fire = (): void => this.#controller.abort(new ModelError("timeout", message, { retryable: isRetryable() }));
    return setTimeout(fire, Math.min(ms, MAX_TIMER_MS));
  }
}

export function aborted(): ModelError {
  return new ModelError("network", "The request was aborted.");
}
