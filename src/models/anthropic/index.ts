// Anthropic's Messages API.

import type { JsonSchema } from "../../base/json.ts";
import { memoise } from "../../base/memoise.ts";
import type { Dialect } from "../http/dialect.ts";
import { historyEncoder } from "../wire/history.ts";
import { withHostedTools } from "../wire/hosted-tools.ts";
import { type Fields, requestBody } from "../wire/json.ts";
import { CACHE_MARKS, fixProfile, type Profile } from "../wire/profile.ts";
import { ReplyBuilder } from "../wire/reply.ts";
import { type FittedSettings, fitSettings } from "../wire/settings.ts";
import { closedSchema } from "../wire/strict.ts";
import { toolsEncoder } from "../wire/tools.ts";
import { anthropicWriter } from "./blocks.ts";
import { AnthropicDecoder } from "./decoder.ts";
import { canThinkOnBudget, thinkingOf } from "./thinking.ts";

/** `max_tokens` is required, and thinking counts against it. */
const DEFAULT_MAX_TOKENS = 32_000;

export function anthropicDialect(model: string, profile: Profile): Dialect {
  const encodeHistory = historyEncoder(profile, anthropicWriter);
  const encodeOutput = memoise((output: JsonSchema) => (output.type === "object" ? closedSchema(output) : undefined));
  // Strict tools share small limits on their number and size, past which the whole request fails.
  const encodeTools = toolsEncoder({ ...profile, strictSchemas: false }, ({ name, description }, { schema }) => ({
    name,
    description,
    input_schema: schema,
  }));
  const cacheControl = CACHE_MARKS[profile.cache];

  return {
    encode(request, on) {
      const { instructions, settings } = request;
      const limit = Math.min(settings.maxTokens ?? DEFAULT_MAX_TOKENS, profile.maxOutputTokens ?? Infinity);
      const canThink = profile.effortStyle !== "budget" || canThinkOnBudget(request.messages, limit);
      const efforts = canThink ? profile.efforts : [];
      // Claude takes a temperature or `top_p`, and not both.
      const hints = profile.hints.filter((hint) => hint !== "top_p" || settings.temperature === undefined);
      const fitted = fitSettings(request, { ...profile, efforts, hints }, on, "messages");
      const { effort, temperature, choice, output, extra, hosted } = fitted;
      const tools = encodeTools(request.tools);
      const schema = output && encodeOutput(output);
      const thinking = effort && thinkingOf(effort, profile, limit);
      const config = {
        ...(thinking?.type === "adaptive" && { effort }),
        ...(schema && { format: { type: "json_schema", schema } }),
      };
      const fields = {
        model,
        stream: profile.streams && settings.stream !== false,
        max_tokens: limit,
        temperature,
        thinking,
        output_config: Object.keys(config).length > 0 ? config : undefined,
        tool_choice: choice ? toolChoice(choice) : hosted?.choice,
        // This caches the conversation so far. The mark on `system` caches the part that all conversations share.
        cache_control: cacheControl,
        system: instructions.trim() ? [{ type: "text", text: instructions, cache_control: cacheControl }] : undefined,
      };
      const lists = { tools: withHostedTools(tools.json, hosted), messages: encodeHistory(request.messages, on) };
      return {
        body: requestBody(fields, lists, extra),
        decoder: (emit) => new AnthropicDecoder(new ReplyBuilder({ profile, tools }, emit)),
      };
    },
    relax(refusal) {
      const fixed = fixProfile(profile, refusal);
      return fixed && anthropicDialect(model, fixed);
    },
  };
}

function toolChoice(choice: NonNullable<FittedSettings["choice"]>): Fields {
  if (typeof choice === "object") return { type: "tool", ...choice };
  return { type: choice === "required" ? "any" : "none" };
}
