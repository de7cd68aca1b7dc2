// Turns an error that a handler threw into an HTTP status, and a body in the format that the route's clients expect.
import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { BylawError } from "../base/errors.ts";
import type { JsonObject } from "../base/json.ts";
import { anthropicServer } from "../models/server/anthropic/index.ts";
import { type Failure, RequestError } from "../models/server/codec.ts";
import { openaiError } from "../models/server/openai-error.ts";

/** Statuses for the runtime errors that a request can cause. Any other error is a 500. */
const STATUSES: Readonly<Record<string, number>> = {
  invalid_argument: 400,
  invalid_decision: 400,
  run_not_found: 404,
  already_decided: 409,
  definition_changed: 409,
  invalid_definition: 409,
  thread_busy: 409,
  thread_not_found: 404,
  wrong_agent: 409,
  gateway_run: 409,
};

export function refusal(status: number, code: string, message: string): RequestError {
  return new RequestError(message, { status, code });
}

/** The server's own errors may name paths and hosts, so they go to `report` and the client gets only a code. */
export function failureOf(error: unknown, report: (error: unknown) => void): Failure {
  if (error instanceof RequestError) return error;
  const { code, message } = error instanceof BylawError ? error : { code: "internal_error", message: "" };
  const status = STATUSES[code];
  if (status) return { status, code, message };
  report(error);
  return { status: 500, code, message: "The server failed. Its log has the cause." };
}

export function errorResponse(c: Context, failure: Failure): Response {
  if (failure.status === 401) c.header("www-authenticate", "Bearer");
  if (failure.status === 429 || failure.status === 503) c.header("retry-after", "1");
  return c.body(JSON.stringify(errorBody(c, failure)), failure.status as ContentfulStatusCode, {
    "content-type": "application/json",
  });
}

function errorBody({ req }: Context, failure: Failure): JsonObject {
  if (!req.path.startsWith("/v1/")) return { error: { code: failure.code ?? "error", message: failure.message } };
  const isAnthropic = req.path.startsWith("/v1/messages") || req.header("anthropic-version") !== undefined;
  return isAnthropic ? anthropicServer.error(failure) : openaiError(failure);
}
