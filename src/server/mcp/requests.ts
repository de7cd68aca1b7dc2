// The `tools/call` requests that are open: when each stops waiting, the progress that it is sent, and their order.
import { type ClientCapabilities, SdkError, type ServerContext } from "@modelcontextprotocol/server";
import { onAbort } from "../../base/abort.ts";
import type { RunEvent } from "../../log/events.ts";
import type { DirectCall } from "../../run/direct.ts";
import type { Service } from "../service.ts";
import { ProgressReporter } from "./progress.ts";
import { triggersDuty } from "./rules.ts";

const GONE = "The request was cancelled.";
const STOPPING = "The server is shutting down. Send the same call again to the next one, which will not repeat it.";
const REPLACED = "The same call was sent again while this one waited for approval. That request gets the result.";

/** A request as it came, on the connection that has this `thread`. */
type Incoming = {
  call: DirectCall;
  thread: string;
  context: ServerContext;
  capabilities: ClientCapabilities | undefined;
};

export class OpenRequest {
  readonly incoming: Incoming;
  readonly progress: ProgressReporter;
  readonly #service: Service;
  readonly #stop = new AbortController();
  readonly #interrupt = new AbortController();
  readonly #links: (() => void)[];
  #run: string | undefined;

  constructor(service: Service, incoming: Incoming) {
    const { mcpReq, http } = incoming.context;
    this.#service = service;
    this.incoming = incoming;
    this.progress = new ProgressReporter(mcpReq);
    this.progress.waitingInLine();
    this.#links = [
      // The SDK gives an error of its own as the reason when a connection closes.
      onAbort(mcpReq.signal, () => this.#leave({ isCancelled: !(mcpReq.signal.reason instanceof SdkError) })),
      onAbort(http?.req?.signal, () => this.#leave({ isCancelled: false })),
      onAbort(service.stopped, () => this.#stop.abort(STOPPING)),
    ];
  }

  /** Fires when the request is not to wait any longer. Its reason is the text of the reply. */
  get stopped(): AbortSignal {
    return this.#stop.signal;
  }

  /** Fires when the tool is to stop too. */
  get interrupted(): AbortSignal {
    return this.#interrupt.signal;
  }

  /** Whether a result would still reach the client. A run that ends while the server drains is answered. */
  get isAwaited(): boolean {
    return !this.stopped.aborted || this.stopped.reason === STOPPING;
  }

  /** The run that is to answer the request. */
  get run(): string | undefined {
    return this.#run;
  }

  /** Sets `run`, and hears its events also when it is driven for another request, such as an approver's. */
  follow(run: string | undefined): void {
    const { events } = this.#service.slots;
    if (this.#run) events.off(this.#run, this.#hear);
    this.#run = run;
    if (run) events.on(run, this.#hear);
  }

  /** Leaves its run to a later request of the same call. */
  giveWay(): void {
    this.#stop.abort(REPLACED);
  }

  close(): void {
    for (const unlink of this.#links) unlink();
    this.progress.stop();
    this.follow(undefined);
  }

  /** An effect that is cut off has an unknown outcome, so a lost connection stops only a read. Nothing stops a duty. */
  #leave({ isCancelled }: { isCancelled: boolean }): void {
    const { policy } = this.#service.runner.agent;
    const { tool } = this.incoming.call;
    const isRead = policy.tools.get(tool)?.definition.readOnly;
    this.#stop.abort(GONE);
    if ((isRead || isCancelled) && !triggersDuty(policy, tool)) this.#interrupt.abort();
  }

  readonly #hear = (event: RunEvent): void => {
    if (event.type === "call.started") this.progress.stop();
    if (event.type === "call.progress" && event.tool === this.incoming.call.tool) this.progress.forward(event.progress);
  };
}

/** The open requests of one proxy, in the order that they came. */
export class OpenRequests {
  readonly #replies = new Map<OpenRequest, Promise<unknown>>();

  get size(): number {
    return this.#replies.size;
  }

  /** Keeps the request open until `reply` settles. */
  add<T>(request: OpenRequest, reply: Promise<T>): Promise<T> {
    this.#replies.set(request, reply);
    return reply.finally(() => {
      this.#replies.delete(request);
      request.close();
    });
  }

  /** Resolves once those that are open now have their replies. */
  async answered(): Promise<void> {
    await Promise.allSettled(this.#replies.values());
  }

  waitingFor(run: string): OpenRequest | undefined {
    return this.#find((request) => request.run === run);
  }

  /** The oldest request on the thread that has no run yet. */
  firstInLine(thread: string): OpenRequest | undefined {
    return this.#find((request) => request.incoming.thread === thread && request.run === undefined);
  }

  #find(matches: (request: OpenRequest) => boolean): OpenRequest | undefined {
    for (const request of this.#replies.keys()) if (!request.stopped.aborted && matches(request)) return request;
    return undefined;
  }
}
