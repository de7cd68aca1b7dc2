// OpenAI's own servers: Responses, and its rules for Chat Completions.

import type { ClientRequest } from "../../models/server/codec.ts";
import type { Field } from "../../models/server/field.ts";
import { requireItems } from "../../models/server/request-parts.ts";
import { responsesServer } from "../../models/server/responses/index.ts";
import { TOOL_NAME } from "../../models/server/tools.ts";
import { type Accepted, type Api, type Incoming, keyAndUrl, requireKey, requireMatch, requireRoute } from "./api.ts";
import { callsIn, chatApi } from "./chat.ts";
import { refuseMisspeltModel } from "./model-names.ts";
import { checkOpenaiSchema, checkOpenaiStrict, limit } from "./schemas.ts";
import { reasoningSigner } from "./signatures.ts";

const HOSTED_TOOLS = ["web_search", "web_search_preview", "file_search", "code_interpreter", "image_generation", "mcp"];
const NOT_IN_RESPONSES = ["stop", "seed", "top_k", "frequency_penalty", "presence_penalty", "verbosity"];

export function openaiResponses(): Api {
  /** The ids of replies that had reasoning. */
  const reasoned = new Set<string>();
  return {
    defaultModel: "gpt-5.5",
    basePath: "/v1",
    env: keyAndUrl("OPENAI"),
    codec: responsesServer,
    accept(incoming) {
      const { body } = incoming;
      requireRoute(incoming, "/v1/responses");
      requireKey(incoming);
      const request = responsesServer.decode(body.value);
      refuseMisspeltModel(incoming, 400);
      if (request.model.startsWith("deepseek")) requireAdjacentOutputs(body.at("input"));
      body.at("max_output_tokens").given?.whole(16);
      const tools = body.at("tools").items();
      for (const tool of tools) tool.at("type").given?.oneOf("function", ...HOSTED_TOOLS);
      for (const key of NOT_IN_RESPONSES) body.at(key).given?.refuse("unknown parameter.");
      const functions = tools.filter((tool) => !request.hosted?.tools.some(({ value }) => value === tool.value));
      checkCommon(body, request, functions, body.at("text").at("format"), body.at("text").at("format"));
      checkInclude(body.at("include"), request);
      if (Array.isArray(body.at("input").value)) checkItems(body, reasoned);
      return {
        request,
        sign: reasoningSigner(incoming, request, "issuer"),
        adaptReply(reply) {
          if (reply.parts.some((part) => part.type === "reasoning")) reasoned.add(incoming.id);
          return reply;
        },
      };
    },
  };
}

function checkInclude(include: Field, request: ClientRequest): void {
  const { version, reasons } = traitsOf(request);
  const isPlainGpt = version > 0 && !reasons;
  if (isPlainGpt && include.items().some(({ value }) => value === "reasoning.encrypted_content")) {
    include.refuse("Encrypted content is not supported with this model.");
  }
}

function checkItems(body: Field, reasoned: ReadonlySet<string>): void {
  const items = body.at("input").items();
  const replayed = new Set<string>();
  for (const [i, item] of items.entries()) {
    const type = item.at("type").value;
    const [, reply = ""] = item.at("id").given?.text().split("_") ?? [];
    if (type === "function_call") requireMatch(item.at("name"), TOOL_NAME);
    if (type === "function_call" || type === "function_call_output") requireMatch(item.at("call_id"), /^.{1,64}$/s);
    if (type === "function_call") item.at("arguments").text();
    if (type === "reasoning") {
      replayed.add(reply);
      checkReasoning(item, items[i + 1], body.at("store").value !== false);
    } else if (reasoned.has(reply) && !replayed.has(reply)) {
      item.refuse("was provided without its required reasoning item.");
    }
  }
}

/** DeepSeek's Responses API ends a reply at each message, so a call before one is left with no output. */
function requireAdjacentOutputs(input: Field): void {
  const items = typeof input.value === "string" ? [] : input.items();
  const interrupted = items.find(
    (item, i) => item.at("type").value === "function_call" && items[i + 1]?.at("role").given,
  );
  interrupted?.refuse("has no output before the next message.");
}

function checkReasoning(item: Field, next: Field | undefined, stored: boolean): void {
  if (!stored && !item.at("encrypted_content").given) {
    item.refuse("not found. Items are not kept when store is false: send encrypted_content.", { status: 404 });
  }
  const follows = next?.at("role").value ?? next?.at("type").value;
  const isOutput = follows === "assistant" || follows === "function_call" || follows === "reasoning";
  // Only messages are required to have an id here: the AI SDK sends calls without theirs.
  const isNameless = follows === "assistant" && item.at("id").given && !next?.at("id").given;
  if (!isOutput || isNameless) item.refuse("was provided without its required following item.");
}

export const openaiChat: Api = chatApi("OPENAI", "gpt-4.1", (incoming: Incoming, request): Accepted => {
  const { body } = incoming;
  refuseMisspeltModel(incoming);
  // These are llama.cpp's, which is reached through this provider.
  if (body.at("json_schema").given) body.at("grammar").given?.refuse("cannot be used together with json_schema.");
  const definitions = body
    .at("tools")
    .items()
    .map((tool) => tool.at("function"));
  checkCommon(body, request, definitions, body.at("response_format"), body.at("response_format").at("json_schema"));
  for (const message of body.at("messages").items()) {
    if (message.at("tool_calls").given) requireItems(message.at("tool_calls"));
    const role = message.at("role");
    if (/^o1-(mini|preview)/.test(request.model) && (role.value === "system" || role.value === "developer")) {
      role.refuse(`cannot be "${role.value}" with this model.`, { code: "unsupported_value" });
    }
  }
  if (body.at("tool_choice").value === "any") body.at("tool_choice").oneOf("auto", "none", "required");
  for (const call of callsIn(body)) requireMatch(call.at("id"), /^.{1,40}$/s);
  const { version, reasons } = traitsOf(request);
  if (reasons) {
    body.at("max_tokens").given?.refuse("is not supported with this model. Use max_completion_tokens.", UNSUPPORTED);
    body.at("stop").given?.refuse("is not supported with this model.", UNSUPPORTED);
  }
  const effort = request.settings.reasoning ?? (version >= 5.6 ? "medium" : "none");
  if (request.tools.length > 0 && version >= 5.4 && effort !== "none") {
    body.at("reasoning_effort").refuse('must be "none" to use tools with this model. Use /v1/responses for both.');
  }
  return { request };
});

const UNSUPPORTED = { code: "unsupported_parameter" };

function traitsOf({ model, settings }: ClientRequest): { version: number; reasons: boolean; reasoningOn: boolean } {
  const version = Number(/^gpt-(\d+(?:\.\d+)?)/.exec(model)?.[1] ?? 0);
  const reasons = /^o\d/.test(model) || (version >= 5 && !model.includes("-chat"));
  const offByDefault = version >= 5.1 && version <= 5.4;
  return {
    version,
    reasons,
    reasoningOn: reasons && (settings.reasoning ? settings.reasoning !== "none" : !offByDefault),
  };
}

/** `formatSpec` holds the output's `schema` and `strict`. */
function checkCommon(
  body: Field,
  request: ClientRequest,
  definitions: readonly Field[],
  format: Field,
  formatSpec: Field,
): void {
  if (request.settings.reasoning === "none" && /^gpt-6(\.\d)?-astra|^gpt-6\.1-sol/.test(request.model)) {
    body.refuse('this model does not support the reasoning effort "none".');
  }
  if (traitsOf(request).reasoningOn) {
    for (const [key, usual] of Object.entries({
      temperature: 1,
      top_p: 1,
      presence_penalty: 0,
      frequency_penalty: 0,
    })) {
      if ((body.at(key).value ?? usual) !== usual)
        body.at(key).refuse("is not supported with this model.", UNSUPPORTED);
    }
  }
  limit(body.at("tools"), definitions, 128, "tools");
  for (const tool of definitions) {
    checkOpenaiSchema(tool.at("parameters"));
    if (tool.at("strict").value === true) checkOpenaiStrict(tool.at("parameters"));
  }
  if (formatSpec.at("strict").value === true) checkOpenaiStrict(formatSpec.at("schema"));
  if (
    format.at("type").value === "json_object" &&
    !/json/i.test(JSON.stringify([request.instructions, request.messages]))
  ) {
    format.refuse('json_object needs the word "JSON" in the prompt.');
  }
}
