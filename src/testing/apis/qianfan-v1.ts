// Qianfan's older API, with the checks that Baidu's server makes.
import { isObject, type JsonObject, tryParse } from "../../base/json.ts";
import { v1Model } from "../../models/qianfan/v1-models.ts";
import { type ClientRequest, type Failure, RequestError } from "../../models/server/codec.ts";
import { Field } from "../../models/server/field.ts";
import { stream, whole } from "../../models/server/qianfan/v1-reply.ts";
import { decodeNative, V1_PATH } from "../../models/server/qianfan/v1-request.ts";
import { requireItems } from "../../models/server/request-parts.ts";
import { API_KEY, type Api, type Incoming, refuseBlank } from "./api.ts";
import { checkSampling } from "./qianfan.ts";
import { credentials, isSigned, type QianfanAuth, tokenEndpoints } from "./qianfan-auth.ts";

const CHAT_PATH = `${V1_PATH}/chat/`;

export function qianfanV1(auth: QianfanAuth = "iam"): Api {
  const tokens = new Set([API_KEY]);
  return {
    defaultModel: "ERNIE-3.5-8K",
    basePath: "",
    env: (origin) => ({ ...credentials(auth, origin), QIANFAN_BASE_URL: origin }),
    codec: { whole, stream: (envelope) => stream(envelope, error), error },
    errorsInBody: true,
    signIn: tokenEndpoints(tokens),
    accept(incoming) {
      const { body, url } = incoming;
      checkAccess(incoming, tokens);
      const endpoint = url.pathname.slice(CHAT_PATH.length);
      checkSampling(body);
      body.at("max_output_tokens").given?.number(2, 2048);
      checkFunctions(body, endpoint);
      checkMessages(body.at("messages"));
      return { request: decode(body, endpoint) };
    },
  };
}

function checkAccess(incoming: Incoming, tokens: ReadonlySet<string>): void {
  const { method, url } = incoming;
  if (!url.pathname.startsWith(CHAT_PATH)) throw new RequestError("Unsupported openapi method", { code: "3" });
  if (method !== "POST") throw new RequestError("Invalid HTTP method", { code: "336101" });
  const token = url.searchParams.get("access_token");
  if (token === null && !isSigned(incoming)) throw new RequestError("IAM certification failed", { code: "14" });
  if (token !== null && !tokens.has(token)) throw new RequestError("Access token invalid", { code: "110" });
}

function checkFunctions(body: Field, endpoint: string): void {
  const functions = body.at("functions").given;
  const model = v1Model(endpoint);
  if (!model.functions) functions?.refuse("is not supported by this model.");
  if (!functions || !model.toolChoice) body.at("tool_choice").given?.refuse("is not supported here.");
  if (functions) body.at("system").given?.refuse("cannot be used together with functions.", { code: "336104" });
  for (const definition of functions ? requireItems(functions) : []) {
    definition.at("description").text();
    definition.at("parameters").at("properties").object();
  }
}

function checkMessages(list: Field): void {
  const messages = list.items();
  if (messages.length % 2 === 0) list.refuse("the length must be an odd number.", { code: "336006" });
  for (const [i, message] of messages.entries()) {
    const role = message.at("role");
    const roles = i % 2 === 1 ? ["assistant"] : i === 0 ? ["user"] : ["user", "function"];
    if (!roles.includes(role.text())) role.refuse(`must be ${roles.join(" or ")} here.`, { code: "336006" });
    const call = message.at("function_call").given;
    const content = message.at("content");
    if (call) {
      refuseBlank(call.at("name"));
      call.at("arguments").text();
    } else if (i === messages.length - 1) refuseBlank(content);
    else if (content.text() === "") content.refuse("must not be empty.");
    if (role.value !== "function") continue;
    message.at("name").text();
    if (!isObject(tryParse(content.text()))) content.refuse("must be the text of a JSON object.");
  }
}

function decode(body: Field, endpoint: string): ClientRequest {
  const request = decodeNative(body, endpoint);
  const messages = request.messages.map((message) =>
    message.role === "tool" ? { ...message, ...unwrap(message.text) } : message,
  );
  return { ...request, messages };
}

/** v1 wraps each result in an object. This unwraps it, so that a script sees the same as on other providers. */
function unwrap(text: string): { text: string; isError?: boolean } {
  const content = new Field(tryParse(text));
  const [key, ...others] = Object.keys(content.object());
  const value = key === undefined || others.length > 0 ? undefined : content.at(key).value;
  if (typeof value !== "string") return { text };
  if (key === "error") return { text: value, isError: true };
  return { text: key === "result" ? value : text };
}

/** Unlike the gateway's, these make a client try again, as Baidu's own do. */
const CODES: Readonly<Record<number, number>> = { 401: 110, 403: 6, 429: 336501 };

function error({ status, message, code }: Failure): JsonObject {
  return { error_code: Number(code) || (CODES[status] ?? (status >= 500 ? 336100 : 336003)), error_msg: message };
}
