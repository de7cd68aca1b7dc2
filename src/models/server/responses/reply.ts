// Writes Responses replies.
import { isObject, type JsonObject, tryParse } from "../../../base/json.ts";
import type { Reply, ReplyCall, Tokens } from "../../model.ts";
import { type Block, blocksOf, namedEvent, streamBlocks } from "../blocks.ts";
import type { Envelope, ReplyStream } from "../codec.ts";
import { openaiError } from "../openai-error.ts";
import { customInput, type ToolForm } from "../tools.ts";
import { BUILT_IN } from "./built-in.ts";

export function whole(reply: Reply, envelope: Envelope): JsonObject {
  const output = blocksOf(reply).map((block, index) => finishedItem(block, index, envelope));
  if (reply.stop === "refusal") output.push(refusalItem(reply, output.length, envelope));
  return responseOf(envelope, output, endingOf(reply));
}

export function stream(envelope: Envelope): ReplyStream {
  const output: JsonObject[] = [];
  let sequence = 0;
  const event = (type: string, fields: JsonObject): string =>
    namedEvent({ type: `response.${type}`, sequence_number: sequence++, ...fields });
  const within = (block: Block, index: number, type: string, fields: JsonObject): string =>
    event(type, {
      item_id: itemId(block, index, envelope),
      output_index: index,
      ...POSITION[block.type],
      ...fields,
    });
  const itemDone = (item: JsonObject): string =>
    event("output_item.done", { output_index: output.push(item) - 1, item });

  return streamBlocks({
    start() {
      const response = responseOf(envelope, [], { status: "in_progress" });
      return event("created", { response }) + event("in_progress", { response });
    },
    open(block, index) {
      const added = event("output_item.added", { output_index: index, item: emptyItem(block, index, envelope) });
      if (block.type === "call") return added;
      return added + within(block, index, `${EVENTS[block.type].part}.added`, { part: partOf(block) });
    },
    append(block, delta, index) {
      if (block.type !== "call")
        return within(block, index, `${EVENTS[block.type].text}.delta`, { delta, ...logprobsOf(block) });
      // A call comes in one piece. That of a built-in tool has no events but its item's.
      const { type, name } = formOf(block, envelope);
      if (BUILT_IN.has(type)) return "";
      const [events, text] =
        type === "custom" ? ["custom_tool_call_input", customInput(block)] : ["function_call_arguments", delta];
      const done: JsonObject = type === "custom" ? { input: text } : { name, arguments: text };
      return within(block, index, `${events}.delta`, { delta: text }) + within(block, index, `${events}.done`, done);
    },
    close(block, index) {
      const events =
        block.type === "call"
          ? ""
          : within(block, index, `${EVENTS[block.type].text}.done`, { text: block.text, ...logprobsOf(block) }) +
            within(block, index, `${EVENTS[block.type].part}.done`, { part: partOf(block) });
      return events + itemDone(finishedItem(block, index, envelope));
    },
    end(reply) {
      const item = reply.stop === "refusal" && refusalItem(reply, output.length, envelope);
      const refusal = item ? event("output_item.added", { output_index: output.length, item }) + itemDone(item) : "";
      const ending = endingOf(reply);
      return refusal + event(ending.status, { response: responseOf(envelope, output, ending) });
    },
    fail(failure) {
      const error = { code: failure.code ?? "server_error", message: failure.message };
      // The real API nests the error and its published types do not. Clients expect either, so both are sent.
      const first = namedEvent({ type: "error", sequence_number: sequence++, ...error, ...openaiError(failure) });
      return first + event("failed", { response: responseOf(envelope, output, { status: "failed", error }) });
    },
  });
}

const EVENTS = {
  text: { part: "content_part", text: "output_text" },
  reasoning: { part: "reasoning_summary_part", text: "reasoning_summary_text" },
};
const POSITION = { text: { content_index: 0 }, reasoning: { summary_index: 0 }, call: {} };
const ID_PREFIX: Readonly<Record<string, string>> = {
  ...{ text: "msg", reasoning: "rs", function: "fc", custom: "ctc" },
  ...{ shell: "sh", local_shell: "lsh", apply_patch: "apc", tool_search: "tsc" },
};

/** Always empty, but the published types require the list in every text event. */
function logprobsOf({ type }: Block): JsonObject {
  return type === "text" ? { logprobs: [] } : {};
}

function formOf({ name }: ReplyCall, { request }: Envelope): ToolForm {
  return request.toolForms?.get(name) ?? { type: "function", name };
}

/** It holds the response's id, by which the gateway finds an item that a later request refers to. */
function itemId(block: Block, index: number, envelope: Envelope): string {
  const { type } = block.type === "call" ? formOf(block, envelope) : block;
  return `${ID_PREFIX[type]}_${envelope.id}_${index}`;
}

function emptyItem(block: Block, index: number, envelope: Envelope): JsonObject {
  const id = itemId(block, index, envelope);
  if (block.type === "reasoning") return { id, type: "reasoning", summary: [] };
  if (block.type === "text") return { id, type: "message", status: "in_progress", role: "assistant", content: [] };
  const callId = block.providerId ?? `call_${envelope.id}_${index}`;
  return { id, status: "in_progress", call_id: callId, ...callFields(block, formOf(block, envelope), false) };
}

function callFields(call: ReplyCall, { type, name, namespace }: ToolForm, isFinished: boolean): JsonObject {
  const builtIn = BUILT_IN.get(type);
  if (builtIn) {
    const args = tryParse(call.arguments);
    return { type: `${type}_call`, ...builtIn.write(isObject(args) ? args : {}) };
  }
  const named = { name, ...(namespace && { namespace }) };
  if (type === "custom") return { type: "custom_tool_call", ...named, input: isFinished ? customInput(call) : "" };
  return { type: "function_call", ...named, arguments: isFinished ? call.arguments : "" };
}

function finishedItem(block: Block, index: number, envelope: Envelope): JsonObject {
  const item = emptyItem(block, index, envelope);
  if (block.type === "call")
    return { ...item, status: "completed", ...callFields(block, formOf(block, envelope), true) };
  if (block.type === "text") return { ...item, status: "completed", content: [partOf(block)] };
  const signature = envelope.sign?.(block);
  return { ...item, summary: block.text ? [partOf(block)] : [], ...(signature && { encrypted_content: signature }) };
}

function refusalItem(reply: Reply, index: number, envelope: Envelope): JsonObject {
  const content = [{ type: "refusal", refusal: reply.refusal || "The model refused." }];
  return { ...finishedItem({ type: "text", text: "" }, index, envelope), content };
}

function partOf({ type, text }: Exclude<Block, { type: "call" }>): JsonObject {
  return type === "text" ? { type: "output_text", text, annotations: [] } : { type: "summary_text", text };
}

function endingOf({ stop, usage }: Reply): JsonObject & { status: string } {
  if (stop === "end" || stop === "refusal") return { status: "completed", usage: usageOf(usage) };
  const reason = stop === "length" ? "max_output_tokens" : "content_filter";
  return { status: "incomplete", incomplete_details: { reason }, usage: usageOf(usage) };
}

function responseOf({ id, created, request }: Envelope, output: JsonObject[], state: JsonObject): JsonObject {
  return {
    id: `resp_${id}`,
    object: "response",
    created_at: created,
    model: request.model,
    output,
    parallel_tool_calls: request.parallelCalls,
    tool_choice: typeof request.toolChoice === "string" ? request.toolChoice : "required",
    tools: request.tools.map(({ input, ...tool }) => ({ type: "function", ...tool, parameters: input as JsonObject })),
    error: null,
    incomplete_details: null,
    usage: null,
    ...state,
  };
}

function usageOf({ input, output, cached, cacheWrites = 0 }: Tokens): JsonObject {
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cached, cache_write_tokens: cacheWrites },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: input + output,
  };
}
