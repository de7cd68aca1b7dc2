// Writes Chat Completions replies.
import type { JsonObject } from "../../../base/json.ts";
import { textOf } from "../../../log/messages.ts";
import type { Reply, ReplyCall, Tokens } from "../../model.ts";
import { type Block, dataEvent, hasCalls, streamBlocks } from "../blocks.ts";
import type { Envelope, ReplyStream } from "../codec.ts";
import { openaiError } from "../openai-error.ts";
import { customInput } from "../tools.ts";

export function whole(reply: Reply, envelope: Envelope): JsonObject {
  const calls = reply.parts.filter((part) => part.type === "call");
  const thoughts = reply.parts.filter((part) => part.type === "reasoning");
  const content = textOf(reply.parts) || (calls.length > 0 ? null : "");
  const message: JsonObject = { role: "assistant", content, refusal: refusalOf(reply) };
  if (thoughts.length > 0) {
    const text = thoughts.map((part) => part.text).join("");
    Object.assign(message, { reasoning_content: text }, signatureFields({ type: "reasoning", text }, envelope));
  }
  if (calls[0] && envelope.request.functions) message.function_call = functionOf(calls[0], calls[0].arguments);
  else if (calls[0]) message.tool_calls = calls.map((call, i) => toolCall(call, call.arguments, i, envelope));
  const choice = { index: 0, message, logprobs: null, finish_reason: finishReason(reply, envelope) };
  return { ...header("chat.completion", envelope), choices: [choice], usage: usageOf(reply.usage) };
}

export function stream(envelope: Envelope): ReplyStream {
  const { functions, streamUsage, wholeCalls } = envelope.request;
  const head = header("chat.completion.chunk", envelope);
  const chunk = (delta: JsonObject, finish: string | null = null): string =>
    dataEvent({ ...head, choices: [{ index: 0, delta, finish_reason: finish }] });
  const isWhole = (block: ReplyCall): boolean => wholeCalls || isCustom(block, envelope);
  let call = -1;
  return streamBlocks({
    start: () => chunk({ role: "assistant", content: "" }),
    open(block) {
      if (block.type !== "call") return "";
      call++;
      if (functions) return call === 0 ? chunk({ function_call: functionOf(block, "") }) : "";
      return chunk({
        tool_calls: [{ index: call, ...toolCall(block, isWhole(block) ? block.arguments : "", call, envelope) }],
      });
    },
    append(block, text) {
      if (block.type !== "call") return chunk(block.type === "text" ? { content: text } : { reasoning_content: text });
      if (functions) return call === 0 ? chunk({ function_call: { arguments: text } }) : "";
      return isWhole(block) ? "" : chunk({ tool_calls: [{ index: call, function: { arguments: text } }] });
    },
    close(block) {
      const signature = block.type === "reasoning" && signatureFields(block, envelope);
      return signature ? chunk(signature) : "";
    },
    end(reply) {
      const refusal = refusalOf(reply);
      const usage = streamUsage ? dataEvent({ ...head, choices: [], usage: usageOf(reply.usage) }) : "";
      return `${refusal ? chunk({ refusal }) : ""}${chunk({}, finishReason(reply, envelope))}${usage}data: [DONE]\n\n`;
    },
    fail: (failure) => dataEvent(openaiError(failure)),
  });
}

function header(object: string, { id, created, request }: Envelope): JsonObject {
  return { id: `chatcmpl-${id}`, object, created, model: request.model };
}

function functionOf(call: ReplyCall, text: string): JsonObject {
  return { name: call.name, arguments: text };
}

function isCustom({ name }: ReplyCall, { request }: Envelope): boolean {
  return request.toolForms?.get(name)?.type === "custom";
}

/** A call's signature goes in the field that Gemini uses for its thought signature. */
function toolCall(call: ReplyCall, text: string, index: number, envelope: Envelope): JsonObject {
  const signature = envelope.sign?.(call);
  return {
    id: call.providerId ?? `call_${envelope.id}_${index}`,
    ...(isCustom(call, envelope)
      ? { type: "custom", custom: { name: call.name, input: customInput(call) } }
      : { type: "function", function: functionOf(call, text) }),
    ...(signature && { extra_content: { google: { thought_signature: signature } } }),
  };
}

/** The signature of reasoning goes in the field that OpenRouter uses. */
function signatureFields(reasoning: Block, envelope: Envelope): JsonObject | undefined {
  const data = envelope.sign?.(reasoning);
  return data ? { reasoning_details: [{ type: "reasoning.encrypted", data, index: 0 }] } : undefined;
}

function refusalOf(reply: Reply): string | null {
  return reply.stop === "refusal" ? reply.refusal || "The model refused." : null;
}

function finishReason(reply: Reply, { request }: Envelope): string {
  if (reply.stop === "length") return "length";
  if (reply.stop === "filtered") return "content_filter";
  if (!hasCalls(reply)) return "stop";
  return request.functions ? "function_call" : "tool_calls";
}

function usageOf({ input, output, cached }: Tokens): JsonObject {
  return {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cached },
  };
}
