const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** Finds where a JSON object ends as its text arrives, looking at each character once. */
export class BracketScan {
  closed = false;
  #depth = 0;
  #inString = false;
  #escaped = false;

  /** Returns how many characters it read, which is all of them unless the object ends first. */
  feed(text: string): number {
    let i = 0;
    for (; i < text.length && !this.closed; i++) {
      const code = text.charCodeAt(i);
      if (this.#escaped) this.#escaped = false;
      else if (code === QUOTE) this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = code === BACKSLASH;
      else if (code === OPEN_BRACE) this.#depth++;
      else if (code === CLOSE_BRACE) this.closed = --this.#depth === 0;
    }
    return i;
  }
}
