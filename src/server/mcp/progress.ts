// The progress notifications of one request: the tool's own, and those that keep the request alive while it waits.
import type { Progress, ServerContext } from "@modelcontextprotocol/server";
import { isObject, type Json } from "../../base/json.ts";
import { resultText } from "../../log/messages.ts";

const KEEP_ALIVE_MS = 1000;
/** MCP wants each notification to show more progress than the last. Waiting adds so little that a tool's figures stand. */
const NUDGE = 1e-6;

export class ProgressReporter {
  readonly #request: ServerContext["mcpReq"];
  #last = -NUDGE;
  #timer: NodeJS.Timeout | undefined;
  /** The message that is being repeated. */
  #repeating: string | undefined;

  constructor(request: ServerContext["mcpReq"]) {
    this.#request = request;
  }

  /** What a tool reports in MCP's form goes as it is. Anything else becomes the message of one more step. */
  forward(reported: Json): void {
    if (isObject(reported) && typeof reported.progress === "number") this.#send(reported as Progress);
    else this.#send({ progress: Math.max(0, Math.floor(this.#last)) + 1, message: resultText(reported) });
  }

  /** Most calls get their turn at once, so nothing is sent for a second. */
  waitingInLine(): void {
    this.#repeat("Waiting for an earlier call.");
  }

  waitingForApproval(run: string): void {
    const message = `Waiting for approval, in ${run}.`;
    if (message === this.#repeating) return;
    this.#send({ progress: 0, message });
    this.#repeat(message);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#repeating = undefined;
  }

  #repeat(message: string): void {
    this.stop();
    this.#repeating = message;
    this.#timer = setInterval(() => this.#send({ progress: 0, message }), KEEP_ALIVE_MS);
  }

  #send(update: Progress): void {
    const { _meta, signal, notify } = this.#request;
    const progressToken = _meta?.progressToken;
    if (progressToken === undefined || signal.aborted) return;
    this.#last = update.progress > this.#last ? update.progress : this.#last + NUDGE;
    const params = { ...update, progress: this.#last, progressToken };
    // A client that has gone misses only progress.
    notify({ method: "notifications/progress", params }).catch(() => {});
  }
}
