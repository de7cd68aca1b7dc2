// Reads one conversation, in whichever dialect it was written. `audit` and a policy's checks share this.
import { BylawError } from "../base/errors.ts";
import { deeperThan, isObject, type Json } from "../base/json.ts";
import type { Policy } from "../check/policy.ts";
import type { Message } from "../log/messages.ts";
import { anthropicServer } from "../models/server/anthropic/index.ts";
import { chatServer } from "../models/server/chat/index.ts";
import type { ServerCodec } from "../models/server/codec.ts";
import { responsesServer } from "../models/server/responses/index.ts";

const MAX_NESTING = 200;
const ROLES: readonly unknown[] = ["system", "developer", "user", "assistant", "tool", "function"];
const CONVERT = "Convert it to Chat Completions, Responses or Anthropic Messages.";
export const NO_CONVERSATION =
  'This is no conversation. Give an object with "messages" or "input", or a list of messages.';

/** `log` is a list of messages, or a request's body. `policy` decides the names of tools in a namespace. */
export function readMessages(log: Json, policy: Policy): { messages: readonly Message[] } | { problem: string } {
  if (deeperThan(log, MAX_NESTING)) return { problem: `This nests more than ${MAX_NESTING} levels deep.` };
  const turns = turnsOf(log);
  if (!turns || (turns.length > 0 && !turns.some(isTurn))) return { problem: NO_CONVERSATION };
  // Codecs skip what they do not know, so a log in an unsupported format would seem to have no breaches.
  const badRole = turns.findIndex((turn) => isObject(turn) && "role" in turn && !ROLES.includes(turn.role));
  if (badRole >= 0) return { problem: `messages[${badRole}].role: must be one of ${ROLES.join(", ")}.` };
  try {
    const { messages } = codecFor(turns).read(turns, (name) => policy.names.has(name));
    const parts = messages.flatMap((message) => (message.role === "assistant" ? message.parts : []));
    if (parts.filter(({ type }) => type === "call").length < countCalls(turns)) {
      return { problem: `This has calls in another form. ${CONVERT}` };
    }
    const foreign = turns.findIndex(isForeign);
    return foreign < 0 ? { messages } : { problem: `messages[${foreign}]: is in another form. ${CONVERT}` };
  } catch (error) {
    if (!(error instanceof BylawError)) throw error;
    return { problem: error.message };
  }
}

export function isTurn(item: Json): boolean {
  return isObject(item) && ("role" in item || "call_id" in item);
}

/** A message of Gemini or `useChat`, one of LangChain, or an item of the OpenAI Agents SDK. */
function isForeign(turn: Json): boolean {
  if (!isObject(turn)) return false;
  if ("role" in turn) return "parts" in turn && !("content" in turn);
  return "lc" in turn || "callId" in turn || ["human", "ai", "tool"].includes(String(turn.type));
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
export function turnsOf(log: Json): Json[] | undefined {
  if (!isObject(log)) return Array.isArray(log) ? log : undefined;
  const { messages, input, output } = log;
  if (Array.isArray(messages)) return messages;
  const turns = typeof input === "string" ? [{ role: "user", content: input }] : input;
  return Array.isArray(turns) ? [...turns, ...(Array.isArray(output) ? output : [])] : undefined;
}

const RESPONSES_CALL = /^(function|custom_tool|shell|local_shell|apply_patch|tool_search)_call(_output)?$/;

/** Plain text turns read the same in every dialect, so it is enough to look for what only one of them has. */
function codecFor(turns: readonly Json[]): ServerCodec {
  const messages = turns.filter((turn) => isObject(turn));
  if (messages.some(({ role, tool_calls }) => role === "tool" || role === "function" || tool_calls)) return chatServer;
  const parts = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const types = new Set([...messages, ...parts].map((each) => isObject(each) && each.type));
  const hasAny = (...names: string[]) => names.some((name) => types.has(name));
  if (hasAny("tool_use", "tool_result")) return anthropicServer;
  if (hasAny("input_text", "output_text") || [...types].some((type) => RESPONSES_CALL.test(String(type))))
    return responsesServer;
  return hasAny("document") ? anthropicServer : chatServer;
}
