// Turns an error that a handler threw into an HTTP status, and a body in the format that the route's clients expect.
import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { BylawError } from "../base/errors.ts";
import type { JsonObject } from "../base/json.ts";
import { anthropicServer } from "../models/server/anthropic/index.ts";
import { type Failure, RequestError } from "../models/server/codec.ts";
import { openaiError } from "../models/server/openai-error.ts";
import { BEARER_PATH, OAUTH_PATH, oauthError } from "../models/server/qianfan/sign-in.ts";
import { v1Error } from "../models/server/qianfan/v1-reply.ts";
import { V1_PATH } from "../models/server/qianfan/v1-request.ts";
import { UNVERSIONED } from "./gateway/paths.ts";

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
  // Qianfan's v1 reports errors with status 200, and its SDK reads their codes from no other.
  const status = isUnder(c.req.path, V1_PATH) ? 200 : (failure.status as ContentfulStatusCode);
  return c.body(JSON.stringify(errorBody(c, failure)), status, { "content-type": "application/json" });
}

function errorBody({ req }: Context, failure: Failure): JsonObject {
  const { path } = req;
  if (isUnder(path, V1_PATH)) return v1Error(failure);
  if (path === OAUTH_PATH) return oauthError(failure.message);
  if (path === BEARER_PATH) return { code: failure.code ?? "error", message: failure.message };
  if (!isUnder(path, "/v1", "/v2", ...UNVERSIONED)) {
    return { error: { code: failure.code ?? "error", message: failure.message } };
  }
  const isAnthropic = isUnder(path, "/v1/messages", "/messages") || req.header("anthropic-version") !== undefined;
  return isAnthropic ? anthropicServer.error(failure) : openaiError(failure);
}

function isUnder(path: string, ...roots: readonly string[]): boolean {
  return roots.some((root) => path === root || path.startsWith(`${root}/`));
}
