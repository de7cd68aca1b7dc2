// The JSON values in a log file: one a line, streamed, or the one that the whole file holds.
import { messageOf } from "../base/errors.ts";
import { type Json, parseExact } from "../base/json.ts";

/** Lines count from 1. */
export type LogRecord = { line: number } & ({ value: Json } | { problem: string });

type Line = { line: number; bytes: number } & ({ text: string } | { problem: string });

/** For one line, and for a file that is one JSON value. */
const MAX_BYTES = 64 * 2 ** 20;
const TOO_LONG = `This JSON value is over ${MAX_BYTES / 2 ** 20} MiB. Write the log as JSON Lines, a conversation a line.`;

/**
 * Lines are held back only until one of them is a JSON value by itself. In a file that opens a list, that
 * proves nothing, since the list's last item may be such a line.
 */
export async function* readRecords(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<LogRecord> {
  let held: Line[] | undefined = [];
  let bytes = 0;
  for await (const line of splitLines(chunks)) {
    if (!held) {
      yield parseLine(line);
      continue;
    }
    held.push(line);
    bytes += line.bytes;
    const opensList = held.length > 1 && startsWith(held[0], /^\s*\[/);
    if (bytes <= MAX_BYTES && (opensList || !standsAlone(line))) continue;
    if (held.length > 1 && !held.some(standsAlone)) return yield { line: 1, problem: TOO_LONG };
    yield* held.map(parseLine);
    held = undefined;
  }
  if (held && held.length > 0) yield* parseWhole(held);
}

function startsWith(line: Line | undefined, opening: RegExp): boolean {
  return line !== undefined && "text" in line && opening.test(line.text);
}

function standsAlone(line: Line): boolean {
  return startsWith(line, /^[[{]/) && "value" in parseLine(line);
}

function parseLine(source: Line): LogRecord {
  const { line } = source;
  if ("problem" in source) return { line, problem: source.problem };
  const value = parseExact(source.text);
  return value === undefined ? { line, problem: "This line is not valid JSON." } : { line, value };
}

function parseWhole(lines: readonly Line[]): LogRecord[] {
  const text = lines.map((line) => ("text" in line ? line.text : "\0")).join("\n");
  const value = parseExact(text);
  if (value !== undefined) return [{ line: lines[0]?.line ?? 1, value }];
  if (lines.length === 1 || lines.some(standsAlone)) return lines.map(parseLine);
  const unreadable = lines.find((line) => "problem" in line);
  if (unreadable) return [parseLine(unreadable)];
  const slip = describeSlip(text);
  const offset = Number(/at position (\d+)/.exec(slip)?.[1] ?? 0);
  const { line = 1 } = lines[text.slice(0, offset).split("\n").length - 1] ?? {};
  return [{ line, problem: `This file is neither JSON Lines nor JSON: ${slip}` }];
}

/** `JSON.parse` gives either the position or the text around it. */
function describeSlip(text: string): string {
  try {
    JSON.parse(text);
    return "";
  } catch (error) {
    return messageOf(error);
  }
}

const NEWLINE = 10;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Leaves out blank lines. Unlike `readline`, it keeps no more of a line than the limit. */
async function* splitLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Line> {
  let pieces: Uint8Array[] = [];
  let bytes = 0;
  let line = 1;
  const add = (piece: Uint8Array): void => {
    bytes += piece.length;
    if (bytes <= MAX_BYTES) pieces.push(piece);
  };
  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      add(chunk.subarray(start, end));
      yield* decode(pieces, bytes, line++);
      [pieces, bytes, start] = [[], 0, end + 1];
    }
    add(chunk.subarray(start));
  }
  yield* decode(pieces, bytes, line);
}

function decode(pieces: readonly Uint8Array[], bytes: number, line: number): Line[] {
  if (bytes > MAX_BYTES) return [{ line, bytes, problem: TOO_LONG }];
  try {
    const text = utf8.decode(Buffer.concat(pieces));
    return text.trim() === "" ? [] : [{ line, bytes, text }];
  } catch {
    return [{ line, bytes, problem: "This is not UTF-8. Save the log as UTF-8." }];
  }
}
