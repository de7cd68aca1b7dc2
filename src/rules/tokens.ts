// Whole tokens in what a person wrote.
import type { Meter } from "./values.ts";

/** Scripts in which a word is not set off by spaces, or (in Korean) carries its particles. */
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー]`;
const LETTER = String.raw`(?:(?!${UNSPACED})[\p{L}\p{N}\p{M}_])`;
const JOINER = "[-.@+]";

/** Places inside one token: "ab|c", "bob|@example.com", "ORD-|12", "1|,500", "12:|30". */
const INSIDE = [
  `(?<=${LETTER})${JOINER}?${LETTER}`,
  `(?<=${LETTER}${JOINER})${LETTER}`,
  String.raw`(?<=\d)(?:,\d{3}(?!\d)|:\d)`,
  String.raw`(?<=\d,)\d{3}(?!\d)`,
  String.raw`(?<=\d:)\d`,
].join("|");

/** Built on first use: Unicode classes and the dictionary of words are slow to load. */
let patterns: { inside: RegExp; unspaced: RegExp } | undefined;
let words: Intl.Segmenter | undefined;

/** The form in which texts are compared: no case, and no full-width or decomposed letters. */
export function fold(text: string): string {
  return text.normalize("NFKC").toLowerCase().replaceAll("ς", "σ");
}

/** Both texts are folded, and `token` is not empty. */
export function hasToken(text: string, token: string, meter: Meter): boolean {
  meter.spendOnText(text.length);
  for (let at = text.indexOf(token); at >= 0; at = text.indexOf(token, at + 1)) {
    meter.spendOnText(token.length);
    if (isEdge(text, at, meter) && isEdge(text, at + token.length, meter)) return true;
  }
  return false;
}

function isEdge(text: string, at: number, meter: Meter): boolean {
  patterns ??= { inside: new RegExp(INSIDE, "uy"), unspaced: new RegExp(`(?<=${UNSPACED})${UNSPACED}`, "uy") };
  const { inside, unspaced } = patterns;
  inside.lastIndex = unspaced.lastIndex = at;
  if (inside.test(text)) return false;
  if (!unspaced.test(text)) return true;
  meter.spend(1000);
  words ??= new Intl.Segmenter("und", { granularity: "word" });
  const start = Math.max(0, at - 32);
  return words.segment(text.slice(start, at + 32)).containing(at - start)?.index === at - start;
}
