// Reads a log file that is either JSON Lines, which is streamed, or a single JSON value.
import { messageOf } from "../base/errors.ts";
import { type Json, parseExact } from "../base/json.ts";

/** Lines count from 1. */
type LogRecord = { line: number } & ({ value: Json } | { problem: string });

type Line = { line: number; bytes: number } & ({ text: string } | { problem: string });

/** For one line, and for a file that is one JSON value. */
const MAX_BYTES = 64 * 2 ** 20;
const TOO_LONG = `This JSON value is over ${MAX_BYTES / 2 ** 20} MiB. Write the log as JSON Lines, a conversation a line.`;

/**
 * Buffers lines until one is valid JSON by itself, which shows that the file is JSON Lines. That test is skipped
 * if the file starts with `[`, since the last item of an array may also be valid by itself.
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
    if (bytes <= MAX_BYTES && (opensList || !isJsonLine(line))) continue;
    if (held.length > 1 && !held.some(isJsonLine)) return yield { line: 1, problem: TOO_LONG };
    yield* held.map(parseLine);
    held = undefined;
  }
  if (held && held.length > 0) yield* parseWhole(held);
}

function startsWith(line: Line | undefined, opening: RegExp): boolean {
  return line !== undefined && "text" in line && opening.test(line.text);
}

function isJsonLine(line: Line): boolean {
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
  if (lines.length === 1 || lines.some(isJsonLine)) return lines.map(parseLine);
  const unreadable = lines.find((line) => "problem" in line);
  if (unreadable) return [parseLine(unreadable)];
  const error = syntaxErrorOf(text);
  const offset = Number(/at position (\d+)/.exec(error)?.[1] ?? 0);
  const { line = 1 } = lines[text.slice(0, offset).split("\n").length - 1] ?? {};
  return [{ line, problem: `This file is neither JSON Lines nor JSON: ${error}` }];
}

/** The message of `JSON.parse`, which has either the error's position or the text around it. */
function syntaxErrorOf(text: string): string {
  try {
    JSON.parse(text);
    return "";
  } catch (error) {
    return messageOf(error);
  }
}

const NEWLINE = 10;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Skips blank lines. Unlike `readline`, it never buffers more than `MAX_BYTES` of a line. */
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
