// Finds the messages of a request, under whatever wraps them.
import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import type { Turn } from "../conversation.ts";
import { isTurn } from "../forms/index.ts";
import { isWrittenOut } from "./leftovers.ts";
import { isReplyKey } from "./reply.ts";
import { startOf } from "./time.ts";
import { decoded, type Found, itemsOf, pathTo } from "./values.ts";

/** An object on the way to the messages, and the key that led on. */
export type Wrapper = { object: JsonObject; path: string; key: string };
/** The outermost wrapper comes first. */
export type Request = { turns: Turn[]; wrappers: Wrapper[]; isText?: true };

const KEYS = [
  "messages",
  "input",
  "contents",
  "conversations",
  "conversation",
  "request",
  "inputs",
  "prompt",
  "prompts",
];
/** Under these, plain text is what a user wrote. */
const TAKES_TEXT = ["input", "inputs", "contents", "prompt", "prompts"];
/** Some tracers write all of a request's messages as one text, of which the user wrote only a part. */
const DIALOGUE = /^(system|developer|human|user): .*\n(ai|assistant|tool): /is;
const MAX_WRAPPERS = 5;

/** Whether a value is one message, and not a record that has a `role` or a `call_id` beside its request. */
export function isMessage(value: Json): boolean {
  if (!isTurn(value)) return false;
  return !isObject(value) || !hasRequestKey(value) || /^(custom_tool|function)_call$/.test(String(value.type));
}

export function hasRequestKey(object: JsonObject): boolean {
  return KEYS.some((key) => key in object);
}

export function findRequest(found: Found, depth = 0, takesText = false): Request | undefined {
  const { path } = found;
  const value = decoded(found.value);
  if (isObject(value) && !(takesText && isMessage(value))) {
    const request = depth < MAX_WRAPPERS ? unwrap(value, path, depth) : undefined;
    // A user may write JSON too.
    const isText =
      takesText && typeof found.value === "string" && Object.values(value).every((each) => typeof each !== "object");
    return request ?? (isText ? asText([found]) : undefined);
  }
  const items = Array.isArray(value) ? itemsOf(value, path) : [{ value, path }];
  // LangChain asks for a batch of replies, which nearly always has one.
  if (items.length === 1 && Array.isArray(items[0]?.value) && !isTurn(items[0].value))
    return findRequest(items[0], depth, takesText);
  if (
    takesText &&
    items.every(({ value }) => typeof value === "string" && !isWrittenOut(value) && !DIALOGUE.test(value))
  )
    return asText(items);
  const turns = items.map(asTurn);
  return items.length === 0 || turns.some(({ value }) => isMessage(value)) ? { turns, wrappers: [] } : undefined;
}

function asText(items: readonly Found[]): Request {
  const turns = items.map(({ value, path }) => ({ value: { role: "user", content: value }, path }));
  return { turns, wrappers: [], isText: true };
}

function unwrap(object: JsonObject, path: string, depth: number): Request | undefined {
  const known = KEYS.filter((key) => key in object);
  const others = Object.keys(object).filter((key) => !KEYS.includes(key) && !isReplyKey(key) && key !== "context");
  let empty: Request | undefined;
  for (const key of [...known, ...others]) {
    const request = findRequest(
      { value: object[key] ?? null, path: pathTo(path, key) },
      depth + 1,
      TAKES_TEXT.includes(key),
    );
    if (!request) continue;
    request.wrappers.unshift({ object, path, key });
    if (request.turns.length > 0) return request;
    if (known.includes(key)) empty ??= request;
  }
  return empty;
}

function isChatCall(item: Json): boolean {
  return isObject(item) && item.type === "function" && isObject(item.function) && "arguments" in item.function;
}

function asTurn({ value, path }: Found): Turn {
  // Koog logs a reply's calls as the content of a tool's message.
  const calls = isObject(value) && value.role === "tool" && !value.tool_call_id ? decoded(value.content) : null;
  if (Array.isArray(calls) && calls.length > 0 && calls.every(isChatCall))
    return { value: { role: "assistant", tool_calls: calls }, path };

  if (!isObject(value) || value.message === undefined || !isTurn(value.message)) return { value, path };
  return { value: value.message, path: pathTo(path, "message"), at: startOf(value) };
}
