// The conversations in a log file, in whichever dialect each was written.
import { BylawError } from "../base/errors.ts";
import { deeperThan, isObject, type Json, type JsonObject } from "../base/json.ts";
import type { Message } from "../log/messages.ts";
import { anthropicServer } from "../models/server/anthropic/index.ts";
import { chatServer } from "../models/server/chat/index.ts";
import type { ServerCodec } from "../models/server/codec.ts";
import { responsesServer } from "../models/server/responses/index.ts";
import { readRecords } from "./records.ts";

export type Conversation = { id: string | number; messages: readonly Message[]; context?: Json };

/** `place` is `file:line`, with an index for an item of a list. */
type Unreadable = { place: string; problem: string };

const MAX_NESTING = 200;
const ROLES: readonly unknown[] = ["system", "developer", "user", "assistant", "tool", "function"];
const NO_CONVERSATION = 'This is no conversation. Give an object with "messages" or "input", or a list of messages.';
const FOREIGN_CALLS =
  "This has calls in another form. Convert it to Chat Completions, Responses or Anthropic Messages.";

/** A conversation with no `id` gets its `file:line` as its id. */
export async function* readConversations(
  file: string,
  chunks: AsyncIterable<Uint8Array>,
): AsyncGenerator<Conversation | Unreadable> {
  for await (const record of readRecords(chunks)) {
    const place = `${file}:${record.line}`;
    if ("problem" in record) yield { place, problem: record.problem };
    else if (!Array.isArray(record.value) || record.value.some(isTurn)) yield readConversation(record.value, place);
    else for (const [i, each] of record.value.entries()) yield readConversation(each, `${place}[${i}]`);
  }
}

function isTurn(item: Json): boolean {
  return isObject(item) && ("role" in item || "call_id" in item);
}

function readConversation(log: Json, place: string): Conversation | Unreadable {
  if (deeperThan(log, MAX_NESTING)) return { place, problem: `This nests more than ${MAX_NESTING} levels deep.` };
  const body = Array.isArray(log) ? { messages: log } : isObject(log) ? log : {};
  const turns = turnsOf(body);
  if (!turns?.some(isTurn)) return { place, problem: NO_CONVERSATION };
  // Codecs skip unknown roles, so a log in an unsupported format would seem to have no breaches.
  const badRole = turns.findIndex((turn) => isObject(turn) && "role" in turn && !ROLES.includes(turn.role));
  if (badRole >= 0) return { place, problem: `messages[${badRole}].role: must be one of ${ROLES.join(", ")}.` };
  try {
    const { messages } = codecFor(turns).read(turns);
    if (messages.length === 0) return { place, problem: "This conversation has no message from a user or a model." };
    const read = messages.flatMap((message) => (message.role === "assistant" ? message.parts : []));
    if (read.filter(({ type }) => type === "call").length < countCalls(turns)) return { place, problem: FOREIGN_CALLS };
    const { id, context } = body;
    return { id: typeof id === "string" || typeof id === "number" ? id : place, messages, context };
  } catch (error) {
    if (!(error instanceof BylawError)) throw error;
    return { place, problem: error.message };
  }
}

const CALL_TYPE = /^(tool_use|tool_call|function_call|custom_tool_call|dynamic-tool|tool-(?!result$|approval-).+)$/;

/** Counts calls in any known format (AI SDK, Bedrock, Gemini and others), to detect those that a codec skipped. */
function countCalls(turns: readonly Json[]): number {
  const listIn = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
  const isCall = (part: unknown) =>
    isObject(part) && (CALL_TYPE.test(String(part.type)) || Boolean(part.toolUse ?? part.functionCall));
  const counts = turns.map((turn) => {
    if (!isObject(turn) || turn.role !== "assistant") return Number(isCall(turn));
    // Some libraries keep a message's calls in two forms at once.
    const inParts = [turn.content, turn.parts].map((parts) => listIn(parts).filter(isCall));
    return Math.max(
      ...[...inParts, turn.tool_calls, turn.toolCalls, turn.toolInvocations].map((all) => listIn(all).length),
    );
  });
  return counts.reduce((sum, count) => sum + count, 0);
}

/** A Responses log may have the last reply beside the request, as `output`. */
function turnsOf({ messages, input, output }: JsonObject): Json[] | undefined {
  if (Array.isArray(messages)) return messages;
  const turns = typeof input === "string" ? [{ role: "user", content: input }] : input;
  return Array.isArray(turns) ? [...turns, ...(Array.isArray(output) ? output : [])] : undefined;
}

/** Plain text turns read the same in every dialect, so it is enough to look for what only one of them has. */
function codecFor(turns: readonly Json[]): ServerCodec {
  const messages = turns.filter((turn) => isObject(turn));
  if (messages.some(({ role, tool_calls }) => role === "tool" || role === "function" || tool_calls)) return chatServer;
  const parts = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const types = new Set([...messages, ...parts].map((each) => isObject(each) && each.type));
  const hasAny = (...names: string[]) => names.some((name) => types.has(name));
  if (hasAny("tool_use", "tool_result")) return anthropicServer;
  if (hasAny("function_call", "function_call_output", "input_text", "output_text")) return responsesServer;
  return hasAny("document") ? anthropicServer : chatServer;
}
