// Reads the items that the OpenAI Agents SDK keeps a conversation in.
import type { AgentInputItem } from "@openai/agents";
import { isObject } from "../base/json.ts";
import { deniedResult } from "../policy/denials.ts";
import {
  type ChatMessage,
  promptMessage,
  replyMessage,
  resultMessage,
  type ToolCall,
  textIn,
  withResultsPaired,
} from "./chat.ts";

const REJECTED = "Tool execution was not approved.";

/** The SDK's items, such as `result.history`, in a form that a policy's `check` and `checkAnswer` read. */
export function toMessages(items: readonly AgentInputItem[]): ChatMessage[] {
  const messages: ChatMessage[] = [];
  const addCall = (call: ToolCall): void => {
    const [last, reply] = [messages.at(-1), replyMessage("", [call])];
    if (last?.role === "assistant") last.tool_calls.push(...reply.tool_calls);
    else messages.push(reply);
  };
  for (const item of items) {
    if ("role" in item) {
      messages.push(
        item.role === "assistant" ? replyMessage(item.content, []) : promptMessage(item.role, item.content),
      );
    } else if (item.type === "function_call") {
      addCall({ id: item.callId, tool: item.name, args: item.arguments });
    } else if (item.type === "function_call_result") {
      const { callId: id, output, status } = item;
      const text = typeof output === "string" ? output : (outputText(output) ?? "");
      messages.push(resultMessage(id, text === REJECTED ? deniedResult(id, text) : text, status !== "completed"));
    }
  }
  return withResultsPaired(messages);
}

const PART_TYPES: readonly unknown[] = ["text", "image", "file", "input_text", "input_image", "input_file"];

/** The text of an output that is made of parts, as an MCP tool's is. Nothing for any other value. */
export function outputText(output: unknown): string | undefined {
  const parts: unknown[] = [output].flat();
  const isPart = (part: unknown): part is { type: string } =>
    isObject(part) && PART_TYPES.includes(part.type) && String(part.type).replace("input_", "") in part;
  return parts.length > 0 && parts.every(isPart) ? textIn(parts) : undefined;
}
