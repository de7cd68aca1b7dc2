import type { Reply } from "../../models/model.ts";
import { anthropicServer } from "../../models/server/anthropic/index.ts";
import { type ClientRequest, RequestError } from "../../models/server/codec.ts";
import type { Field } from "../../models/server/field.ts";
import { requireItems } from "../../models/server/request-parts.ts";
import { TOOL_NAME } from "../../models/server/tools.ts";
import { API_KEY, type Api, keyAndUrl, refuseBlank, requireKey, requireMatch, requireRoute } from "./api.ts";
import { checkAnthropicFiles } from "./attachments.ts";
import { refuseMisspeltModel } from "./model-names.ts";
import { checkAnthropicSchema, checkAnthropicStrict, limit } from "./schemas.ts";
import { reasoningSigner } from "./signatures.ts";

export const anthropic: Api = {
  defaultModel: "claude-sonnet-5-5",
  basePath: "",
  env: keyAndUrl("ANTHROPIC"),
  codec: anthropicServer,
  accept(incoming) {
    const { body, headers } = incoming;
    requireRoute(incoming, "/v1/messages");
    if (headers["x-api-key"] !== API_KEY) requireKey(incoming);
    const version = headers["anthropic-version"];
    if (!version) throw new RequestError("The anthropic-version header is required.");
    const request = anthropicServer.decode(body.value);
    refuseMisspeltModel(incoming);
    const model = traitsOf(request.model);
    checkSampling(body, model, String(version));
    checkThinking(body, request, model);
    checkTools(body);
    checkMessages(body, model);
    const dropsUnbound = body.at("thinking").at("block_binding").at("prefix_mismatch_behavior").value === "drop_block";
    const sign = reasoningSigner(incoming, request, model.bindsThinking && !dropsUnbound ? "conversation" : "text");
    return { request, sign, ...(body.at("thinking").at("type").value === "enabled" && { adaptReply: thinkFirst }) };
  },
};

type Traits = Record<
  | "fixedSampling"
  | "noBudget"
  | "alwaysThinks"
  | "bindsThinking"
  | "noForcedTool"
  | "noPrefill"
  | "systemTurns"
  | "noExtraHigh",
  boolean
>;

function traitsOf(model: string): Traits {
  const [, family, major = 0, minor = 0] = /claude-([a-z]+)-(\d+)(?:-(\d)\b)?/.exec(model) ?? [];
  const version = Number(`${major}.${minor}`);
  const frontier = family === "fable" || family === "mythos";
  const bindsThinking = version >= (frontier ? 5.1 : 5.5);
  return {
    fixedSampling: version >= 4.7,
    noBudget: frontier || (family === "opus" && version >= 4.7),
    alwaysThinks: family === "fable" || (family !== "haiku" && version >= 5.5),
    bindsThinking,
    noForcedTool: bindsThinking && family !== "haiku",
    noPrefill: version >= 4.6,
    systemTurns: frontier || (family === "opus" && version >= 4.8),
    noExtraHigh: version === 4.6,
  };
}

function checkSampling(body: Field, model: Traits, version: string): void {
  for (const key of ["seed", "frequency_penalty", "presence_penalty", "verbosity"]) {
    body.at(key).given?.refuse("Extra inputs are not permitted.");
  }
  const thinking = ["enabled", "adaptive"].includes(String(body.at("thinking").at("type").value));
  for (const key of ["temperature", "top_p", "top_k"]) {
    const field = body.at(key).given;
    if (version >= "2026-10-21") field?.refuse("is not supported in this version of the API.");
    if (field?.value === 1) continue;
    if (model.fixedSampling) field?.refuse("is not supported by this model.");
    if (thinking) field?.refuse("cannot be set when thinking is on.");
  }
}

function checkThinking(body: Field, request: ClientRequest, model: Traits): void {
  const type = body.at("thinking").at("type");
  const effort = body.at("output_config").at("effort");
  if (effort.given?.oneOf("low", "medium", "high", "xhigh", "max") === "xhigh" && model.noExtraHigh) {
    effort.refuse('this model does not support "xhigh".');
  }
  if (type.value === "disabled" && model.alwaysThinks) type.refuse("thinking cannot be disabled on this model.");
  const forced = request.toolChoice !== "auto" && request.toolChoice !== "none";
  if (forced && model.noForcedTool) body.at("tool_choice").refuse("this model cannot be forced to use a tool.");
  if (type.value !== "enabled") return;
  if (model.noBudget) type.refuse('this model takes "adaptive", not "enabled".');
  if (forced) body.at("tool_choice").refuse("cannot force a tool when thinking is enabled.");
  body
    .at("thinking")
    .at("budget_tokens")
    .number(1024, body.at("max_tokens").whole(1) - 1);
  const { messages } = request;
  const opening = messages[messages.findLastIndex((message) => message.role === "user") + 1];
  if (opening?.role === "assistant" && opening.parts[0]?.type !== "reasoning") {
    body.at("messages").refuse("when thinking is enabled, the turn in progress must start with its thinking block.");
  }
}

function thinkFirst(reply: Reply): Reply {
  return reply.parts[0]?.type === "reasoning"
    ? reply
    : { ...reply, parts: [{ type: "reasoning", text: "" }, ...reply.parts] };
}

function checkTools(body: Field): void {
  const isHosted = (tool: Field): boolean =>
    /^(web_search|web_fetch|code_execution)_\d{8}$/.test(`${tool.at("type").value}`);
  const tools = body
    .at("tools")
    .items()
    .filter((tool) => !isHosted(tool));
  for (const tool of tools) tool.at("type").given?.oneOf("custom");
  for (const tool of tools) checkAnthropicSchema(tool.at("input_schema"));
  const strict = tools.filter((tool) => tool.at("strict").value === true).map((tool) => tool.at("input_schema"));
  limit(body.at("tools"), strict, 20, "strict tools");
  checkAnthropicStrict(body, [...strict, body.at("output_config").at("format").at("schema")]);
}

function checkMessages(body: Field, model: Traits): void {
  const messages = body.at("messages").items();
  const ids = new Set<string>();
  for (const [i, message] of messages.entries()) {
    const role = message.at("role");
    if (role.value === "system" && !(model.systemTurns && messages[i - 1]?.at("role").value === "user")) {
      role.refuse('"system" is not allowed here. Use the top-level system field.');
    }
    const content = message.at("content");
    if (typeof content.value === "string") refuseBlank(content);
    else checkBlocks(requireItems(content), ids);
  }
  const last = messages.at(-1);
  if (model.noPrefill && last?.at("role").value === "assistant") last.refuse("this model does not support prefill.");
  const system = blocksIn(body.at("system"));
  checkBlocks(system, ids);
  const blocks = [...body.at("tools").items(), ...system, ...messages.flatMap((each) => blocksIn(each.at("content")))];
  limit(
    body,
    blocks.filter((block) => block.at("cache_control").given),
    4,
    "blocks with cache_control",
  );
}

function checkBlocks(blocks: readonly Field[], ids: Set<string>): void {
  let pastResults = false;
  for (const block of blocks) {
    const type = block.at("type").value;
    checkAnthropicFiles(block);
    if (type === "text") refuseBlank(block.at("text"));
    if (type === "thinking") refuseBlank(block.at("signature"));
    if (type === "tool_use") checkCall(block, ids);
    if (type === "tool_result") {
      if (pastResults) block.refuse("tool_result blocks must come before any other.");
      block.at("tool_use_id").text();
      checkBlocks(blocksIn(block.at("content")), ids);
    } else pastResults = true;
  }
}

function checkCall(block: Field, ids: Set<string>): void {
  const id = block.at("id");
  requireMatch(id, /^[a-zA-Z0-9_-]+$/);
  if (ids.has(id.text())) id.refuse("tool_use ids must be unique.");
  ids.add(id.text());
  requireMatch(block.at("name"), TOOL_NAME);
  block.at("input").object();
}

function blocksIn(content: Field): Field[] {
  return typeof content.value === "string" ? [] : content.items();
}
