// Writes replies and errors of Qianfan's v1 API.
import type { JsonObject } from "../../../base/json.ts";
import { textOf } from "../../../log/messages.ts";
import type { Reply } from "../../model.ts";
import { dataEvent, streamBlocks } from "../blocks.ts";
import type { Envelope, Failure, ReplyStream } from "../codec.ts";
import { KEEP_ALIVE } from "./common.ts";
import { writeResult } from "./function-prompt.ts";

export function whole(reply: Reply, envelope: Envelope): JsonObject {
  const result = envelope.request.callsAsText ? writeResult(reply, false) : textOf(reply.parts);
  return { ...header(envelope), result, ...ending(reply, envelope) };
}

/** A client that reads calls from text gets one chunk, since it looks for a call only at the start of a stream. */
export function stream(envelope: Envelope, error = v1Error): ReplyStream {
  const { callsAsText } = envelope.request;
  let sentence = 0;
  const chunk = (fields: JsonObject): string => dataEvent({ ...header(envelope), sentence_id: sentence++, ...fields });
  const nothing = (): string => "";
  const events = streamBlocks({
    start: nothing,
    open: nothing,
    append: (block, result) => (block.type === "text" && !callsAsText ? chunk({ is_end: false, result }) : ""),
    close: nothing,
    end: (reply) =>
      chunk({ is_end: true, result: callsAsText ? writeResult(reply, true) : "", ...ending(reply, envelope) }),
    // A bare line, not an event.
    fail: (failure) => `${JSON.stringify(error(failure))}\n`,
  });
  return { ...events, keepAlive: KEEP_ALIVE };
}

function header({ id, created }: Envelope): JsonObject {
  return { id: `as-${id}`, object: "chat.completion", created, is_truncated: false, need_clear_history: false };
}

/** A v1 reply holds at most one call, and has reasoning only as part of that call. */
function ending({ parts, stop, usage }: Reply, { request }: Envelope): JsonObject {
  const call = request.callsAsText ? undefined : parts.find((part) => part.type === "call");
  const thoughts = parts.find((part) => part.type === "reasoning")?.text;
  const reasons = {
    end: call ? "function_call" : "normal",
    length: "length",
    filtered: "content_filter",
    refusal: "normal",
  };
  return {
    ...(call && { function_call: { name: call.name, arguments: call.arguments, ...(thoughts && { thoughts }) } }),
    ...(stop === "refusal" && { need_clear_history: true, ban_round: -1 }),
    is_truncated: stop === "length",
    finish_reason: reasons[stop],
    usage: { prompt_tokens: usage.input, completion_tokens: usage.output, total_tokens: usage.input + usage.output },
  };
}

const BY_CODE: Readonly<Record<string, number>> = {
  too_many_runs: 18,
  token_expired: 110,
  invalid_json: 336002,
  context_length_exceeded: 336103,
};

const BY_STATUS: Readonly<Record<number, number>> = { 401: 14, 403: 6, 404: 336005, 429: 4, 503: 2 };

/**
 * Of these codes, Baidu's SDK retries 2 and 18, which say that this server is busy for now, and after 110 it gets a new
 * token. It retries no failure of the model, which has had its retries already.
 */
export function v1Error({ status, message, code = "" }: Failure): JsonObject {
  return { error_code: BY_CODE[code] ?? BY_STATUS[status] ?? (status >= 500 ? 336000 : 336003), error_msg: message };
}
