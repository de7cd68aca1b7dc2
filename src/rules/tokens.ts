// Decides whether a value appears whole in a user's message, and not just as part of a longer word, number or address.
import { memoize } from "./cel/memoize.ts";
import type { Meter } from "./values.ts";

const { raw } = String;

/** Scripts that put no spaces between words, and Korean, which attaches particles to them. */
const UNSPACED = raw`(?:(?!\p{Nd})[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー])`;
/** A digit of any script. */
const D = raw`\p{Nd}`;
/** A character of a word or number, except in the unspaced scripts. */
const W = raw`(?:(?!${UNSPACED})[\p{L}\p{N}\p{M}_⁺⁻])`;
const LETTERS = `(?:(?!${D})${W})+`;
const APOSTROPHE = "['’‘`´′]";
/** The first digit of a number, as opposed to digits at the end of a code, a decimal or a date. */
const START = raw`(?=${D})(?:(?<!${W}|\p{L}-|${D}[.,:/]|-${D}{2}-)|(?<=\b(?:usd|eur|gbp|chf|kr|r)))`;
const IN_MAILBOX = `(?:${W}|${APOSTROPHE}|[-.!#$%&*+/=?^{|}~])`;
/** Not the punctuation that may follow a URL, unless more of the URL comes after it. */
const IN_URL = raw`(?:[.,;:!?'*@|]*(?!https?://)(?:${W}|[-/=%&#~+$]|[([][^\s()[\]]*[)\]])|(?<=[/=])${UNSPACED}+)`;
const SEGMENT = raw`[/\\][-.]*${W}(?:[-.]*${W})*`;

/** Each match is one value, so no token may start or end inside it. Every pattern takes linear time. */
const WHOLE_VALUES = [
  `${W}(?:[-‐.@+]?${W})*`, // word, A-17, 50.5, 1e-5, 10², 10.0.0.1
  `(?<!${W})[a-km-z]${APOSTROPHE}${W}{2}`, // O'Brien, but not Bob's or l'ordre
  raw`${D}(?:(?:${APOSTROPHE}|[:/⁄∕٫٬·°^×~〜\p{Sc}]|\*\*?|\.\.|%?\p{Pd}\p{Sc}?)-?${D}+)+`, // 1'500, 12:30, 1/2, 10^3, $10–$20
  `(?<!${D},?)${D}+,${D}+(?!,?${D})`, // 12,50, but not the list 1,2,3
  `${D}(?:,${D}{2}){0,8}(?:,${D}{3}(?!${D}))+(?:,${D}{1,2}(?!${D}))?`, // 1,500,000 and 1,50,000
  raw`${START}${D}{1,3}(?:,${D}{4}){2,}|${D}\.${D}{3}(?: ${D}{3}(?!${D}))+`, // 1,0000,0000 and 3.141 592
  `${START}${D}{1,3}(?: ${D}{2}){0,8}(?: ${D}{3}(?!${D}))+`, // 1 500 000
  raw`(?<!${W})(?:[-‐‒–+±]\p{Sc}?\.?|(?<!\.)\.|(?<![^\s\p{Sc}]|${D} ?\p{Sc}),)${D}`, // -20, -$20, .50, $,50
  `${START}${D}+ (?:${D}+/${D}|[¼-¾⅐-⅞])`, // 1 1/2
  raw`${D} (?:hundred|thousand|(?:m|b|tr)illi?[oó]n|milliard|lakh|crore|k|bn|mn|mil|mio|mrd)(?:e?s|en?)?\b|\p{Sc}[${D}.,]+ [mb]\b`, // 5 million, $5 M
  `${START}${D}+(?:[十百千万萬亿億兆천만억]+${D}*)+|[〇零一二两三四五六七八九十百千万萬亿億]{2,}`, // 3万5千, 五百
  `${D}[年년] ?${D}{1,2}[月월](?: ?${D}{1,2}[日号일])?|${D}/[a-z]{3}/${D}`, // 2024年5月15日, 15/May/2024
  raw`(?<!${W})(?:\+|0|\(${D}{2,5}\) ?)${D}(?:(?:[ .-]|\) ?| ?\()?${D}){6,14}(?!:?${D})`, // +44 20 7946 0958, (555) 123-4567
  `${START}(?:${D}{3,4}(?: ${D}{2,4}(?!${D})){2,}|${D}{3} ${D}{4}(?!${D}))`, // 4111 1111 1111 1111, 555 1234
  `(?<!${W})[a-z]{2}${D}{2}(?: [a-z]{4})?(?: ${D}{4}){2}`, // the start of an IBAN
  // A mail address. Quotes and Markdown may come before it.
  `(?=${W}|[-+#$%&=^~])(?<=(?<!${IN_MAILBOX})(?:${APOSTROPHE}|[.!?*/{|}])*)${IN_MAILBOX}+@${W}`,
  raw`(?:"[^"]{1,64}"|${UNSPACED})@${W}+\.|@[\p{L}\p{N}-]+\.${W}`, // "bob smith"@example.com, 张三@example.com, bob@例え.jp
  raw`${W}--(?:${W}|-){1,63}\.${W}`, // xn--bcher-kva.example
  `(?<!${W})(?:[0-9a-f]{0,4}:){2,7}(?:[0-9a-f]{1,4}(?!${W})|/${D})(?:[/%]${W})?`, // IPv6 and MAC addresses
  raw`(?:\.[a-z]{2,24}|localhost|:[0-9a-f]{0,4}\]):${D}{2}`, // a host and its port
  raw`(?:[a-z]:(?=//)|(?<=${W})\.[a-z]{2,24}(?=/|[?#]${W}+=))${IN_URL}+`, // a URL, with or without its scheme
  raw`(?:[~.]|(?<!${W})(?:[a-z]:|${SEGMENT}))(?:${SEGMENT})+`, // ~/old, C:\old, /tmp/old
  `(?<!${W})(?:${LETTERS}(?:${SEGMENT})+|(?!${D})${W}+/${LETTERS}(?!${W}))`, // build/cache, INV/17, v2/logs, but not the list A1/B2
];

/** Zero-width spaces, soft hyphens, direction marks and the like. */
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/gu;

/** A path or a URL that touches one of these is part of a longer one: "/tmp" in "/tmp/a", or "/a" in "~/a". */
const IN_PATH = raw`(?:${W}|[/\\~])`;

/** Built on first use, since Unicode classes and the dictionary of words are slow to load. */
let patterns: ReturnType<typeof compilePatterns> | undefined;
let words: Intl.Segmenter | undefined;

function compilePatterns() {
  return {
    wholeValues: WHOLE_VALUES.map((source) => new RegExp(source, "gu")),
    betweenUnspaced: new RegExp(`(?<=${UNSPACED})${UNSPACED}`, "uy"),
    meaningful: /[\p{L}\p{N}\p{So}\p{Sc}]/u,
    pathBefore: new RegExp(raw`(?<=${IN_PATH}|\.)`, "uy"),
    pathAfter: new RegExp(raw`\.*${IN_PATH}`, "uy"),
  };
}

/** The form in which texts are compared: lower case, with no full-width or decomposed letters. */
export function fold(text: string): string {
  if (!/[^\0-\x7f]/.test(text)) return text.toLowerCase();
  return (
    text
      // A Chinese comma between numbers separates them, unless it could be grouping thousands.
      .replace(/(?<=\d)，(?=\d)(?!\d{3}(?!\d))/g, "、")
      // NFKC would turn 10² into 102 and 1½ into 11⁄2, so such signs are left as they are.
      .replace(/[^\p{No}\p{So}´⁺⁻]+/gu, (part) => part.normalize("NFKC"))
      .toLowerCase()
      .replaceAll("ς", "σ")
      .replaceAll("−", "-")
  );
}

/** Both texts must be folded. Punctuation alone is never a token. */
export function hasToken(text: string, token: string, meter: Meter): boolean {
  patterns ??= compilePatterns();
  const { meaningful, pathBefore, pathAfter, betweenUnspaced } = patterns;
  if (!meaningful.test(token)) return false;
  const isPath = /[/\\]/.test(token);
  const splitsWord = (at: number) => matchesAt(betweenUnspaced, text, at) && !isWordBreak(text, at, meter);
  meter.spendOnText(text.length);
  for (let at = text.indexOf(token); at >= 0; at = text.indexOf(token, at + 1)) {
    meter.spendOnText(token.length);
    const end = at + token.length;
    const inside = insideValues(text);
    if (inside[at] || inside[end]) continue;
    if (isPath && (matchesAt(pathBefore, text, at) || matchesAt(pathAfter, text, end))) continue;
    if (!splitsWord(at) && !splitsWord(end)) return true;
  }
  return false;
}

function matchesAt(pattern: RegExp, text: string, at: number): boolean {
  pattern.lastIndex = at;
  return pattern.test(text);
}

/** For each offset in the text, 1 if it is inside a value. An invisible character does not end a value. */
const insideValues = memoize((text): Uint8Array => {
  const visible = text.replace(INVISIBLE, "");
  const inside = new Uint8Array(visible.length + 1);
  for (const pattern of patterns?.wholeValues ?? []) {
    for (const { 0: value, index } of visible.matchAll(pattern)) inside.fill(1, index + 1, index + value.length);
  }
  if (visible.length === text.length) return inside;
  const masked = text.replace(INVISIBLE, (character) => "\u200b".repeat(character.length));
  let offset = 0;
  return new Uint8Array(text.length + 1).map((_, at) => inside[masked[at] === "\u200b" ? offset : offset++] ?? 0);
});

/** Asks the dictionary whether a word of a script without spaces starts here. */
function isWordBreak(text: string, at: number, meter: Meter): boolean {
  meter.spend(1000);
  words ??= new Intl.Segmenter("und", { granularity: "word" });
  const start = Math.max(0, at - 32);
  return words.segment(text.slice(start, at + 32)).containing(at - start)?.index === at - start;
}
