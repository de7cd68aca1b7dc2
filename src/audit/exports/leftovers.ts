// The safety net: finds calls and messages in the parts of a record that no reader took.
import { equal, isObject, type Json, type JsonObject } from "../../base/json.ts";
import { abbreviate } from "../../base/text.ts";
import { type CallPart, callsOf, type Message, textOf } from "../../log/messages.ts";
import type { Reading, Turn } from "../conversation.ts";
import { isTurn } from "../forms/index.ts";
import { decoded, type Found, fieldsOf, firstOf, isBlank, itemsOf, objectIn, textIn } from "./values.ts";

/** Something that looks like a call. */
export type SeenCall = { path: string; name: string; id?: string; args?: Json };

/** Fields that describe what a model may do, or are the rules' own, and so hold nothing that happened. */
const DESCRIBES = /(^|\.)(context|tools|functions|tool_?(choice|config|definitions)|response_format|system)$/i;
const HOLDS_CALLS = /(^|\.)(tool_?calls|function_?call|tool_?use)$/i;
/** A model's settings look like a call: `{ name, parameters }`. */
const NAMES_MODEL = /(model|llm)\w*$/i;
const REPLY_NAME =
  /^(?!.*(expected|reference|gold|target|ideal)).*(response|reply|answer|completion|output|assistant|generat(ed|ion))(_?(text|message))?$/i;
/** Messages or calls in text that is not JSON: cut short, printed by Python, or streamed. */
const WRITTEN_OUT = [
  /\brole\\*["']?[=:] ?\\*["'<][\w.: ']{0,30}(user|assistant|model)\b/i,
  /\b(tool_calls|function_call)(=|\\*["']: ?)[[{A-Z]|["']tool_use\\*["']/,
  /^(data: \{|event: \w)/,
  /^\s*[[{].{0,500}"(object": ?"chat\.completion|type": ?"(human|ai|function_call|tool[-_]call)"|(candidates|generations)": ?\[)/s,
  /^\[?\w+\(.*\btype='function_call'/s,
];

export function isWrittenOut(text: string): boolean {
  return WRITTEN_OUT.some((pattern) => pattern.test(text));
}

/** Visits each object under `found`, also inside JSON text. It goes no deeper where `visit` gives true. */
function search(found: Found, visit: (found: Found) => boolean): void {
  const { path } = found;
  const value = decoded(found.value);
  if (
    !(typeof value === "object" || typeof value === "string") ||
    isBlank(value) ||
    DESCRIBES.test(path) ||
    visit({ value, path })
  )
    return;
  const children = Array.isArray(value) ? itemsOf(value, path) : isObject(value) ? fieldsOf(value, path) : [];
  for (const child of children) search(child, visit);
}

export function callsIn(parts: readonly Found[]): SeenCall[] {
  const calls: SeenCall[] = [];
  const visit = ({ value, path }: Found): boolean => {
    const call = isObject(value) && asCall(value, path);
    if (call) calls.push({ path, ...call });
    return Boolean(call);
  };
  for (const part of parts) search(part, visit);
  return calls;
}

/** The last message under `part`, at any depth. */
export function lastMessageIn(part: Found): Found | undefined {
  let last: Found | undefined;
  search(part, (found) => {
    if (isTurn(found.value)) last = found;
    return last === found;
  });
  return last;
}

function asCall(object: JsonObject, path: string): Omit<SeenCall, "path"> | undefined {
  const call = isObject(object.function) ? object.function : object;
  const name = textIn(call, "name", "toolName", "tool_name", "tool", "function");
  if (name === undefined) return undefined;
  const saysCall =
    HOLDS_CALLS.test(path.replace(/\[\d+\]$/, "")) ||
    (hasArguments(call) && !NAMES_MODEL.test(path)) ||
    "toolName" in call ||
    (!("name" in call) && ("input" in call || "parameters" in call)) ||
    /^(tool|function)[-_](use|call)$/.test(String(call.type));
  const keys = ["arguments", "args", "tool_input", "tool_args", ...(saysCall ? ["input", "parameters"] : [])];
  const key = keys.find((each) => each in call);
  if (key === undefined && !saysCall) return undefined;
  const id = textIn(object, "call_id", "callId", "toolCallId", "toolUseId", "tool_call_id", "id");
  return { name, id, args: key === undefined ? undefined : objectIn(call[key]) };
}

/** A tool's definition has `parameters` too, but also a description, or a schema there. */
function hasArguments({ parameters, description }: JsonObject): boolean {
  if (description !== undefined || !isObject(parameters)) return false;
  return Object.keys(parameters).length > 0 && !("type" in parameters || "properties" in parameters);
}

/** The sentences for the calls that `known` lacks. */
export function missingCalls(seen: readonly SeenCall[], known: readonly CallPart[]): string[] {
  const isKnown = ({ name, id, args }: SeenCall): boolean =>
    known.some((call) => isNamed(call, name) && (!args || equal(args, call.args) || (id && id === call.providerId)));
  const missing = new Map(seen.filter((call) => !isKnown(call)).map((call) => [call.name, call.path]));
  return [...missing].map(
    ([name, path]) => `${path}: has a call of ${abbreviate(name, 60)} that no message has, so it was not checked.`,
  );
}

/** A model knows an MCP server's tool as `mcp__server__tool` or the like, and Codex's events leave out the server. */
function isNamed(call: CallPart, name: string): boolean {
  return call.name === name || call.name.endsWith(`__${name}`) || call.name.endsWith(`.${name}`);
}

/** A sentence for each of `parts` that holds calls or messages which `messages` lacks. A copy of those is no fault. */
export function findLeftovers(
  parts: readonly Found[],
  messages: readonly Message[],
  read: (turns: readonly Turn[]) => Reading,
): string[] {
  const candidates = parts.filter(({ value }) => typeof value === "string" || typeof value === "object");
  if (candidates.length === 0) return [];
  const isAnswered = messages.at(-1)?.role === "assistant";
  let known: Set<string> | undefined;
  const isNew = (message: Message): boolean => {
    known ??= new Set(["", ...messages.map(wordsOf)]);
    const words = wordsOf(message);
    return !known.has(words) && ![...known].some((each) => each.includes(words));
  };
  const holdsMessage = ({ value, path }: Found): boolean => {
    if (typeof value === "string") return /tool_call|tool_use/.test(value) && isWrittenOut(value) && !isAnswered;
    if (!isTurn(value) || !isObject(value) || !firstOf(value, "content", "parts", "value", "kwargs", "data"))
      return false;
    const reading = read([{ value, path }]);
    return reading.messages.some(isNew) || (value.role === "assistant" && reading.messages.length === 0);
  };
  return candidates.flatMap((part) => {
    if (
      part.value === "tool_calls" &&
      part.path.endsWith("[0].finish_reason") &&
      callsOf(messages.slice(-1)).length === 0
    )
      return [`${part.path}: says that the reply has calls, but none was logged.`];
    const seen = callsIn([part]);
    const missing = seen.length > 0 ? missingCalls(seen, callsOf(messages)) : [];
    if (missing.length > 0) return missing;
    let isLeft = !isAnswered && !isBlank(part.value) && REPLY_NAME.test(part.path);
    search(part, (found) => (isLeft ||= holdsMessage(found)));
    return isLeft ? [`${part.path}: seems to hold messages, but was not read. Put a reply under "output".`] : [];
  });
}

export function wordsOf(message: Message): string {
  if (message.role === "tool") return "";
  return (message.role === "user" ? message.text : textOf(message.parts)).trim();
}
