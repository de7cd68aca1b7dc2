import type { JsonObject } from "../../base/json.ts";
import type { Failure } from "./codec.ts";

/** The error body that Chat Completions and Responses share. */
export function openaiError({ status, message, code, param }: Failure): { error: JsonObject } {
  const type = status >= 500 ? "server_error" : status === 429 ? "rate_limit_error" : "invalid_request_error";
  return { error: { message, type, param: param ?? null, code: code ?? null } };
}
