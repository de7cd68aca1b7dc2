// The rules that every Chat Completions server has.
import { chatServer } from "../../models/server/chat/index.ts";
import type { ClientRequest } from "../../models/server/codec.ts";
import type { Field } from "../../models/server/field.ts";
import { TOOL_NAME } from "../../models/server/tools.ts";
import { type Accepted, type Api, type Incoming, keyAndUrl, requireKey, requireMatch, requireRoute } from "./api.ts";

export type VendorRules = (incoming: Incoming, request: ClientRequest) => Accepted;

export function chatApi(envPrefix: string, defaultModel: string, rules: VendorRules): Api {
  return {
    defaultModel,
    basePath: "/v1",
    env: keyAndUrl(envPrefix),
    codec: chatServer,
    accept(incoming) {
      requireRoute(incoming, "/v1/chat/completions");
      requireKey(incoming);
      return rules(incoming, decodeChat(incoming.body));
    },
  };
}

export function decodeChat(body: Field): ClientRequest {
  const request = chatServer.decode(body.value);
  for (const tool of body.at("tools").items()) tool.at("type").given?.oneOf("function");
  if (request.tools.length === 0) body.at("tool_choice").given?.refuse("is only allowed when tools are given.");
  for (const message of body.at("messages").items()) {
    if (!message.at("content").given && !message.at("tool_calls").items()[0] && !message.at("function_call").given) {
      message.at("content").refuse("is required, except beside tool calls.");
    }
    if (message.at("role").value === "tool") message.at("tool_call_id").text();
  }
  for (const call of callsIn(body)) {
    call.at("id").text();
    requireMatch(call.at("function").at("name"), TOOL_NAME);
    call.at("function").at("arguments").text();
  }
  return request;
}

export function callsIn(body: Field): Field[] {
  return body
    .at("messages")
    .items()
    .flatMap((message) => message.at("tool_calls").items());
}
