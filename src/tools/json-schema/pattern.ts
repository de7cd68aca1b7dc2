// The validator runs patterns with the `u` flag, which forbids much that is allowed without it, or in other languages.

const ESCAPE = String.raw`\\(?:[pPu]\{[^{}]*\}|.)`;
const CLASS = String.raw`\[(?:\\.|[^\]\\])*\]?`;
const TOKEN = new RegExp(String.raw`${ESCAPE}|${CLASS}|\(\?P<|\{\d*,\d+\}|\{\d+,?\}|[{}\]]`, "gsu");
const TOKEN_IN_CLASS = new RegExp(String.raw`\\[dswDSW]-|-\\[dswDSW]-?|${ESCAPE}`, "gsu");

const WHOLE_ESCAPE = String.raw`\\(?:[pPu]\{[^{}]*\}|k<\w*>|u....|x..|c.|.)`;
const CASED_TOKEN = new RegExp(String.raw`${WHOLE_ESCAPE}|${CLASS}|\(\?<\w+>|\p{L}`, "gsu");
const CASED_IN_CLASS = new RegExp(String.raw`${WHOLE_ESCAPE}|[a-z]-[a-z]|[A-Z]-[A-Z]|\p{L}`, "gsu");

/** Each `\p{…}` takes kilobytes to compile, and no time limit can stop a compilation. */
const MAX_UNICODE_CLASSES = 500;

/** What Python, Go, Ruby and Java mean by these. Without the flag, JavaScript would take `\A` for the letter. */
const FOREIGN: Readonly<Record<string, string>> = { "\\A": "^", "\\z": "$", "\\Z": "$", "(?P<": "(?<" };

/** A pattern with the same meaning that the `u` flag allows, or `undefined` if that meaning is not clear. */
export function readPattern(source: unknown): string | undefined {
  if (typeof source !== "string" || source.split(/\\p\{/i).length > MAX_UNICODE_CLASSES) return undefined;
  if (compiles(source)) return source;
  if (source.startsWith("(?i)"))
    return readPattern(source.replace(/^(\(\?i\))+/, ""))?.replace(CASED_TOKEN, inEitherCase);
  // JavaScript has no classes such as [:alpha:], and would read one as a list of letters.
  if (/\[:\^?[a-z]+:\]/.test(source)) return undefined;
  const rewritten = source.replace(TOKEN, rewrite);
  return compiles(rewritten) ? rewritten : undefined;
}

function rewrite(token: string): string {
  if (token.startsWith("[")) return token.replace(TOKEN_IN_CLASS, rewriteInClass);
  if (token.length === 1) return `\\${token}`;
  return FOREIGN[token] ?? withoutNeedlessEscape(token).replace(/^\{,/, "{0,");
}

/** A hyphen beside a class such as `\w` is a hyphen, and no range. */
function rewriteInClass(token: string): string {
  return token === "\\-" ? token : withoutNeedlessEscape(token).replaceAll("-", "\\-");
}

/** Stands in for `(?i)`, since the validator takes no flags. */
function inEitherCase(token: string): string {
  const cases = (text: string): string =>
    [text.toLowerCase(), text.toUpperCase()].filter((each) => each !== text && each.length === text.length).join("");
  if (/^\p{L}$/u.test(token)) return `[${token}${cases(token)}]`;
  if (!token.startsWith("[")) return token;
  const added = (token.match(CASED_IN_CLASS) ?? []).map((each) => (each.startsWith("\\") ? "" : cases(each))).join("");
  return token.replace(/^(\[\^?)(-?)/, (_, opening, hyphen) => opening + added + (hyphen && "\\-"));
}

function withoutNeedlessEscape(token: string): string {
  return token.replace(/^\\([^a-zA-Z0-9^$\\.*+?()[\]{}|/])$/su, "$1");
}

function compiles(source: string): boolean {
  try {
    return Boolean(new RegExp(source, "u"));
  } catch {
    return false;
  }
}
