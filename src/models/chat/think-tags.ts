const OPEN = "<think>";
const CLOSE = "</think>";

type Write = (type: "text" | "reasoning", text: string) => void;

/** Splits a `<think>` block off the start of a text that arrives in pieces. Any later tag is part of the answer. */
export class ThinkSplitter {
  #state: "start" | "thinking" | "after" | "answer";
  /** Text held back because it may be part of a tag. */
  #held = "";
  /** Space before the first word, which is dropped if a tag follows. */
  #space = "";
  /** Text treated as reasoning only because the profile says that the prompt opens the tag. */
  #assumedReasoning: string | undefined;
  readonly #write: Write;

  constructor(mode: "leading" | "open" | "keep", write: Write) {
    this.#state = mode === "keep" ? "answer" : "start";
    this.#assumedReasoning = mode === "open" ? "" : undefined;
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

  /** Called when the server sends reasoning separately, so the text cannot start inside a `<think>` block. */
  assumeNoOpenTag(): void {
    if (this.#state === "start") this.#assumedReasoning = undefined;
  }

  /** If a finished text has neither an opening nor a closing tag, what was assumed to be reasoning is the answer. */
  end(isFinished: boolean): void {
    if (this.#state === "start") this.#write("text", this.#space + this.#held);
    if (this.#state !== "thinking") return;
    this.#write("reasoning", this.#held);
    if (isFinished && this.#assumedReasoning !== undefined) this.#write("text", this.#assumedReasoning + this.#held);
  }

  #start(text: string): void {
    const start = this.#held ? this.#held + text : text.trimStart();
    if (!this.#held) this.#space += text.slice(0, text.length - start.length);
    this.#held = "";
    if (start.startsWith(OPEN)) {
      this.#assumedReasoning = undefined;
      this.#state = "thinking";
      this.feed(start.slice(OPEN.length));
    } else if (OPEN.startsWith(start)) this.#held = start;
    else {
      this.#state = this.#assumedReasoning === undefined ? "answer" : "thinking";
      this.feed(this.#space + start);
    }
  }

  #think(piece: string): void {
    const text = this.#held + piece;
    const close = text.search(/(?<!`)<\/think>/);
    const end = close >= 0 ? close : text.length - partialTag(text);
    this.#write("reasoning", text.slice(0, end));
    if (this.#assumedReasoning !== undefined) this.#assumedReasoning += text.slice(0, end);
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
