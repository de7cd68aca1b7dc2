// Finds escapes that were meant for a regular expression, but that a string has already replaced. The pattern is
// still valid, so it would silently match something else: "\bsudo\b" looks for two backspaces. Likewise for Windows
// paths: "C:\temp" holds a tab.

/** The characters that YAML's double quotes or a JavaScript string make of these escapes. */
const REPLACED = {
  "\b": "\\b",
  "\x07": "\\a",
  "\f": "\\f",
  "\v": "\\v",
  "\x85": "\\N",
  "\u2028": "\\L",
  "\u2029": "\\P",
};

/** `\a`, `\f` and `\v` mean the same to RE2, so they count as mistakes only before a letter, as in "C:\files". */
const MISTAKE = /\\[b?NLP]|\\[afv](?=[A-Za-z])/;

/** In `[…]`, control characters are intended. The exception is what YAML makes of `\P{L}`. */
const CHARACTER_CLASS = /\[(?:[^[\]\u2029]|\u2029(?![{A-Z]))*\]/g;

/** `source` is a string literal as written, with its quotes. Returns the fault in using it as a pattern, if any. */
export function escapeFault(source: string): string | undefined {
  const escapedForPattern = /^r/i.test(source) ? /\\[ -~]?/g : /\\\\[[\]]?/g;
  const text = source.replace(escapedForPattern, " ").replace(CHARACTER_CLASS, " ");
  const restored = [...text].map((character) => REPLACED[character as keyof typeof REPLACED] ?? character).join("");
  const found = MISTAKE.exec(restored)?.[0];
  if (!found) return undefined;
  const cure = text.includes(found)
    ? "or double the backslash"
    : "inside YAML's single quotes or JavaScript's String.raw";
  return `The string turns ${found} into one character before the pattern sees it. Use a raw string, such as r"\\bword\\b", ${cure}.`;
}

/**
 * A drive letter at the start of a word. A, B, Q and most lower-case letters are left out, because they are usually
 * labels, as in "Q:\twhy". For the same reason, \n counts only at the start of a string, and not in "Plan C:\nwait".
 */
const DRIVE = `(?<=^|[ "'=,;|()^])[C-PR-Zc-e]:`;
const PATH_IN_STRING = new RegExp(String.raw`(?:${DRIVE}[\x07\b\t\v\f\r]|^${DRIVE}\n)[a-z]`);
const PATH_IN_PATTERN = new RegExp(String.raw`(?:${DRIVE}\\[abtvfr]|^${DRIVE}\\n)[a-z]`);
const ESCAPES: Readonly<Record<string, string>> = { ...REPLACED, "\t": "\\t", "\n": "\\n", "\r": "\\r" };

/** `value` is a string literal's value. Returns a fault if it is a Windows path that has lost its first backslash. */
export function pathFault(value: string): string | undefined {
  const [letter, , control] = PATH_IN_STRING.exec(value)?.[0] ?? "";
  if (!control) return undefined;
  return (
    `This looks like a Windows path, but the ${ESCAPES[control]} after ${letter}: has become a control character. ` +
    String.raw`Write r"C:\temp", or r"C:\\temp" in a pattern, inside YAML's single quotes or JavaScript's String.raw. ` +
    `If the character is intended, write "${letter}:" + "${ESCAPES[control]}…".`
  );
}

/** Throws if a pattern has a Windows path whose first backslash RE2 would read as an escape. */
export function checkPathInPattern(pattern: string): void {
  const found = PATH_IN_PATTERN.exec(pattern)?.[0].slice(2, 4);
  if (found === undefined) return;
  throw new Error(
    String.raw`This looks like a Windows path, but a pattern reads ${found} as an escape. Double the backslash in a raw string, such as r"C:\\temp". If the escape is intended, write (?:${found}).`,
  );
}
