// Sends one reply as server-sent events, with backpressure. Buffered text is merged and only encoded when sent, so a
// slow reader uses no more memory than the text itself.
import type { UnderlyingSource } from "node:stream/web";
import type { Reply } from "../../models/model.ts";
import type { Failure, ReplyStream } from "../../models/server/codec.ts";
import { append, type Piece } from "./client-reply.ts";

/** Proxies close idle connections, and nothing is sent while an answer is being reviewed. */
const KEEP_ALIVE_MS = 15_000;
/** How long a reader may leave data unread before its stream is closed. */
const STALL_MS = 60_000;

const encoder = new TextEncoder();

export class EventStream {
  /** Resolves to the body once there is something to send. Until then a failure can still be an HTTP status. */
  readonly begun: Promise<ReadableStream<Uint8Array>>;
  readonly #events: ReplyStream;
  readonly #onDisconnect: () => void;
  readonly #timer = setInterval(() => this.#tick(), KEEP_ALIVE_MS).unref();
  #begin: (body: ReadableStream<Uint8Array>) => void = () => {};
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  #started = false;
  #waiting: Piece[] = [];
  #ending: Reply | Failure | undefined;
  /** When the last chunk was sent, or `undefined` if the reader is waiting for more. */
  #busySince: number | undefined = Date.now();
  #finished = false;
  #onFinished: () => void = () => {};

  constructor(events: ReplyStream, onDisconnect: () => void) {
    this.#events = events;
    this.#onDisconnect = onDisconnect;
    this.begun = new Promise((resolve) => {
      this.#begin = resolve;
    });
  }

  send(piece: Piece): void {
    append(this.#waiting, piece);
    this.#flush();
  }

  /** Resolves once the reader has read the ending or disconnected, or at once for a failure before any output. */
  end(ending: Reply | Failure): Promise<void> {
    if ("status" in ending && !this.#controller) this.#finish();
    this.#ending = ending;
    this.#flush();
    return new Promise((resolve) => {
      if (this.#finished) resolve();
      else this.#onFinished = resolve;
    });
  }

  #open(): void {
    const source: UnderlyingSource<Uint8Array> = {
      start: (controller) => {
        this.#controller = controller;
      },
      pull: () => {
        this.#busySince = undefined;
        this.#flush();
      },
      cancel: () => this.#disconnect(),
    };
    this.#busySince = Date.now();
    this.#begin(new ReadableStream(source, { highWaterMark: 0 }));
  }

  #flush(idle = ""): void {
    if (this.#finished) return;
    if (!this.#controller) this.#open();
    if (this.#busySince !== undefined) return;
    const events = this.#events;
    const ending = this.#ending;
    let text = this.#started ? "" : events.start();
    this.#started = true;
    for (const piece of this.#waiting.splice(0)) text += events.delta(piece);
    if (ending) text += "status" in ending ? events.fail(ending) : events.end(ending);
    if (!text && !idle) return;
    this.#busySince = Date.now();
    this.#controller?.enqueue(encoder.encode(text || idle));
    if (!ending) return;
    this.#controller?.close();
    this.#finish();
  }

  #tick(): void {
    this.#flush(this.#events.keepAlive ?? ": keep-alive\n\n");
    if (this.#busySince === undefined || Date.now() - this.#busySince < STALL_MS) return;
    this.#controller?.error(new Error(`A client read nothing for ${STALL_MS / 1000} s, so its stream was closed.`));
    this.#disconnect();
  }

  #disconnect(): void {
    this.#finish();
    this.#onDisconnect();
  }

  #finish(): void {
    this.#finished = true;
    clearInterval(this.#timer);
    this.#onFinished();
  }
}
