// Calls and results that are written into text, as Hermes, Qwen and Glaive have them.
import { deeperThan, isObject, type Json, MAX_NESTING, parseExact, tryParse } from "../../base/json.ts";
import { resultText } from "../../log/messages.ts";
import type { WrittenCall } from "../../models/server/transcript.ts";
import { parseRepr } from "../../tools/python-repr.ts";

export const RESULT_TAG = "<tool_response>";
const RESULT_END = "</tool_response>";
export const BETWEEN_RESULTS = /<\/tool_response>\s*<tool_response>/;

/** A call that the model only thought about is no call. */
const THINKING = /^\s*<think>.*?(?<!`)<\/think>\s*/s;
/** A tag in backticks is being explained. */
const CALL_START = /(?<!`)(?=<(?:tool_call|functioncall)>)/;
/** Glaive has no closing tag, and a stop sequence takes it from the others. */
const CALL = /^<(tool_call|functioncall)>(.*?)(?:<\/\1>|<\|endoftext\|>|$)/s;
/** Glaive puts the JSON of the arguments in single quotes, and escapes nothing. */
const QUOTED_ARGUMENTS = /^(\{\s*"name":\s*"[^"]*",\s*"arguments":\s*)'(.*)'\s*\}$/s;
const CALL_KEYS = ["name", "arguments", "parameters", "args", "id", "type"];

/** Takes the calls that can be read out of a model's text. */
export function splitCalls(text: string): { prose: string; calls: WrittenCall[] } {
  const calls: WrittenCall[] = [];
  if (!text.includes("<")) return { prose: text, calls };
  const pieces = withoutThinking(text)
    .split(CALL_START)
    .map((piece) => {
      const [markup, , body = ""] = CALL.exec(piece) ?? [];
      const found = markup && readWrittenCalls(body);
      if (!found) return piece;
      for (const call of found) calls.push(call);
      return piece.slice(markup.length);
    });
  return { prose: calls.length > 0 ? pieces.join("").trim() : pieces.join(""), calls };
}

export function withoutThinking(text: string): string {
  return text.replace(THINKING, "");
}

/** Reads `{"name": ..., "arguments": ...}`, or a list of those. */
export function readWrittenCalls(text: string): WrittenCall[] | undefined {
  const calls = [parseLoosely(text)].flat().map((call) => {
    if (!isObject(call) || typeof call.name !== "string") return undefined;
    const args = call.arguments ?? call.parameters ?? call.args;
    // Any other field may be where the arguments are.
    const isWhole = args !== undefined || Object.keys(call).every((key) => CALL_KEYS.includes(key));
    return isWhole ? { name: call.name, args } : undefined;
  });
  return calls.length > 0 && calls.every((call) => call !== undefined) ? calls : undefined;
}

/** Hermes's data has Python's notation, and in places a backslash and an `n` for the line breaks around it. */
export function parseLoosely(written: string): Json | undefined {
  const text = written.trim().replace(/^\\n|\\n$/g, "");
  const [, start, args] = QUOTED_ARGUMENTS.exec(text) ?? [];
  if (!/^[[{]/.test(text)) return undefined;
  const value = parseExact(text) ?? (start && parseExact(`${start}${args}}`)) ?? parseRepr(text);
  return value !== undefined && deeperThan(value, MAX_NESTING) ? undefined : value;
}

/** Some servers quote the JSON text of the arguments once more. */
export function unquoteArguments(args: unknown): unknown {
  const inner = typeof args === "string" && args.trimStart().startsWith('"') ? tryParse(args) : undefined;
  return typeof inner === "string" && inner.startsWith("{") ? unquoteArguments(inner) : args;
}

/**
 * The results that a text starts with, and what follows them. They reach to the last closing tag, so that a tool which
 * returns one cannot make the rest of its text pass for the user's.
 */
export function splitResults(text: string): { results: string[]; rest: string } {
  if (!text.trimStart().startsWith(RESULT_TAG)) return { results: [], rest: text };
  const [start, close] = [text.indexOf(RESULT_TAG) + RESULT_TAG.length, text.lastIndexOf(RESULT_END)];
  const end = close < 0 ? text.length : close;
  const results = text.slice(start, end).split(BETWEEN_RESULTS);
  return { results: results.map((result) => result.trim()), rest: text.slice(end + RESULT_END.length).trim() };
}

/** Hermes wraps a result as `{"name": TOOL, "content": RESULT}`. */
export function unwrapResult(text: string, isAwaited: (name: string) => boolean): { name?: string; text: string } {
  const value = parseLoosely(text);
  if (!isObject(value)) return { text };
  const { name, content, tool_call_id: _id, ...rest } = value;
  const isWrapped = typeof name === "string" && content !== undefined && Object.keys(rest).length === 0;
  return isWrapped && isAwaited(name) ? { name, text: resultText(content) } : { text };
}
