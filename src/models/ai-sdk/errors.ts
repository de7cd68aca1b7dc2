// Converts the AI SDK's errors to `ModelError`s, with the same codes as for any other model.
import { messageOf } from "../../base/errors.ts";
import { isObject, type Json } from "../../base/json.ts";
import { httpError } from "../http/attempt.ts";
import { badReply, classify, sanitise } from "../http/classify.ts";
import { ModelError } from "../model.ts";

type SdkError = Error & {
  statusCode?: number;
  responseHeaders?: Record<string, string>;
  responseBody?: string;
};

export function toModelError(id: string, error: unknown): ModelError {
  const failure = error instanceof ModelError ? error : classifySdkError(error);
  return new ModelError(failure.code, `${id}: ${sanitise(failure.message, likelyKeys(failure.message))}`, failure);
}

function classifySdkError(error: unknown): ModelError {
  // An error inside a stream is the provider's own JSON.
  if (!(error instanceof Error)) return classify({ error: streamed(error) }, 200) ?? badReply(messageOf(error));
  const { name, message, statusCode: status = 0, responseHeaders, responseBody } = error as SdkError;
  if (status >= 300) {
    return httpError({ status, header: (header) => responseHeaders?.[header] }, responseBody || message, classify);
  }
  if (name === "AI_LoadAPIKeyError") return new ModelError("auth", message);
  if (name === "AI_UnsupportedFunctionalityError") return new ModelError("unsupported_input", message);
  if (/^AI_(JSONParse|TypeValidation|InvalidResponseData|EmptyResponseBody)Error$/.test(name)) return badReply(message);
  // A connection that breaks in mid-stream comes straight from fetch, as a TypeError with a cause.
  if (name === "AI_APICallError" || (error instanceof TypeError && error.cause)) {
    const reason = error.cause ? `${message} (${messageOf(error.cause)})` : message;
    return new ModelError("network", reason, { retryable: true });
  }
  return new ModelError("bad_request", message);
}

function streamed(error: unknown): Json {
  const detail = isObject(error) && isObject(error.error) ? error.error : error;
  return (isObject(detail) ? { ...detail, status_code: detail.statusCode } : detail) as Json;
}

/** The provider's key is not accessible, so this finds anything that looks like a key, in case a server echoes it. */
function likelyKeys(message: string): string[] {
  const variables = Object.entries(process.env).filter(([name]) => /KEY|TOKEN|SECRET/.test(name));
  return [...variables.map(([, value = ""]) => value), ...(message.match(/\bsk-[\w-]{8,}/g) ?? [])];
}
