// Reads requests of Qianfan's v1 API.
import { chatServer } from "../chat/index.ts";
import type { ClientRequest } from "../codec.ts";
import { Field } from "../field.ts";
import { withOpenaiFields } from "./common.ts";
import { readFunctionPrompt } from "./function-prompt.ts";

export const V1_PATH = "/rpc/2.0/ai_custom/v1/wenxinworkshop";

/** `endpoint` is the last segment of the URL, which names the model. */
export function decode(json: unknown, endpoint: string): ClientRequest {
  const body = new Field(json);
  const prompt = body.at("functions").given ? undefined : readFunctionPrompt(body.at("messages").items());
  if (!prompt) return decodeNative(body, endpoint);
  return { ...decodeNative(new Field({ ...body.object(), ...prompt }), endpoint), callsAsText: true };
}

/** Apart from a few fields, this is the `functions` form of Chat Completions. */
export function decodeNative(body: Field, endpoint: string): ClientRequest {
  if (body.at("tools").items().length > 0) {
    body.at("tools").refuse('is not supported on v1. Send "functions", or use v2.', { code: "unsupported" });
  }
  const request = chatServer.decode({
    ...withOpenaiFields(body.value),
    ...{ system: undefined, tools: undefined, tool_choice: undefined, max_output_tokens: undefined },
    model: endpoint,
    function_call: body.at("tool_choice").given?.object(),
    max_tokens: body.at("max_output_tokens").given?.whole(1),
    response_format: { type: body.at("response_format").given?.oneOf("text", "json_object") ?? "text" },
  });
  const instructions = [body.at("system").given?.text(), request.instructions].filter(Boolean).join("\n\n");
  return { ...request, instructions };
}
