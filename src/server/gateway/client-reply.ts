// Collects a run's events into the one reply that a client sees, whether or not it is streamed.
import { unfence } from "../../base/text.ts";
import type { RunEvent } from "../../log/events.ts";

export type Piece = { type: "text" | "reasoning"; text: string };

/** Appends a piece, merging it into the last one if they have the same type. */
export function append(pieces: Piece[], piece: Piece): void {
  const last = pieces.at(-1);
  if (last?.type === piece.type) last.text += piece.text;
  else pieces.push({ ...piece });
}

export class ClientReply {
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

  /** With `isJson`, the answer is buffered until it has been validated, so it arrives in one piece. */
  constructor({ isJson, hasReasoning }: { isJson: boolean; hasReasoning: boolean }, send?: (piece: Piece) => void) {
    this.#isJson = isJson;
    this.#showsReasoning = hasReasoning;
    this.#send = send;
  }

  take(event: RunEvent): void {
    switch (event.type) {
      case "text.delta":
        this.#add({ type: "text", text: this.#isJson ? unfence(event.text) : this.#separator + event.text });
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

  #startReply(): void {
    this.pieces = this.#settled.map((piece) => ({ ...piece }));
    this.#separator = this.pieces.some(({ type }) => type === "text") ? "\n\n" : "";
  }

  #add(piece: Piece): void {
    if (this.retracted || piece.text === "") return;
    append(this.pieces, piece);
    this.#send?.(piece);
  }
}
