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
const APOSTROPHE = "['‘`´′]";
/** The first digit of a number, but not digits that end a code, a decimal or a date. CAD or Rs may come before it. */
const START = raw`(?=${D})(?:(?<!${W}|\p{L}-|${D}[.,:/]|-${D}{2}-)|(?<=(?<!${W})(?:\p{L}{2,3}|r))(?!0))`;
const DATE = `(?<!${D}[-. ]?)(?:${D}{1,2}[-./]${D}{1,2}[-./](?:19|20)${D}{2}|(?:19|20)${D}{2}(?:-${D}{2}){2})`;
/** Words that multiply the number before them. */
const MAGNITUDE = raw`(?:hundred|thousand|tausend|mille|mill?[ij]ard|lakh|crore)(?:e?s|en?|i)?|k|bn|ml?n|mil|mio|mrd|(?:(?:m|b|tr)il(?:li?|[hijy])[oóõã]|тыс|млн|млрд|миллион|миллиард)\p{L}{0,4}`;
/** An address may hold dots, but not an ellipsis. */
const IN_MAILBOX = raw`(?:${W}|${APOSTROPHE}|[-!#$%&*+/=?^{|}~]|(?<!\.\.)\.(?!\.\.))`;
/** Not the punctuation that may follow a URL, unless more of the URL comes after it. */
const IN_URL = raw`(?:[.,;:!?'*@|]*(?!https?://)(?:${W}|[-/=%&#~+$]|[([][^\s()[\]]*[)\]])|(?<=[/=])${UNSPACED}+)`;
const SLASH = raw`[/\\]`;
const IN_BRACKETS = raw`[([{][^\s()[\]{}]{0,128}[)\]}]`;
const BRACKETED = raw`(?:[([{]${IN_BRACKETS}[)\]}]|${IN_BRACKETS})`;
/** A piece of a file's name. Unspaced text may be the rest of the sentence, unless it starts or ends the name. */
const IN_NAME = raw`(?:${W}|[*$~%@+]|${BRACKETED}|(?<=\\) (?=\S)|(?<=${SLASH}\.?)(?:${UNSPACED}+|[([{<#\p{So}])|${UNSPACED}{1,32}(?=\.[a-z]))`;
/** What a path may have before its first slash. Of a word, the last character is enough to join it to the path. */
const PATH_START = raw`(?<!${W})[a-z]:|[$%]\p{L}${W}{0,32}%?|(?:${W}|\$)?${BRACKETED}|${W}|[~.*]{1,2}`;
const CODE = `(?:[a-z]{1,3}-?)?${D}{1,12}[a-z]?`;
/** The slash of a price such as $5/month, or of a list of short codes such as A1/B2. */
const NOT_IN_PATH = raw`(?<=\p{Sc} ?[${D}.,]{0,16})/|(?<=(?<!${W}[-.]?)${CODE})(?:/${CODE}){1,16}(?![-./\\]?${IN_NAME})`;

/** Each match is one value, so no token may start or end inside it. Every pattern takes linear time. */
const WHOLE_VALUES = [
  raw`(?<!${W}[-.@+]?)(?:rs|no|nr)(?=\.${D})|${W}(?:[-.@+]?${W})*`, // word, A-17, 50.5, 1e-5, 10.0.0.1, but not Rs.500
  `(?<!${W})[a-km-z]${APOSTROPHE}${W}{2}`, // O'Brien, but not Bob's or l'ordre
  raw`${D}(?:(?:${APOSTROPHE}|[:/⁄∕٫٬·°^×~〜\p{Sc}]|\*\*?|\.\.|%?\p{Pd}\p{Sc}?)-?${D}+)+`, // 1'500, 12:30, 1/2, 10^3, $10–$20
  `(?<!${D},?)(?!${D}{4,},[1-9]${D}{3})${D}+,${D}+(?!,?${D})`, // 12,50, but not the lists 1,2,3 and 1042,1043
  `${D}(?:,${D}{2}){0,8}(?:,${D}{3}(?!${D}))+(?:,${D}{1,2}(?!${D}))?`, // 1,500,000 and 1,50,000
  raw`${START}${D}{1,3}(?:,${D}{4}){2,}|${D}\.${D}{3}(?: ${D}{3}(?!${D}))+`, // 1,0000,0000 and 3.141 592
  `${START}${D}{1,3}(?: ${D}{2}){0,8}(?: ${D}{3}(?!${D}))+`, // 1 500 000
  raw`(?<!${W})(?:[-‒–+±]\p{Sc}?\.?|(?<![^\s\p{Sc}]|${D} ?\p{Sc}),)${D}`, // -20, -$20, $,50
  raw`(?<!${W}|\.)\.${W}|${W}[-.]?\*|\*[-.]${W}`, // .50, .env, 192.168.1.*, *.example.com
  `${START}${D}+ (?:${D}+/${D}|[¼-¾⅐-⅞])`, // 1 1/2
  raw`(?:${D}\s+(?:${MAGNITUDE})|\p{Sc} ?[${D}.,]+\s+(?:mm?|b))(?!${W})`, // 5 million, $5 M
  `${START}${D}+(?:[.,]${D}+){0,8}(?: ?[十百千万萬亿億兆천만억]+(?: ?${D}+)?)+|[〇零一二两三四五六七八九十百千万萬亿億]{2,}`, // 1.5万, 3万5千, 五百
  `${D}[年년] ?${D}{1,2}[月월](?: ?${D}{1,2}[日号일])?|${D}/[a-z]{3}/${D}`, // 2024年5月15日, 15/May/2024
  raw`(?<!${W})(?:\+|0|\(${D}{2,5}\) ?)${D}(?:(?:[.-]|(?<!${DATE}) |\) ?| ?\()?${D}){6,14}(?!:?${D})`, // +44 20 7946 0958, (555) 123-4567
  `${START}(?:${D}{3,4}(?: ${D}{2,4}(?!${D})){2,}|${D}{3} ${D}{4}(?!${D}))`, // 4111 1111 1111 1111, 555 1234
  `(?<!${W})[a-z]{2}${D}{2}(?: [a-z]{4})?(?: ${D}{4}){2}`, // the start of an IBAN
  // A mail address. Quotes and Markdown may come before it.
  `(?=${W}|[-+#$%&=^~])(?<=(?<!${IN_MAILBOX})(?:${APOSTROPHE}|[.!?*/{|}])*)${IN_MAILBOX}+@${W}`,
  raw`(?:"[^"]{1,64}"|${UNSPACED})@${W}+\.|@[\p{L}\p{N}-]+\.${W}`, // "bob smith"@example.com, 张三@example.com, bob@例え.jp
  raw`${W}--(?:${W}|-){1,63}\.${W}`, // xn--bcher-kva.example
  `(?<!${W})(?:[0-9a-f]{0,4}:){2,7}(?:[0-9a-f]{1,4}(?!${W})|/${D})(?:[/%]${W})?`, // IPv6 and MAC addresses
  raw`(?:\.[a-z]{2,24}|localhost|:[0-9a-f]{0,4}\]):${D}{2}`, // a host and its port
  raw`(?:[a-z]:(?=//)|(?<=${W})\.[a-z]{2,24}(?=/|[?#]${W}+=))${IN_URL}+`, // a URL, with or without its scheme
  raw`(?:${PATH_START})?(?=${SLASH})(?!${NOT_IN_PATH})(?:[-.?=&/\\]{0,32}${IN_NAME})+`, // ~/old, C:\old, logs/*.tmp, app/[id]
  `${UNSPACED}${SLASH}(?=${UNSPACED})`, // 文档/备份
  // A path with spaces, in quotes. Backquotes that start with other words hold a command.
  raw`(?<=(?<!${W})["'\x60“‘「])(?:(?<!\x60)(?:${W}{1,32} ){1,2}${W})?(?:${W}|[-.~:$%]){0,64}(?<!${W}{2}:|${D}(?=/${D}))${SLASH}[^\n]{0,255}?(?=["'\x60”」](?!${W}))`,
];

/** Zero-width spaces, soft hyphens, direction marks and the like. */
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/gu;

/** Markdown's asterisks, as in **src/a.ts**, which would otherwise be taken for wildcards. */
const EMPHASIS = /(?<![\w*/\\.-])(\*{1,3})((?:[^*\s/\\.-]|(?<=\*\*)[/.])[^*\n]*)(?<![\s/\\,-])\1(?![\w*/\\@]|[-.]\w)/g;

/** A quote in pasted JSON or code, as in \"ada\" but not o\'brien. Its backslash is no part of a path. */
const ESCAPED_QUOTE = /(?<![\\\w])\\+["']|(?<!\\)\\+["'](?!\w)/g;

/** A line break or several spaces between words. Between numbers they separate two values, so they are kept. */
const WRAPPED = /(?<=\p{L})(?: *\r?\n *| {2,})(?=\p{L})/gu;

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
    pathAfter: new RegExp(raw`\.*(?!${ESCAPED_QUOTE.source})${IN_PATH}`, "uy"),
  };
}

/** The form in which texts are compared: lower case, with no full-width or decomposed letters, and plain apostrophes. */
export function fold(text: string): string {
  if (!/[^\0-\x7f]/.test(text)) return text.toLowerCase();
  return (
    text
      // A Chinese comma between numbers separates them, unless it could be grouping thousands.
      .replace(/(?<=\d)，(?=\d)(?!\d{3}(?!\d))|(?<=\d{4})，(?=[1-9])/g, "、")
      // NFKC would turn 10² into 102 and 1½ into 11⁄2, so such signs are left as they are.
      .replace(/[^\p{No}\p{So}´⁺⁻]+/gu, (part) => part.normalize("NFKC"))
      .toLowerCase()
      .replaceAll("ς", "σ")
      .replaceAll("’", "'")
      .replace(/[−‐]/g, "-")
  );
}

/** The folded ways to write a value. A number may end in zeros, as in 19.90, but 1.000 may be a thousand. */
export function spellingsOf(value: string | number): string[] {
  if (typeof value === "string") return [fold(value).trim()];
  const padded = [value.toFixed(1), value.toFixed(2)].filter((text) => Number(text) === value);
  return [...new Set([String(value), ...padded])];
}

/**
 * Both texts must be folded. Punctuation alone is never a token. A space in the token also matches a line break, but
 * not the reverse, since a line break that the user did not write could start a second command.
 */
export function hasToken(text: string, token: string, meter: Meter): boolean {
  if (hasExactToken(text, token, meter)) return true;
  if (!token.includes(" ") || isPath(token)) return false;
  const unwrapped = text.replace(WRAPPED, " ");
  return unwrapped !== text && hasExactToken(unwrapped, token, meter);
}

/** Groups of digits, joined by the punctuation that phone, card and account numbers are written with. */
const NUMBER = /\p{Nd}+(?:(?:[-‐‒–./' ]| [-–/] |\) ?-?| ?\(|,(?=\p{Nd}{3}(?!\p{Nd})))\p{Nd}+)*/gu;
const DIGITS = /\p{Nd}+/gu;

/** Whether a whole number in the text has the same digits as `value`, however each is punctuated. Both are folded. */
export function hasDigits(text: string, value: string, meter: Meter): boolean {
  const wanted = value.match(DIGITS)?.join("");
  if (!wanted) return false;
  patterns ??= compilePatterns();
  meter.spendOnText(text.length);
  for (const { 0: number, index: offset } of text.matchAll(NUMBER)) {
    const groups = [...number.matchAll(DIGITS)];
    // A space may also separate two numbers, as in "555-123-2002 3 times".
    const isEdge = (at: number, gap: number) =>
      at === 0 || at === number.length || (number[gap] === " " && !insideValues(text)[offset + at]);
    for (const [first, { index: start }] of groups.entries()) {
      let [digits, end] = ["", start];
      for (let i = first; i < groups.length && digits.length < wanted.length; i++) {
        meter.spend(1);
        const group = groups[i] as RegExpExecArray;
        [digits, end] = [digits + group[0], group.index + group[0].length];
      }
      const from = number[start - 1] === "(" ? start - 1 : start;
      if (digits === wanted && isEdge(from, from - 1) && isEdge(end, end)) return true;
    }
  }
  return false;
}

function isPath(token: string): boolean {
  return /[/\\]/.test(token);
}

function hasExactToken(text: string, token: string, meter: Meter): boolean {
  patterns ??= compilePatterns();
  const { meaningful, pathBefore, pathAfter, betweenUnspaced } = patterns;
  if (!meaningful.test(token)) return false;
  const splitsWord = (at: number) => matchesAt(betweenUnspaced, text, at) && !isWordBreak(text, at, meter);
  meter.spendOnText(text.length);
  for (let at = text.indexOf(token); at >= 0; at = text.indexOf(token, at + 1)) {
    meter.spendOnText(token.length);
    const end = at + token.length;
    const inside = insideValues(text);
    if (inside[at] || inside[end]) continue;
    if (isPath(token) && (matchesAt(pathBefore, text, at) || matchesAt(pathAfter, text, end))) continue;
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
  const visible = text
    .replace(INVISIBLE, "")
    .replace(EMPHASIS, (whole) => whole.replaceAll("*", "\0"))
    .replace(ESCAPED_QUOTE, (whole) => whole.slice(-1).repeat(whole.length));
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
