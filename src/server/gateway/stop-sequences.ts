// Ends text at a client's stop sequence. The provider is never sent one, since it would cut calls and reasoning too.

/** Finds the sequence that a model would have finished writing first, however the text is split into pieces. */
export class StopScanner {
  /** The sequence that ended the text, once one has. */
  found: string | undefined;
  /** The end of the text so far, which may be the start of a sequence. */
  held = "";
  readonly #sequences: readonly string[];

  constructor(sequences: readonly string[] = []) {
    // Of two that end at the same place, the longer is taken.
    this.#sequences = sequences.toSorted((a, b) => b.length - a.length);
  }

  /** Gives the text that is now known to come before any sequence. */
  push(piece: string): string {
    if (this.found !== undefined) return "";
    const text = this.held + piece;
    let end = Infinity;
    for (const sequence of this.#sequences) {
      const at = text.indexOf(sequence);
      if (at >= 0 && at + sequence.length < end) [this.found, end] = [sequence, at + sequence.length];
    }
    if (this.found !== undefined) {
      this.held = "";
      return text.slice(0, end - this.found.length);
    }
    let safe = Math.max(0, text.length - (this.#sequences[0]?.length ?? 0));
    while (safe < text.length && !this.#startsSequence(text.slice(safe))) safe++;
    this.held = text.slice(safe);
    return text.slice(0, safe);
  }

  #startsSequence(text: string): boolean {
    return this.#sequences.some((sequence) => sequence.startsWith(text));
  }
}
