// A conversation as Chat Completions messages, which is how adapters give theirs to a policy.

import { isTextType } from "../audit/forms/common-parts.ts";
import { toJson, tryParse } from "../base/json.ts";
import { resultText } from "../log/messages.ts";

type ContentPart = { type: "text"; text: string } | { type: "attachment" };
type ChatCall = { id: string; type: "function"; function: { name: string; arguments: string } };
type ChatReply = { role: "assistant"; content: string; tool_calls: ChatCall[] };
export type ChatResult = { role: "tool"; tool_call_id: string; content: string; is_error: boolean };

export type ChatMessage = { role: "system" | "user"; content: ContentPart[] } | ChatReply | ChatResult;

/** One call of the model's. `args` is an object or its JSON text. */
export type ToolCall = { id: string; tool: string; args: unknown };

/** The frameworks agree that content is text or a list of parts, in which text is `text`. */
type Content = string | readonly { type: string; text?: unknown }[];

function partsOf(content: Content): ContentPart[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  return content.map(({ type, text }) =>
    isTextType(type) && typeof text === "string" ? { type: "text", text } : { type: "attachment" },
  );
}

export function textIn(content: Content): string {
  return partsOf(content)
    .flatMap((part) => (part.type === "text" ? part.text : []))
    .join("\n");
}

export function promptMessage(role: "system" | "user", content: Content): ChatMessage {
  return { role, content: partsOf(content) };
}

export function replyMessage(content: Content, calls: readonly ToolCall[]): ChatReply {
  const tool_calls = calls.map(({ id, tool, args }): ChatCall => {
    return { id, type: "function", function: { name: tool, arguments: asText(args) } };
  });
  return { role: "assistant", content: textIn(content), tool_calls };
}

export function resultMessage(id: string, value: unknown, isError = false): ChatResult {
  return { role: "tool", tool_call_id: id, content: asText(value), is_error: isError };
}

/**
 * Drops each result whose call is gone, which a policy could take for the sign of a call that it missed. Marks the
 * result of a call with broken arguments as a failure, since a framework may word that in any way.
 */
export function withResultsPaired(messages: readonly ChatMessage[]): ChatMessage[] {
  const waiting: ChatCall[] = [];
  return messages.flatMap((message): ChatMessage[] => {
    if (message.role === "assistant") waiting.unshift(...message.tool_calls);
    if (message.role !== "tool") return [message];
    const index = waiting.findIndex(({ id }) => id === message.tool_call_id || !id || !message.tool_call_id);
    const [call] = index < 0 ? [] : waiting.splice(index, 1);
    if (!call) return [];
    const isBroken = tryParse(call.function.arguments.trim() || "{}") === undefined;
    return [isBroken ? { ...message, is_error: true } : message];
  });
}

function asText(value: unknown): string {
  return resultText(toJson(value ?? null));
}
