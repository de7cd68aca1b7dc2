// Collects a run's events into the one reply that a client sees, whether or not it is streamed.
import { unfence } from "../../base/text.ts";
import type { RunEvent } from "../../log/events.ts";
import type { Reply } from "../../models/model.ts";

export type Piece = { type: "text" | "reasoning"; text: string };

/** Appends a piece, merging it into the last one if they have the same type. */
export function append(pieces: Piece[], piece: Piece): void {
  const last = pieces.at(-1);
  if (last?.type === piece.type) last.text += piece.text;
  else pieces.push({ ...piece });
}

type Form = { isJson: boolean; hasReasoning: boolean; prefill?: string };

export class ClientReply {
  /** With the client's prefill, as the reply will be in its history. */
  pieces: Piece[] = [];
  /** Whether text was discarded after it had been sent to the client. */
  retracted = false;
  readonly #send: ((piece: Piece) => void) | undefined;
  readonly #isJson: boolean;
  /** The pieces up to the end of the latest reply. */
  #settled: Piece[] = [];
  /** Goes before the next text, to separate it from an earlier reply's. */
  #separator = "";
  #showsReasoning: boolean;
  readonly #prefill: string;
  #rawStop: string | undefined;

  /** With `isJson`, the answer is buffered until it has been validated, so it arrives in one piece. */
  constructor({ isJson, hasReasoning, prefill = "" }: Form, send?: (piece: Piece) => void) {
    this.#isJson = isJson;
    this.#showsReasoning = hasReasoning;
    this.#prefill = prefill;
    this.#send = send;
  }

  take(event: RunEvent): void {
    switch (event.type) {
      case "text.delta":
        this.#add({
          type: "text",
          text: this.#isJson && !this.#prefill ? unfence(event.text) : this.#separator + event.text,
        });
        this.#separator = "";
        break;
      case "reasoning.delta":
        // Reasoning often contains the draft, which the client must not see until it has passed its checks.
        if (this.#showsReasoning && !event.held) this.#add({ type: "reasoning", text: event.text });
        break;
      case "call.ended":
        // Reasoning that follows a denial tends to discuss it, and the client must not see denials.
        if (event.outcome === "denied") this.#showsReasoning = false;
        break;
      case "model.replied":
        this.#rawStop = event.rawStop;
        this.#settled = this.pieces;
        this.#startReply();
        break;
      case "text.reset":
        // Words that broke no rule may stay in a stream, which is better than ending it with an error.
        if (this.#send) this.retracted ||= !event.sentBack;
        else this.#startReply();
        break;
    }
  }

  /** The finished reply as the client gets it: without its own prefill, and with the stop sequence that ended it. */
  asSent<R extends Reply>(reply: R): R {
    const parts = reply.parts.map((part) => (part.type === "text" ? this.#withoutPrefill(part) : part));
    return { ...reply, parts, rawStop: reply.stop === "end" ? this.#rawStop : undefined };
  }

  /** An answer with a prefill comes in one piece. */
  #withoutPrefill<P extends Piece>(piece: P): P {
    const hasPrefill = piece.type === "text" && piece.text.startsWith(this.#prefill);
    return hasPrefill ? { ...piece, text: piece.text.slice(this.#prefill.length) } : piece;
  }

  #startReply(): void {
    this.pieces = this.#settled.map((piece) => ({ ...piece }));
    this.#separator = this.pieces.some(({ type }) => type === "text") ? "\n\n" : "";
  }

  #add(piece: Piece): void {
    if (this.retracted || piece.text === "") return;
    // The client puts its prefill before any text, even a question that the runtime wrote.
    const lacksPrefill = piece.type === "text" && !piece.text.startsWith(this.#prefill);
    append(this.pieces, lacksPrefill ? { ...piece, text: this.#prefill + piece.text } : piece);
    this.#send?.(this.#withoutPrefill(piece));
  }
}
