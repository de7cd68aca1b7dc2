// The words that a run is found by. They are cut here and not by a database, so that every store finds the same runs.
import { head } from "../base/text.ts";
import type { LogEvent } from "../log/events.ts";

/** A run has the term if it has that word, or for a prefix one that starts with it, or if it has all the `pieces`. */
export type Term = { word: string; isPrefix: boolean; pieces: string[] };

const TEXT_CHARS = 50_000;
const TEXT_WORDS = 2000;
const RUN_WORDS = 6000;
const WORD_CHARS = 32;
const NAME_CHARS = 200;
const QUERY_CHARS = 1000;
const QUERY_TERMS = 6;

/** Ids and names are also found by any part of this length. Shorter parts of random ids would match order numbers. */
const PIECE_CHARS = 6;
/** Starts a piece, and no word. */
const PIECE_MARK = "§";

/** Scripts that are written without spaces. They are indexed by each pair of characters. */
const UNSPACED = /([\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]+)/u;
const WORD = /[\p{L}\p{N}][\p{L}\p{N}\p{M}]*(?:'[\p{L}\p{N}\p{M}]+)*|\p{Extended_Pictographic}/gu;
const ASCII_WORD = /[a-z\d]+(?:'[a-z\d]+)*/g;
const NOT_ASCII = /[\u0080-\uffff]/;
/** Latin, Greek and Cyrillic accents, the vowel signs of Hebrew and Arabic, and what is invisible. */
const IGNORED = /[\u0300-\u036f]|[\u0591-\u05bd]|[\u05c1\u05c2]|[\u064b-\u065f]|\p{Default_Ignorable_Code_Point}/gu;
/** Letters that Unicode does not split into a plain one and an accent. */
const PLAIN: Record<string, string> = { ø: "o", ł: "l", đ: "d", æ: "ae", œ: "oe", ß: "ss", ς: "σ" };

export function addsWords(event: LogEvent): boolean {
  if (event.type === "run.ended") return event.ending.status === "done";
  return event.type === "run.started" || event.type === "user.replied";
}

/** A run's distinct words after its `events`, given those before them. */
export function wordsAfter(before: readonly string[], events: readonly LogEvent[]): string[] {
  return [...new Set(before.concat(...events.map(wordsOfEvent)))].slice(0, RUN_WORDS);
}

/**
 * What a run must have to match a query. Of many words, the longest are kept, since they say the most. A short word
 * starts so many others that it is a prefix only where it may be unfinished: at the end, and from its second letter.
 */
export function termsOf(query: string): Term[] {
  const words = split(head(query, QUERY_CHARS)).flatMap((word) =>
    UNSPACED.test(word) ? cover([...word], 2) : head(word.replaceAll("'", ""), WORD_CHARS),
  );
  const last = words.at(-1) ?? "";
  if (words.length > 1 && /^[a-z]$/.test(last)) words.pop();
  return [...new Set(words)]
    .sort((a, b) => b.length - a.length)
    .slice(0, QUERY_TERMS)
    .map((word) => {
      const chars = [...word];
      const isPrefix = NOT_ASCII.test(word) || word.length > (word === last ? 1 : 3);
      return { word, isPrefix, pieces: chars.length < PIECE_CHARS ? [] : cover(chars, PIECE_CHARS).map(asPiece) };
    });
}

/** A query with no words matches nothing. */
export function hasTerms(words: readonly string[], terms: readonly Term[]): boolean {
  const has = ({ word, isPrefix, pieces }: Term) =>
    words.some((each) => (isPrefix ? each.startsWith(word) : each === word)) ||
    (pieces.length > 0 && pieces.every((piece) => words.includes(piece)));
  return terms.length > 0 && terms.every(has);
}

function wordsOfEvent(event: LogEvent): string[] {
  if (event.type === "user.replied") return wordsOfText(event.text);
  if (event.type === "run.ended") return event.ending.status === "done" ? wordsOfText(event.ending.text) : [];
  if (event.type !== "run.started") return [];
  const names = [...new Set([event.run, event.thread, event.user ?? ""])].map((name) => head(name, NAME_CHARS));
  const parts = wordsOfText(names.join(" "));
  const pieces = parts.flatMap((part) => windows([...part], PIECE_CHARS).map(asPiece));
  return [...parts, ...pieces, ...wordsOfText(event.input)];
}

function wordsOfText(text: string): string[] {
  const words = new Set<string>();
  for (const word of split(head(text, TEXT_CHARS))) {
    for (const form of formsOf(word)) words.add(form.length > WORD_CHARS ? head(form, WORD_CHARS) : form);
  }
  return [...words].slice(0, TEXT_WORDS);
}

function formsOf(word: string): string[] {
  if (NOT_ASCII.test(word) && UNSPACED.test(word)) {
    const chars = [...word];
    return [...windows(chars, 2), ...chars.slice(-1)];
  }
  // "l'hôtel" is found by "hotel" too.
  return word.includes("'") ? [word.replaceAll("'", ""), ...word.split("'")] : [word];
}

/** Words without case or accents. A stretch of an unspaced script is one word. */
function split(text: string): string[] {
  if (!NOT_ASCII.test(text)) return text.toLowerCase().match(ASCII_WORD) ?? [];
  const folded = text
    .replace(/[‘’ʼ´]/g, "'")
    .normalize("NFKD")
    .toUpperCase()
    .toLowerCase()
    .replace(IGNORED, "")
    .replace(/[øłđæœßς]/g, (letter) => PLAIN[letter] ?? letter)
    .normalize("NFC");
  return folded.split(UNSPACED).flatMap((stretch) => stretch.match(WORD) ?? []);
}

/** Every stretch of `size` characters. */
function windows(chars: readonly string[], size: number): string[] {
  return Array.from({ length: chars.length - size + 1 }, (_, i) => chars.slice(i, i + size).join(""));
}

/** The fewest stretches of `size` characters that leave none out. */
function cover(chars: readonly string[], size: number): string[] {
  if (chars.length <= size) return [chars.join("")];
  return windows(chars, size).filter((_, i) => i % size === 0 || i === chars.length - size);
}

function asPiece(text: string): string {
  return PIECE_MARK + text;
}
