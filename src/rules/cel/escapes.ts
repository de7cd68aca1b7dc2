// Finds escapes that were meant for a regular expression, but that a string has already replaced. The pattern is
// still valid, so it would silently match something else: "\bsudo\b" looks for two backspaces.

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
