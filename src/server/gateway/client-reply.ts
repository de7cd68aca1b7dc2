// What a client is shown of a run, as one reply. Whole or streamed, it is made of the same pieces.
import { unfence } from "../../base/text.ts";
import type { RunEvent } from "../../log/events.ts";

export type Piece = { type: "text" | "reasoning"; text: string };

/** Adds to the last piece where that is of the same type. */
export function append(pieces: Piece[], piece: Piece): void {
  const last = pieces.at(-1);
  if (last?.type === piece.type) last.text += piece.text;
  else pieces.push({ ...piece });
}

export class ClientReply {
  pieces: Piece[] = [];
  /** Whether text that has been sent on has since been taken back. */
  retracted = false;
  readonly #send: ((piece: Piece) => void) | undefined;
  readonly #isJson: boolean;
  /** The pieces up to the end of the latest reply. */
  #settled: Piece[] = [];
  /** What the next text begins with, to set it apart from an earlier reply's. */
  #gap = "";
  #showsReasoning: boolean;

  /** An answer that `isJson` has been held and checked, so it comes in one piece. */
  constructor({ isJson, hasReasoning }: { isJson: boolean; hasReasoning: boolean }, send?: (piece: Piece) => void) {
    this.#isJson = isJson;
    this.#showsReasoning = hasReasoning;
    this.#send = send;
  }

  take(event: RunEvent): void {
    switch (event.type) {
      case "text.delta":
        this.#add({ type: "text", text: this.#isJson ? unfence(event.text) : this.#gap + event.text });
        this.#gap = "";
        break;
      case "reasoning.delta":
        // Reasoning often contains the draft, which the client may not see until it has passed.
        if (this.#showsReasoning && !event.held) this.#add({ type: "reasoning", text: event.text });
        break;
      case "call.ended":
        // After a denial, reasoning is mostly about it.
        if (event.outcome === "denied") this.#showsReasoning = false;
        break;
      case "model.replied":
        this.#settled = this.pieces;
        this.#startReply();
        break;
      case "text.reset":
        if (this.#send) this.retracted = true;
        else this.#startReply();
        break;
    }
  }

  #startReply(): void {
    this.pieces = this.#settled.map((piece) => ({ ...piece }));
    this.#gap = this.pieces.some(({ type }) => type === "text") ? "\n\n" : "";
  }

  #add(piece: Piece): void {
    if (this.retracted || piece.text === "") return;
    append(this.pieces, piece);
    this.#send?.(piece);
  }
}
