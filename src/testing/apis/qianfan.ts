import { chatServer } from "../../models/server/chat/index.ts";
import { RequestError } from "../../models/server/codec.ts";
import type { Field } from "../../models/server/field.ts";
import { API_KEY, type Api, refuseBlank, requireMatch, requireRoute } from "./api.ts";
import { decodeChat } from "./chat.ts";
import { credentials, type QianfanAuth, tokenEndpoints } from "./qianfan-auth.ts";
import { limit } from "./schemas.ts";

export function qianfanV2(auth: QianfanAuth = "key"): Api {
  const tokens = new Set([API_KEY]);
  return {
    defaultModel: "ernie-5.1",
    basePath: "",
    env: (origin) => ({ ...credentials(auth, origin), QIANFAN_V2_BASE_URL: origin }),
    codec: chatServer,
    signIn: tokenEndpoints(tokens),
    accept(incoming) {
      requireRoute(incoming, "/v2/chat/completions");
      if (!tokens.has(incoming.headers.authorization?.replace(/^Bearer /, "") ?? "")) {
        throw new RequestError("The token is missing or wrong.", { status: 401, code: "invalid_iam_token" });
      }
      const request = decodeChat(incoming.body);
      checkSampling(incoming.body);
      checkMessages(incoming.body.at("messages").items());
      return { request };
    },
  };
}

export function checkSampling(body: Field): void {
  const temperature = body.at("temperature").given;
  if (temperature?.number(0, 1) === 0) temperature.refuse("must be above 0.");
  body.at("top_p").given?.number(0, 1);
  body.at("penalty_score").given?.number(1, 2);
  const stops = body.at("stop").items();
  limit(body.at("stop"), stops, 4, "strings");
  for (const stop of stops) requireMatch(stop, /^.{1,20}$/su);
}

function checkMessages(messages: readonly Field[]): void {
  const invalid = { code: "invalid_messages" };
  for (const [i, message] of messages.entries()) {
    const content = message.at("content");
    if (i > 0 && message.at("role").value === "system") message.refuse("a system message must come first.", invalid);
    if (content.value === "" && !message.at("tool_calls").given) content.refuse("must not be empty.", invalid);
    if (i === messages.length - 1 && typeof content.value === "string") refuseBlank(content);
  }
}
