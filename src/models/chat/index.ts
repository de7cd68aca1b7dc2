// Chat Completions, as OpenAI and every compatible server speak it.
import type { Dialect } from "../http/dialect.ts";
import type { ModelRequest } from "../model.ts";
import { historyEncoder } from "../wire/history.ts";
import { withHostedTools } from "../wire/hosted-tools.ts";
import { type Fields, requestBody, toWire } from "../wire/json.ts";
import { CACHE_MARKS, type Effort, fixProfile, type Profile } from "../wire/profile.ts";
import { ReplyBuilder } from "../wire/reply.ts";
import { fitSettings } from "../wire/settings.ts";
import { outputEncoder, toolsEncoder, type WireSchema } from "../wire/tools.ts";
import { ChatDecoder } from "./decoder.ts";
import { chatWriter, instructionsMessage } from "./messages.ts";

export function chatDialect(model: string, profile: Profile): Dialect {
  const strictness = ({ strict }: WireSchema): Fields => (profile.strictSchemas ? { strict } : {});
  const encodeHistory = historyEncoder(profile, chatWriter(profile));
  const encodeOutput = outputEncoder(profile);
  const encodeTools = toolsEncoder(profile, ({ name, description }, input) => ({
    type: "function",
    function: { name, description, parameters: input.schema, ...strictness(input) },
  }));

  return {
    encode(request, on) {
      const { instructions, settings } = request;
      const { effort, temperature, maxTokens, choice, output, extra, hosted } = fitSettings(
        request,
        profile,
        on,
        "chat",
      );
      const tools = encodeTools(request.tools);
      const answer = output && encodeOutput(output);
      const stream = profile.streams && settings.stream !== false;
      const fields = {
        model,
        stream,
        stream_options: stream && profile.streamUsage ? { include_usage: true } : undefined,
        temperature,
        [profile.maxTokensField]: maxTokens,
        ...(effort && effortFields(effort, profile)),
        tool_choice: typeof choice === "object" ? { type: "function", function: choice } : (choice ?? hosted?.choice),
        // The server moves this mark to the end of the conversation, so no earlier message has to change.
        cache_control: CACHE_MARKS[profile.cache],
        response_format: answer && {
          type: "json_schema",
          json_schema: { name: "answer", schema: answer.schema, ...strictness(answer) },
        },
      };
      const system = instructions.trim() && `${toWire(instructionsMessage(instructions, profile))},`;
      const messages = system + encodeHistory(request.messages, on);
      const decoding = { profile, tools, restoreAnswer: answer?.restore };
      const minTokens = profile.truncatesPrompts ? minTokensIn(request) : 0;
      return {
        body: requestBody(fields, { tools: withHostedTools(tools.json, hosted), messages }, extra),
        decoder: (emit) => new ChatDecoder(new ReplyBuilder(decoding, emit), profile, minTokens),
      };
    },
    relax(refusal) {
      const fixed = fixProfile(profile, refusal);
      return fixed && chatDialect(model, fixed);
    },
  };
}

function effortFields(effort: Effort, { effortStyle }: Profile): Fields {
  if (effortStyle === "openrouter") return { reasoning: { effort } };
  if (effortStyle !== "deepseek") return { reasoning_effort: effort };
  return effort === "none" ? { thinking: { type: "disabled" } } : { reasoning_effort: effort };
}

/** Half of the usual estimate of four characters a token. */
function minTokensIn({ instructions, messages }: ModelRequest): number {
  const chars = messages.reduce((sum, message) => sum + (message.role === "assistant" ? 0 : message.text.length), 0);
  return Math.floor((instructions.length + chars) / 8);
}
