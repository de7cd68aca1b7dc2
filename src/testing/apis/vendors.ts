// Servers that speak Chat Completions, each with the rules that it adds.
import { Validator } from "@cfworker/json-schema";
import { tryParse } from "../../base/json.ts";
import type { Reply, ReplyCall, ToolSpec } from "../../models/model.ts";
import { chatServer } from "../../models/server/chat/index.ts";
import { RequestError } from "../../models/server/codec.ts";
import { openaiError } from "../../models/server/openai-error.ts";
import { type Api, requireMatch } from "./api.ts";
import { callsIn, chatApi } from "./chat.ts";
import { requireModelFamily } from "./model-names.ts";
import { checkGeminiSchema } from "./schemas.ts";
import { digest, reasoningSigner } from "./signatures.ts";

export const ollama: Api = chatApi("OLLAMA", "qwen3", (_, request) => ({ request }));

export const openrouter: Api = chatApi("OPENROUTER", "anthropic/claude-haiku-4.5", (incoming, request) => ({
  request,
  sign: reasoningSigner(incoming, request, "issuer"),
}));

export const mistral: Api = chatApi("MISTRAL", "mistral-small-latest", (incoming, request) => {
  const { body, id } = incoming;
  requireModelFamily(incoming, /tral|^ft:|^labs-/, 400);
  body.at("max_completion_tokens").given?.refuse("extra inputs are not permitted.", { status: 422 });
  for (const call of callsIn(body)) requireMatch(call.at("id"), /^[a-zA-Z0-9]{9}$/);
  const roles = body
    .at("messages")
    .items()
    .map((message) => message.at("role"));
  roles
    .find((role, i) => role.value === "user" && roles[i - 1]?.value === "tool")
    ?.refuse('"user" cannot follow "tool".');
  const withId = (part: Reply["parts"][number], i: number): Reply["parts"][number] =>
    part.type === "call" ? { providerId: id.slice(0, 6) + String(i).padStart(3, "0"), ...part } : part;
  return { request, adaptReply: (reply) => ({ ...reply, parts: reply.parts.map(withId) }) };
});

export const deepseek: Api = chatApi("DEEPSEEK", "deepseek-v4-flash", ({ body }, request) => {
  const thinking = body.at("thinking").at("type").value ?? (request.model === "deepseek-chat" ? "disabled" : "enabled");
  if (thinking === "disabled" || request.settings.reasoning === "none") return { request };
  if (request.toolChoice !== "auto" && request.toolChoice !== "none") {
    body.at("tool_choice").refuse("cannot force a tool in thinking mode.");
  }
  for (const message of body.at("messages").items()) {
    if (message.at("tool_calls").given && !message.at("reasoning_content").given) {
      message.at("reasoning_content").refuse("must be passed back in thinking mode.");
    }
  }
  return { request };
});

/** What Google tells clients to send with a call that Gemini did not make. */
const FOREIGN_CALL_SIGNATURES = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

export const gemini: Api = chatApi("GEMINI", "gemini-3-flash-preview", ({ body, url }, request) => {
  for (const tool of body.at("tools").items()) checkGeminiSchema(tool.at("function").at("parameters"));
  const signature = digest(url.host, request.model);
  const messages = /^gemini-[12]/.test(request.model) ? [] : body.at("messages").items();
  // Only the turn in progress is checked, and in each reply only the first call.
  for (const message of messages.slice(messages.findLastIndex((each) => each.at("role").value === "user") + 1)) {
    const sent = message.at("tool_calls").items()[0]?.at("extra_content").at("google").at("thought_signature");
    if (sent && ![signature, ...FOREIGN_CALL_SIGNATURES].includes(sent.text())) {
      sent.refuse("was not made by this model.", { code: "invalid_signature" });
    }
  }
  return { request, sign: (part) => (part.type === "call" ? signature : undefined) };
});

/** Groq checks its own model's calls, and fails the request in place of returning a bad one. */
class FailedGeneration extends RequestError {
  readonly generation: string;

  constructor(call: ReplyCall) {
    super(`Tool call validation failed for "${call.name}".`, { code: "tool_use_failed" });
    this.generation = `{"name": ${JSON.stringify(call.name)}, "arguments": ${call.arguments}}`;
  }
}

function checkCalls(reply: Reply, tools: readonly ToolSpec[]): Reply {
  const bad = reply.parts.filter((part) => part.type === "call").find((call) => !isValid(call, tools));
  if (bad) throw new FailedGeneration(bad);
  return reply;
}

/** Groq's newer models are named `maker/model`. */
const GROQ_FAMILIES = /\/|^(llama|gemma|qwen|mixtral|mistral|deepseek|allam|compound)/;

export const groq: Api = {
  ...chatApi("GROQ", "openai/gpt-oss-120b", (incoming, request) => {
    requireModelFamily(incoming, GROQ_FAMILIES);
    return { request, adaptReply: (reply) => checkCalls(reply, request.tools) };
  }),
  codec: {
    ...chatServer,
    error: (failure) => ({
      error: {
        ...openaiError(failure).error,
        ...(failure instanceof FailedGeneration && { failed_generation: failure.generation }),
      },
    }),
  },
};

function isValid(call: ReplyCall, tools: readonly ToolSpec[]): boolean {
  const tool = tools.find(({ name }) => name === call.name);
  const args = tryParse(call.arguments || "{}");
  return tool !== undefined && args !== undefined && new Validator(structuredClone(tool.input)).validate(args).valid;
}
