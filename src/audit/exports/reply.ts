// Finds the messages of a reply: in a message, a list, text, or a provider's whole response.
import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import type { Turn } from "../conversation.ts";
import { isTurn } from "../forms/index.ts";
import { callsIn, isWrittenOut } from "./leftovers.ts";
import { decoded, type Found, fieldsOf, isBlank, itemsOf, pathTo } from "./values.ts";

export type Reply = {
  turns: Turn[];
  /** The objects around the messages, such as a provider's response. */
  wrappers: JsonObject[];
  /** The fields of those that were not read. */
  rest: Found[];
  unread: string[];
};

/** The keys that have a reply beside its request. */
export const REPLY_KEYS = [
  ...["output", "outputs", "response", "reply", "completion", "choices", "candidates"],
  ...["raw_response", "response_body", "responseBody"],
];
/** The keys that lead on to the messages, inside a reply. */
const INNER_KEYS = [
  ...["choices", "candidates", "generations", "output", "outputBodyJson", "message", "messages"],
  ...["body", "response", "result", "data", "completion", "output_text", "text"],
];
/** Lists of other replies to the same request. The first is read. */
const ALTERNATIVES = ["choices", "candidates"];
const MESSAGE_KEYS = ["content", "parts", "tool_calls", "toolCalls", "function_call"];

export function isReplyKey(key: string): boolean {
  return REPLY_KEYS.includes(key);
}

export function findReply(found: Found | undefined): Reply {
  const reply: Reply = { turns: [], wrappers: [], rest: [], unread: [] };
  if (found) add(reply, found);
  return reply;
}

function add(reply: Reply, found: Found): void {
  const { path } = found;
  const value = decoded(found.value);
  const inner: Reply = { turns: [], wrappers: [], rest: [], unread: [] };
  if (isBlank(value)) return;
  if (Array.isArray(value)) addList(inner, value, path);
  else if (isObject(value)) addObject(inner, value, path);
  else inner.unread.push(`${path}: is no reply in a known form.`);
  // Text that is not a reply written as JSON is what the model said, even if it said it in JSON.
  const isText = typeof found.value === "string" && !isWrittenOut(found.value) && !isEnvelope(value);
  if (isText && callsIn([found]).length === 0) {
    reply.turns.push({ value: assistant({ content: typeof value === "string" ? value : found.value }), path });
    return;
  }
  reply.turns = reply.turns.concat(inner.turns);
  reply.wrappers.push(...inner.wrappers);
  reply.rest = reply.rest.concat(inner.rest);
  reply.unread = reply.unread.concat(inner.unread);
}

/** Whether JSON is a provider's or a framework's, and not a model's own. */
function isEnvelope(value: Json): boolean {
  if (Array.isArray(value)) return value.some((item) => isEnvelope(item) || (isObject(item) && item.type === "text"));
  if (!isObject(value)) return false;
  return (
    isTurn(value) ||
    ["choices", "candidates", "generations", "messages", "output", "content"].some((key) => key in value)
  );
}

function addList(reply: Reply, list: readonly Json[], path: string): void {
  if (list.every(isContentPart)) {
    // The AI SDK's telemetry leaves out the type of a call.
    const content = list.map((part) => ("toolName" in part ? { type: "tool-call", ...part } : part));
    const isChatCalls = list.every((part) => isObject(part.function));
    reply.turns.push({ value: assistant(isChatCalls ? { tool_calls: content } : { content }), path });
    return;
  }
  for (const item of itemsOf(list, path)) {
    // Items of the Responses API, such as reasoning, may have no role.
    if (isObject(item.value) && "type" in item.value && !("message" in item.value)) reply.turns.push(item);
    else add(reply, item);
  }
}

function isContentPart(item: Json): item is JsonObject {
  if (!isObject(item) || "role" in item) return false;
  return "toolName" in item || /^(text|thinking|redacted_thinking|tool_use|function)$/.test(String(item.type));
}

function addObject(reply: Reply, object: JsonObject, path: string): void {
  const isMessageInside = isObject(object.content) && "parts" in object.content;
  const key = isMessageInside ? "content" : INNER_KEYS.find((key) => !isBlank(object[key]));
  const isMessage = !isMessageInside && !isObject(object.message) && MESSAGE_KEYS.some((key) => key in object);
  if (isMessage || (isTurn(object) && !isMessageInside)) {
    reply.turns.push({ value: isTurn(object) ? object : assistant(object), path });
    return;
  }
  reply.wrappers.push(object);
  if (key === undefined || (key === "text" && typeof object.text !== "string") || hasFailed(object)) {
    reply.rest.push(...fieldsOf(object, path));
    if (!hasFailed(object)) reply.unread.push(`${path}: is no reply in a known form.`);
    return;
  }
  reply.rest.push(...fieldsOf(object, path, [key]));
  const inner = { value: object[key] ?? null, path: pathTo(path, key) };
  const [first = inner, ...others] =
    ALTERNATIVES.includes(key) && Array.isArray(inner.value) ? itemsOf(inner.value, inner.path) : [];
  add(reply, first);
  reply.rest = reply.rest.concat(others);
}

/** A response to a request that failed has no reply to read. */
function hasFailed(object: JsonObject): boolean {
  return !isBlank(object.error) && object.error !== false && isBlank(object.output) && isBlank(object.choices);
}

function assistant(fields: JsonObject): JsonObject {
  return { role: "parts" in fields ? "model" : "assistant", ...fields };
}
