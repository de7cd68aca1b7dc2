// Output helpers that work on both terminals and pipes.
import { stripVTControlCharacters } from "node:util";
import stringWidth from "fast-string-width";
import { wrapAnsi } from "fast-wrap-ansi";

const STYLES = {
  bold: [1, 22],
  dim: [2, 22],
  red: [31, 39],
  green: [32, 39],
  yellow: [33, 39],
  cyan: [36, 39],
} as const;

type Style = keyof typeof STYLES;

/** Each style wraps text in its colour, where the stream shows colours. */
export type Output = Record<Style, (text: string) => string> & {
  readonly isTerminal: boolean;
  /** Infinite in a pipe, where nothing needs cutting to fit. */
  readonly columns: number;
  write(text: string): void;
  line(text?: string): void;
};

/** For a command's result. */
export const out = output(process.stdout);
/** For progress, questions and errors. */
export const err = output(process.stderr);

/** Writes a timestamped line to standard error. Pass untrusted text through `oneLine` first. */
export function log(text: string): void {
  err.line(`${err.dim(new Date().toISOString())} ${text}`);
}

function output(stream: NodeJS.WriteStream): Output {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const isTerminal = stream.isTTY === true && TERM !== "dumb";
  const coloured = !NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== "0" : isTerminal);
  const styles = Object.entries(STYLES).map(([name, [on, off]]) => [
    name,
    (text: string) => (coloured && text ? `\x1b[${on}m${text}\x1b[${off}m` : text),
  ]);
  return {
    ...(Object.fromEntries(styles) as Record<Style, (text: string) => string>),
    isTerminal,
    get columns() {
      return isTerminal ? stream.columns || 80 : Infinity;
    },
    write: (text) => void stream.write(text),
    line: (text = "") => void stream.write(`${text}\n`),
  };
}

/** Control characters except tab and line feed, and the marks that reorder text. */
const CONTROLS = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a model, a tool or a log, without escape sequences and control characters. */
export function clean(text: string): string {
  return stripVTControlCharacters(text).replace(CONTROLS, "");
}

/** As `clean`, on one line. */
export function oneLine(text: string): string {
  return clean(text).replace(/\s+/g, " ").trim();
}

/** `CONTROLS` and invisible characters, except the joiners and selectors that emoji and Persian need. */
const INVISIBLE = new RegExp(
  String.raw`${CONTROLS.source}|(?!\u200c|\u200d|\ufe0f)\p{Default_Ignorable_Code_Point}`,
  "gu",
);

/** JSON that is safe to print: the control and invisible characters that `JSON.stringify` keeps are escaped. */
export function json(value: unknown, indent?: number): string {
  return escaped(JSON.stringify(value, null, indent));
}

/** Text with its control and invisible characters written as escapes, for where a reader must know that they are there. */
export function escaped(text: string): string {
  return text.replace(INVISIBLE, (character) =>
    character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}

/** The columns that text takes. Colours take none, and Chinese characters and emoji two. */
export function width(text: string): number {
  return stringWidth(text);
}

/** Uncoloured text cut to at most `columns`, with an ellipsis where it was cut. */
export function fit(text: string, columns: number): string {
  if (width(text) <= columns) return text;
  let kept = "";
  let used = 1;
  for (const { segment } of new Intl.Segmenter().segment(text)) {
    used += width(segment);
    if (used > columns) break;
    kept += segment;
  }
  return `${kept}…`;
}

/** `label = value` in at most `columns`. A long label gives way first, and keeps at least a third of the line. */
export function fitPair(label: string, value: string, columns: number): string {
  const room = Math.max(columns - width(value) - " = ".length, Math.floor(columns / 3));
  return fit(`${fit(label, room)} = ${value}`, columns);
}

/** The lines of `text`, each broken to at most `columns`. */
export function wrap(text: string, columns: number): string[] {
  const lines = text.split("\n");
  return lines.flatMap((line) => (width(line) > columns ? wrapAnsi(line, columns, { hard: true }).split("\n") : line));
}

/** Lines whose cells align. `right` lists the columns of numbers. */
export function table(rows: readonly (readonly string[])[], right: readonly number[] = []): string[] {
  const widths: number[] = [];
  for (const row of rows) for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, width(cell));
  const pad = (cell: string, i: number): string => {
    const gap = " ".repeat((widths[i] ?? 0) - width(cell));
    return right.includes(i) ? gap + cell : cell + gap;
  };
  return rows.map((row) => row.map(pad).join("  ").trimEnd());
}
