/** At most `length` UTF-16 units of `text`, never ending in half a character. */
export function head(text: string, length: number): string {
  return text.slice(0, length).replace(/[\ud800-\udbff]$/, "");
}

/** `text` cut to about `length` units, with an ellipsis where it was cut. */
export function abbreviate(text: string, length: number): string {
  return text.length <= length ? text : `${head(text, length - 1)}…`;
}

/** The last word, and the groups of a long number that stand before it. */
const LAST_VALUE = /(?:[A-Z]{0,3}\p{Nd}[\p{Nd}A-Z]{0,5}[\s.-]{1,3}){0,8}[\w\p{Nd}-]{0,200}$/iu;

/**
 * As `abbreviate`, for text that has yet to be redacted. It does not cut inside a word or a number, since `redact` would
 * not recognise the part that is left.
 */
export function abbreviateWhole(text: string, length: number): string {
  return text.length <= length ? text : `${head(text, length - 1).replace(LAST_VALUE, "")}…`;
}

/** Names for a message, cut short, since a client may send any number of them. */
export function nameList(names: readonly unknown[]): string {
  return abbreviate(names.join(", "), 300);
}

/** ` Did you mean "x"?` for the candidate closest to a misspelt `name`, or nothing if none is near. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  let best: string | undefined;
  let bestDistance = Infinity;
  for (const candidate of candidates) {
    const distance = typoDistance(name.toLowerCase(), candidate.toLowerCase());
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best === undefined ? "" : ` Did you mean "${best}"?`;
}

/**
 * The edits between two names, or infinity if there are more than about one in four letters. The words that both begin
 * or end with are left out, or `get_user` would be near `get_order`.
 */
function typoDistance(a: string, b: string): number {
  const wordsOf = (name: string): string[] => name.replace(/^\$/, "").split(/(?<=[\W_])/);
  const [left, right] = [wordsOf(a), wordsOf(b)];
  while (left.length > 0 && left[0] === right[0]) for (const words of [left, right]) words.shift();
  while (left.length > 0 && left.at(-1) === right.at(-1)) for (const words of [left, right]) words.pop();
  const [one, other] = [left.join(""), right.join("")];
  const allowed = Math.floor((Math.max(one.length, other.length) + 1) / 4);
  const distance = Math.abs(one.length - other.length) > allowed ? Infinity : editDistance(one, other);
  return distance <= allowed ? distance : Infinity;
}

/** How many letters must be added, dropped, replaced, or swapped with the next, to turn `a` into `b`. */
export function editDistance(a: string, b: string): number {
  let twoAbove: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const replaced = (above[j] ?? 0) + (a[i] === b[j] ? 0 : 1);
      const swapped = a[i] === b[j - 1] && a[i - 1] === b[j] ? (twoAbove[j - 1] ?? 0) + 1 : Infinity;
      row.push(Math.min((row[j] ?? 0) + 1, (above[j + 1] ?? 0) + 1, replaced, swapped));
    }
    [twoAbove, above] = [above, row];
  }
  return above[b.length] ?? 0;
}

/** `text` cut to `length` units for a model, which is told that it was cut. */
export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  const kept = head(text, length);
  return `${kept}\n[clipped: ${text.length - kept.length} more characters are not shown]`;
}

/** Strips the fence if `text` is a single Markdown code block, which is how models often write JSON. */
export function unfence(text: string): string {
  const trimmed = text.trim();
  const opening = /^```\w*/.exec(trimmed)?.[0];
  return opening && trimmed.endsWith("```") ? trimmed.slice(opening.length, -3) : text;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Quotes words for a POSIX shell. */
export function shellWords(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}
