// Sends one reply as server-sent events, at the reader's pace. Text that waits is joined and not yet framed, so a
// slow reader costs no more than the text itself.
import type { UnderlyingSource } from "node:stream/web";
import type { Reply } from "../../models/model.ts";
import type { Failure, ReplyStream } from "../../models/server/codec.ts";
import { append, type Piece } from "./client-reply.ts";

/** Proxies close a connection that says nothing, and an answer under review says nothing for long. */
const KEEP_ALIVE_MS = 15_000;
/** How long a reader may leave what is ready unread. */
const STALL_MS = 60_000;

const encoder = new TextEncoder();

export class EventStream {
  /** Gives the body once there is something to send. Until then a failure can still be an HTTP status. */
  readonly begun: Promise<ReadableStream<Uint8Array>>;
  readonly #events: ReplyStream;
  readonly #onLeave: () => void;
  readonly #timer = setInterval(() => this.#tick(), KEEP_ALIVE_MS).unref();
  #begin: (body: ReadableStream<Uint8Array>) => void = () => {};
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  #started = false;
  #waiting: Piece[] = [];
  #ending: Reply | Failure | undefined;
  /** When the reader was last given something, unless it has since asked for more. */
  #busySince: number | undefined = Date.now();
  #over = false;
  #onOver: () => void = () => {};

  constructor(events: ReplyStream, onLeave: () => void) {
    this.#events = events;
    this.#onLeave = onLeave;
    this.begun = new Promise((resolve) => {
      this.#begin = resolve;
    });
  }

  send(piece: Piece): void {
    append(this.#waiting, piece);
    this.#flush();
  }

  /** Resolves once the reader has taken the ending or has gone, or at once for a failure before any output. */
  end(ending: Reply | Failure): Promise<void> {
    if ("status" in ending && !this.#controller) this.#finish();
    this.#ending = ending;
    this.#flush();
    return new Promise((resolve) => {
      if (this.#over) resolve();
      else this.#onOver = resolve;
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
      cancel: () => this.#leave(),
    };
    this.#busySince = Date.now();
    this.#begin(new ReadableStream(source, { highWaterMark: 0 }));
  }

  #flush(idle = ""): void {
    if (this.#over) return;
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
    this.#flush(": keep-alive\n\n");
    if (this.#busySince === undefined || Date.now() - this.#busySince < STALL_MS) return;
    this.#controller?.error(new Error(`A client read nothing for ${STALL_MS / 1000} s, so its stream was closed.`));
    this.#leave();
  }

  #leave(): void {
    this.#finish();
    this.#onLeave();
  }

  #finish(): void {
    this.#over = true;
    clearInterval(this.#timer);
    this.#onOver();
  }
}
