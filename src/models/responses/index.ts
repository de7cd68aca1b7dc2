// OpenAI's Responses API, with nothing stored on the server: each request holds the whole conversation.
import type { Dialect } from "../http/dialect.ts";
import { historyEncoder } from "../wire/history.ts";
import { withHostedTools } from "../wire/hosted-tools.ts";
import { requestBody } from "../wire/json.ts";
import { fixProfile, type Profile } from "../wire/profile.ts";
import { ReplyBuilder } from "../wire/reply.ts";
import { fitSettings, warnOfChange } from "../wire/settings.ts";
import { outputEncoder, toolsEncoder } from "../wire/tools.ts";
import { ResponsesDecoder } from "./decoder.ts";
import { responsesWriter } from "./items.ts";

const MIN_OUTPUT_TOKENS = 16;

export function responsesDialect(model: string, profile: Profile): Dialect {
  const encodeHistory = historyEncoder(profile, responsesWriter(profile));
  const encodeOutput = outputEncoder(profile);
  // Left out, `strict` would default to true.
  const encodeTools = toolsEncoder(profile, ({ name, description }, { schema, strict }) => ({
    type: "function",
    name,
    description,
    parameters: schema,
    strict,
  }));

  return {
    encode(request, on) {
      const { instructions, settings } = request;
      const fitted = fitSettings(request, profile, on, "responses");
      const { effort, temperature, maxTokens, choice, output, hosted } = fitted;
      const { verbosity, ...extra } = fitted.extra;
      const tools = encodeTools(request.tools);
      const answer = output && encodeOutput(output);
      const outputTokens = maxTokens && Math.max(maxTokens, MIN_OUTPUT_TOKENS);
      warnOfChange("maxTokens", maxTokens, outputTokens, on);
      const fields = {
        model,
        stream: profile.streams && settings.stream !== false,
        store: false,
        include:
          profile.reasons === "never" || !profile.encryptedReasoning ? undefined : ["reasoning.encrypted_content"],
        instructions: instructions || undefined,
        temperature,
        max_output_tokens: outputTokens,
        reasoning: effort && { effort },
        tool_choice: typeof choice === "object" ? { type: "function", ...choice } : (choice ?? hosted?.choice),
        text: (answer ?? verbosity) && {
          verbosity,
          format: answer && { type: "json_schema", name: "answer", schema: answer.schema, strict: answer.strict },
        },
      };
      const decoding = { profile, tools, restoreAnswer: answer?.restore };
      const lists = { tools: withHostedTools(tools.json, hosted), input: encodeHistory(request.messages, on) };
      return {
        body: requestBody(fields, lists, extra),
        decoder: (emit) => new ResponsesDecoder(new ReplyBuilder(decoding, emit)),
      };
    },
    relax(refusal) {
      const fixed = fixProfile(profile, refusal);
      return fixed && responsesDialect(model, fixed);
    },
  };
}
