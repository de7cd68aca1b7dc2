// Emits a reply's text as it arrives, so that the deltas add up to `textOf` the finished reply.
import { isCommentary, type TextPart, textOf } from "../../log/messages.ts";
import type { Emit } from "../http/dialect.ts";
import type { Reply } from "../model.ts";

export class StreamedText {
  readonly #on: Emit;
  #emitted = "";
  /** Held back until a call follows it. If an answer follows, it is never emitted. */
  #commentary = "";

  constructor(on: Emit) {
    this.#on = on;
  }

  write({ phase }: TextPart, text: string): void {
    if (phase === "commentary") this.#commentary += text;
    else this.#emit(text);
  }

  beforeCall(): void {
    this.#emit(this.#commentary);
  }

  /** Emits the rest. If the finished reply contradicts what was emitted, that is taken back first. */
  finish(parts: Reply["parts"]): void {
    const text = isCommentary(parts) ? "" : textOf(parts);
    if (!text.startsWith(this.#emitted)) {
      this.#on({ type: "restart", reason: "The finished reply has other text than it streamed." });
      this.#emitted = "";
    }
    this.#emit(text.slice(this.#emitted.length));
  }

  #emit(text: string): void {
    if (text === "") return;
    this.#commentary = "";
    this.#emitted += text;
    this.#on({ type: "text", text });
  }
}
