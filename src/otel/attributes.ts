// Span attributes, named by the OpenTelemetry GenAI conventions, or under `bylaw.` where those have no name.
import type { Attributes } from "@opentelemetry/api";
import type { LimitChecked, Stop } from "../log/events.ts";
import type { Part } from "../log/messages.ts";
import type { Usage } from "../log/result.ts";

/** The providers whose name in the conventions differs from the prefix of their model ids. */
const PROVIDERS = new Map([
  ["openai-chat", "openai"],
  ["qianfan-v1", "qianfan"],
  ["gemini", "gcp.gemini"],
  ["google", "gcp.gen_ai"],
  ["vertex", "gcp.vertex_ai"],
  ["mistral", "mistral_ai"],
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
  ["xai", "x_ai"],
]);

export function splitModel(id: string): { provider: string; model: string } {
  // An AI SDK provider names its API after a dot, as in `openai.responses`.
  const [, provider = id, model = id] = /^([^:.]+)[^:]*:(.*)$/.exec(id) ?? [];
  return { provider: PROVIDERS.get(provider) ?? provider, model };
}

export function usageAttributes(usage: Usage | undefined): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage?.input,
    "gen_ai.usage.output_tokens": usage?.output,
    "gen_ai.usage.cache_read.input_tokens": usage?.cached,
    "bylaw.usage.cost": usage?.cost,
  };
}

export function finishReason(stop: Stop, parts: readonly Part[]): string {
  if (stop === "end") return parts.some((part) => part.type === "call") ? "tool_call" : "stop";
  return stop === "filtered" ? "content_filter" : stop;
}

export function inputMessages(text: string): Attributes {
  return { "gen_ai.input.messages": JSON.stringify([{ role: "user", parts: [{ type: "text", content: text }] }]) };
}

export function outputMessages(parts: readonly Part[], stop: Stop): Attributes {
  const message = { role: "assistant", parts: parts.map(messagePart), finish_reason: finishReason(stop, parts) };
  return { "gen_ai.output.messages": JSON.stringify([message]) };
}

function messagePart(part: Part): object {
  return part.type === "call"
    ? { type: "tool_call", id: part.id, name: part.name, arguments: part.args }
    : { type: part.type, content: part.text };
}

export function toolAttributes(tool: string): Attributes {
  return { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.type": "function" };
}

/** These count as content, since they come from arguments and `context`. */
export function limitAttributes({ per, used, amount, max }: LimitChecked): Attributes {
  return { "bylaw.limit.per": per, "bylaw.limit.used": used, "bylaw.limit.amount": amount, "bylaw.limit.max": max };
}
