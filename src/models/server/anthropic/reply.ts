// Writes Anthropic Messages replies.
import { isObject, type JsonObject, tryParse } from "../../../base/json.ts";
import type { Reply, Tokens } from "../../model.ts";
import { stopSequenceOf } from "../../wire/stops.ts";
import { type Block, blocksOf, hasCalls, namedEvent, streamBlocks } from "../blocks.ts";
import type { Envelope, Failure, ReplyStream } from "../codec.ts";

export function whole(reply: Reply, envelope: Envelope): JsonObject {
  const content = blocksOf(reply).map((block, index): JsonObject => {
    const empty = emptyBlock(block, index, envelope);
    if (block.type === "text") return { ...empty, text: block.text };
    if (block.type === "reasoning") return { ...empty, thinking: block.text, signature: envelope.sign?.(block) ?? "" };
    const input = tryParse(block.arguments);
    return isObject(input) ? { ...empty, input } : empty;
  });
  return { ...messageOf(envelope, reply.usage), content, ...endingOf(reply) };
}

export function stream(envelope: Envelope): ReplyStream {
  const blockDelta = (index: number, delta: JsonObject): string =>
    namedEvent({ type: "content_block_delta", index, delta });
  return streamBlocks({
    // Usage is known only at the end, and the closing event's counts replace these.
    start: () =>
      namedEvent({ type: "message_start", message: messageOf(envelope, { input: 0, output: 0, cached: 0 }) }),
    open: (block, index) =>
      namedEvent({ type: "content_block_start", index, content_block: emptyBlock(block, index, envelope) }),
    append(block, text, index) {
      if (block.type === "text") return blockDelta(index, { type: "text_delta", text });
      if (block.type === "reasoning") return blockDelta(index, { type: "thinking_delta", thinking: text });
      return blockDelta(index, { type: "input_json_delta", partial_json: text });
    },
    close(block, index) {
      const signature = block.type === "reasoning" && envelope.sign?.(block);
      const signed = signature ? blockDelta(index, { type: "signature_delta", signature }) : "";
      return signed + namedEvent({ type: "content_block_stop", index });
    },
    end(reply) {
      const last = namedEvent({ type: "message_delta", delta: endingOf(reply), usage: usageOf(reply.usage) });
      return last + namedEvent({ type: "message_stop" });
    },
    fail: (failure) => namedEvent(error(failure)),
  });
}

const ERROR_TYPES: Readonly<Record<number, string>> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  503: "overloaded_error",
  504: "timeout_error",
  529: "overloaded_error",
};

export function error({ status, message, param }: Failure): JsonObject & { type: string } {
  const type = ERROR_TYPES[status] ?? (status >= 500 ? "api_error" : "invalid_request_error");
  // The SDK's tool runner requests a thread by default. This code makes it continue without one.
  const details = param === "thread" && { details: { error_code: "thread_unsupported_request" } };
  return { type: "error", error: { type, message, ...details } };
}

function emptyBlock(block: Block, index: number, envelope: Envelope): JsonObject {
  if (block.type === "text") return { type: "text", text: "" };
  if (block.type === "reasoning") return { type: "thinking", thinking: "", signature: "" };
  return { type: "tool_use", id: block.providerId ?? `toolu_${envelope.id}_${index}`, name: block.name, input: {} };
}

function messageOf({ id, request }: Envelope, usage: Tokens): JsonObject {
  return {
    id: `msg_${id}`,
    type: "message",
    role: "assistant",
    model: request.model,
    content: [],
    stop_reason: null,
    stop_sequence: null,
    usage: usageOf(usage),
  };
}

function endingOf(reply: Reply): JsonObject {
  const sequence = stopSequenceOf(reply);
  return { stop_reason: sequence ? "stop_sequence" : stopReason(reply), stop_sequence: sequence ?? null };
}

function stopReason(reply: Reply): string {
  if (reply.stop === "end") return hasCalls(reply) ? "tool_use" : "end_turn";
  return reply.stop === "length" ? "max_tokens" : "refusal";
}

/** Here the input count leaves out what the cache read and wrote. */
function usageOf({ input, output, cached, cacheWrites = 0, hourCacheWrites }: Tokens): JsonObject {
  return {
    input_tokens: input - cached - cacheWrites,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: cacheWrites,
    ...(hourCacheWrites !== undefined && {
      cache_creation: {
        ephemeral_5m_input_tokens: cacheWrites - hourCacheWrites,
        ephemeral_1h_input_tokens: hourCacheWrites,
      },
    }),
    output_tokens: output,
  };
}
