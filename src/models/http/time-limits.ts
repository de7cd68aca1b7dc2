import { ModelError, type ModelRequest } from "../model.ts";
import { DEFAULTS, type Timeouts } from "./options.ts";

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Enforces the timeouts of one attempt. */
export class TimeLimits {
  readonly #request: ModelRequest;
  readonly #timeouts: Timeouts;
  readonly #controller = new AbortController();
  readonly #abort = (): void => this.#controller.abort(aborted());
  readonly #deadline: NodeJS.Timeout;
  #silence: NodeJS.Timeout;
  #hasContent = false;
  /** Fires with a `ModelError` when a limit passes or the request is aborted. */
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(request: ModelRequest, timeouts: Timeouts = {}) {
    this.#request = request;
    this.#timeouts = timeouts;
    const { firstContentMs, idleMs, totalMs = DEFAULTS.totalMs } = timeouts;
    const firstMs = firstContentMs ?? request.idleTimeoutMs ?? idleMs ?? DEFAULTS.firstContentMs;
    const isAgents = firstContentMs === undefined && request.idleTimeoutMs !== undefined;
    const option = isAgents ? "limits.idleTimeoutMs" : "timeouts.firstContentMs";
    this.#silence = this.#limit(firstMs, "No content came within", option, true);
    this.#deadline = this.#limit(totalMs, "The reply took longer than", "timeouts.totalMs", false);
    if (request.signal.aborted) this.#abort();
    request.signal.addEventListener("abort", this.#abort);
  }

  close(): void {
    clearTimeout(this.#silence);
    clearTimeout(this.#deadline);
    this.#request.signal.removeEventListener("abort", this.#abort);
  }

  onContent(): void {
    if (this.#hasContent) {
      this.#silence.refresh();
      return;
    }
    this.#hasContent = true;
    clearTimeout(this.#silence);
    const { idleTimeoutMs } = this.#request;
    const ms = idleTimeoutMs ?? this.#timeouts.idleMs ?? DEFAULTS.idleMs;
    const option = idleTimeoutMs === undefined ? "timeouts.idleMs" : "limits.idleTimeoutMs";
    this.#silence = this.#limit(ms, "The reply was idle for", option, true);
  }

  #limit(ms: number, what: string, option: string, retryable: boolean): NodeJS.Timeout {
    const fire = (): void =>
      this.#controller.abort(
        new ModelError("timeout", `${what} ${ms} ms. To wait longer, raise ${option}.`, { retryable }),
      );
    return setTimeout(fire, Math.min(ms, MAX_TIMER_MS));
  }
}

export function aborted(): ModelError {
  return new ModelError("network", "The request was aborted.");
}
