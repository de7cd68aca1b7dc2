const OPEN = "<think>";
const CLOSE = "</think>";

type Write = (type: "text" | "reasoning", text: string) => void;

/** Splits a `<think>` block off the start of a text that arrives in pieces. Any later tag is part of the answer. */
export class ThinkSplitter {
  #state: "start" | "thinking" | "after" | "answer";
  /** What may turn out to be part of a tag. */
  #held = "";
  /** Space before the first word, which is dropped if a tag follows. */
  #space = "";
  /** What has been taken for reasoning only because the prompt is said to open the tag. */
  #presumed: string | undefined;
  readonly #write: Write;

  constructor(mode: "leading" | "open" | "keep", write: Write) {
    this.#state = mode === "keep" ? "answer" : "start";
    this.#presumed = mode === "open" ? "" : undefined;
    this.#write = write;
  }

  feed(text: string): void {
    if (this.#state === "answer") this.#write("text", text);
    else if (this.#state === "start") this.#start(text);
    else if (this.#state === "thinking") this.#think(text);
    else if (text.trim() !== "") {
      this.#state = "answer";
      this.#write("text", text.trimStart());
    }
  }

  /** The server has split off the reasoning itself, so the text does not start inside any. */
  presumeNothing(): void {
    if (this.#state === "start") this.#presumed = undefined;
  }

  /** A finished text that never closed a tag which it never opened was the answer all along. */
  end(isFinished: boolean): void {
    if (this.#state === "start") this.#write("text", this.#space + this.#held);
    if (this.#state !== "thinking") return;
    this.#write("reasoning", this.#held);
    if (isFinished && this.#presumed !== undefined) this.#write("text", this.#presumed + this.#held);
  }

  #start(text: string): void {
    const start = this.#held ? this.#held + text : text.trimStart();
    if (!this.#held) this.#space += text.slice(0, text.length - start.length);
    this.#held = "";
    if (start.startsWith(OPEN)) {
      this.#presumed = undefined;
      this.#state = "thinking";
      this.feed(start.slice(OPEN.length));
    } else if (OPEN.startsWith(start)) this.#held = start;
    else {
      this.#state = this.#presumed === undefined ? "answer" : "thinking";
      this.feed(this.#space + start);
    }
  }

  #think(piece: string): void {
    const text = this.#held + piece;
    const close = text.search(/(?<!`)<\/think>/);
    const end = close >= 0 ? close : text.length - partialTag(text);
    this.#write("reasoning", text.slice(0, end));
    if (this.#presumed !== undefined) this.#presumed += text.slice(0, end);
    this.#held = text.slice(end);
    if (close < 0) return;
    this.#state = "after";
    this.feed(text.slice(close + CLOSE.length));
  }
}

/** How much of the end of `text` may begin a closing tag, with the backtick that would quote it. */
function partialTag(text: string): number {
  let length = Math.min(CLOSE.length - 1, text.length);
  while (!text.endsWith(CLOSE.slice(0, length))) length--;
  return text.at(-length - 1) === "`" ? length + 1 : length;
}
