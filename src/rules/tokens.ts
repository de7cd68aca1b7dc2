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

/** What may not touch a path or a URL, since it would then be part of a longer one: "/tmp|/a", "~|/a". */
const IN_PATH = String.raw`(?:${LETTER}|[/\\~])`;

/** Built on first use: Unicode classes and the dictionary of words are slow to load. */
let patterns: Record<"inside" | "unspaced" | "meaningful" | "pathBefore" | "pathAfter", RegExp> | undefined;
let words: Intl.Segmenter | undefined;

/** The form in which texts are compared: no case, and no full-width or decomposed letters. */
export function fold(text: string): string {
  return text.normalize("NFKC").toLowerCase().replaceAll("ς", "σ");
}

/** Both texts are folded. Punctuation alone is no token. */
export function hasToken(text: string, token: string, meter: Meter): boolean {
  const { meaningful, pathBefore, pathAfter } = patternsOf();
  if (!meaningful.test(token)) return false;
  const isPath = /[/\\]/.test(token);
  meter.spendOnText(text.length);
  for (let at = text.indexOf(token); at >= 0; at = text.indexOf(token, at + 1)) {
    meter.spendOnText(token.length);
    const end = at + token.length;
    [pathBefore.lastIndex, pathAfter.lastIndex] = [at, end];
    if (isPath && (pathBefore.test(text) || pathAfter.test(text))) continue;
    if (isEdge(text, at, meter) && isEdge(text, end, meter)) return true;
  }
  return false;
}

function patternsOf(): NonNullable<typeof patterns> {
  patterns ??= {
    inside: new RegExp(INSIDE, "uy"),
    unspaced: new RegExp(`(?<=${UNSPACED})${UNSPACED}`, "uy"),
    meaningful: /[\p{L}\p{N}\p{So}\p{Sc}]/u,
    pathBefore: new RegExp(String.raw`(?<=${IN_PATH}|\.)`, "uy"),
    pathAfter: new RegExp(String.raw`\.*${IN_PATH}`, "uy"),
  };
  return patterns;
}

function isEdge(text: string, at: number, meter: Meter): boolean {
  const { inside, unspaced } = patternsOf();
  inside.lastIndex = unspaced.lastIndex = at;
  if (inside.test(text)) return false;
  if (!unspaced.test(text)) return true;
  meter.spend(1000);
  words ??= new Intl.Segmenter("und", { granularity: "word" });
  const start = Math.max(0, at - 32);
  return words.segment(text.slice(start, at + 32)).containing(at - start)?.index === at - start;
}
