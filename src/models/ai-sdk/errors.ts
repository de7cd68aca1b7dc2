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

/** How the packages, and Google's library under them, report credentials that are missing or refused. */
const NO_CREDENTIALS = /^AWS (SigV4|credential)|default credentials|invalid_grant/;
/** Bedrock's package throws a plain error when its binary stream is cut off or damaged. */
const BROKEN_STREAM = /event-stream frame|checksum/;

export function toModelError(id: string, error: unknown, secrets: readonly string[] = []): ModelError {
  const failure = error instanceof ModelError ? error : classifySdkError(error);
  const message = sanitise(failure.message, [...secrets, ...likelyKeys(failure.message)]);
  return new ModelError(failure.code, `${id}: ${message}`, failure);
}

function classifySdkError(error: unknown): ModelError {
  // An error inside a stream is the provider's own JSON.
  if (!(error instanceof Error)) return classify({ error: streamed(error) }, 200) ?? badReply(messageOf(error));
  const { name, message, statusCode: status = 0, responseHeaders, responseBody } = error as SdkError;
  if (name === "AI_LoadAPIKeyError" || NO_CREDENTIALS.test(message)) return new ModelError("auth", message);
  if (status >= 300) {
    return httpError({ status, header: (header) => responseHeaders?.[header] }, responseBody || message, classify);
  }
  if (name === "AI_UnsupportedFunctionalityError") return new ModelError("unsupported_input", message);
  if (/^AI_(JSONParse|TypeValidation|InvalidResponseData|EmptyResponseBody)Error$/.test(name)) return badReply(message);
  // A package that refuses its options quotes them all before it says what is wrong, and they may hold keys.
  const cause = error.cause ? messageOf(error.cause).replace(/Value: .*\n/, "") : "";
  const reason = message.includes(cause) ? message : `${message} (${cause})`;
  // A connection that breaks in mid-stream comes straight from fetch, as a TypeError with a cause.
  if (name === "AI_APICallError" || (error instanceof TypeError && error.cause) || BROKEN_STREAM.test(message)) {
    return new ModelError("network", reason, { retryable: true });
  }
  return new ModelError("bad_request", reason);
}

function streamed(error: unknown): Json {
  const detail = isObject(error) && isObject(error.error) ? error.error : error;
  if (!isObject(detail)) return detail as Json;
  // Bedrock gives a passing fault in its model the status 424, which elsewhere would be final.
  return { ...detail, status_code: detail.statusCode === 424 ? 503 : detail.statusCode } as Json;
}

/** A provider may have found its key for itself, so this takes whatever looks like one, in case a server echoes it. */
function likelyKeys(message: string): string[] {
  const variables = Object.entries(process.env).filter(([name]) => /KEY|TOKEN|SECRET/.test(name));
  return [...variables.map(([, value = ""]) => value), ...(message.match(/\bsk-[\w-]{8,}/g) ?? [])];
}
