// Joins the pieces of one call's arguments. Most servers send fragments, but some open with "{}" as a placeholder,
// and some send all the arguments so far in every piece.
import { BracketScan } from "./brackets.ts";
import { parseShallow } from "./json.ts";

const PLACEHOLDER = /^\s*(\{\s*\}\s*)+(?=\{)/;

export function isEmptyArguments(text: string): boolean {
  return /^\s*(\{\s*\}\s*)?$/.test(text);
}

export class StreamedArguments {
  #joined = "";
  #scan = new BracketScan();
  /** The latest piece, if it holds all the arguments so far and not just the next fragment. */
  #snapshot: string | undefined;

  get text(): string {
    return this.#snapshot ?? this.#joined;
  }

  /** Whether `text` is a whole object. */
  get isClosed(): boolean {
    if (this.#snapshot === undefined) return this.#scan.closed;
    return parseShallow(this.#snapshot) !== undefined;
  }

  /**
   * Whether only the end of the call can confirm `text`. An empty object may be a placeholder. And after `{"a":`,
   * the piece `{"a":1}` may be all the arguments or a nested object.
   */
  get isTentative(): boolean {
    return this.#snapshot !== undefined || (this.#scan.closed && isEmptyArguments(this.#joined));
  }

  add(piece: string): void {
    if (this.#snapshot !== undefined && piece.trim() === "") {
      this.#joined += piece;
      return;
    }
    this.#snapshot = restates(piece, this.text) ? piece : undefined;
    this.#joined += piece;
    const wasClosed = this.#scan.closed;
    this.#scan.feed(piece);
    if (!this.#scan.closed) return;
    if (PLACEHOLDER.test(this.#joined)) this.#restart(this.#joined.replace(PLACEHOLDER, ""));
    // Fragments that make valid JSON are fragments, however much they look like repeats.
    else if (this.#snapshot && !wasClosed && parseShallow(this.#joined) !== undefined) this.#snapshot = undefined;
  }

  /** Whether `piece` belongs to these arguments although they are closed, and so does not begin another call. */
  isContinuedBy(piece: string): boolean {
    if (!piece.trimStart().startsWith("{")) return this.#snapshot !== undefined;
    return isEmptyArguments(this.text) || (piece !== this.text && restates(piece, this.text));
  }

  #restart(text: string): void {
    this.#joined = "";
    this.#scan = new BracketScan();
    this.#snapshot = undefined;
    this.add(text);
  }
}

/** Whether `piece` begins with all of `earlier`, or is that object with more members. */
function restates(piece: string, earlier: string): boolean {
  if (piece.length < earlier.length || earlier.trim() === "") return false;
  return piece.startsWith(earlier) || (earlier.endsWith("}") && piece.startsWith(`${earlier.slice(0, -1)},`));
}
