// Handles one HTTP request to the loopback server.
import { randomBytes } from "node:crypto";
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { text as readText } from "node:stream/consumers";
import { messageOf } from "../base/errors.ts";
import { type Json, type JsonObject, tryParse } from "../base/json.ts";
import type { Reply } from "../models/model.ts";
import { type Envelope, type Failure, RequestError } from "../models/server/codec.ts";
import { Field } from "../models/server/field.ts";
import type { Accepted, Api, Incoming } from "./apis/api.ts";
import { type Player, replyOf, type ScriptedError, streamReply } from "./script.ts";
import { fromTextForm, toTextForm } from "./text-form.ts";

export type LoopbackRequest = {
  /** The path and the query. */
  url: string;
  headers: IncomingHttpHeaders;
  /** `null` if it was empty or not JSON. */
  body: Json;
  /** Why the request was refused, if it was. A refused request uses no step. */
  refused?: string;
};

export type ServerState = {
  api: Api;
  served: string;
  player: Player;
  textCalls: boolean;
  requests: LoopbackRequest[];
  signIns: LoopbackRequest[];
};

export async function exchange(state: ServerState, message: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method = "", url = "", headers } = message;
  const record: LoopbackRequest = { url, headers, body: tryParse(await readText(message)) ?? null };
  const id = randomBytes(8).toString("hex");
  const incoming: Incoming = {
    id,
    served: state.served,
    method,
    url: new URL(url, `http://${headers.host}`),
    headers,
    body: new Field(record.body),
  };
  const signIn = state.api.signIn?.(incoming);
  (signIn ? state.signIns : state.requests).push(record);
  if (signIn) return sendJson(response, signIn.status, signIn.body);
  let accepted: Accepted;
  try {
    accepted = state.api.accept(incoming);
    refuseLoneSurrogates(record.body);
  } catch (error) {
    record.refused = messageOf(error);
    return sendFailure(state.api, response, failureOf(error));
  }
  const envelope = { id, created: Math.floor(Date.now() / 1000), ...accepted };
  await answer(state, envelope, response).catch((error) => sendFailure(state.api, response, failureOf(error)));
}

async function answer(
  { api, player, textCalls }: ServerState,
  envelope: Envelope & Accepted,
  response: ServerResponse,
): Promise<void> {
  const left = new AbortController();
  response.once("close", () => response.writableEnded || left.abort());
  const { instructions, messages, tools, toolChoice, output, settings, stream } = textCalls
    ? fromTextForm(envelope.request)
    : envelope.request;
  const step = await player.next({
    instructions,
    messages,
    tools,
    toolChoice,
    output,
    settings: { ...settings, stream },
    signal: left.signal,
  });
  const scripted = textCalls ? toTextForm(replyOf(step)) : replyOf(step);
  const reply = envelope.adaptReply?.(scripted) ?? scripted;
  const begun = stream && Boolean(step.text || step.reasoning || step.calls?.length);
  if (step.error instanceof Error && !begun) response.destroy();
  else if (step.error !== undefined && !begun) sendFailure(api, response, scriptedFailure(step.error));
  else if (stream) await sendStream(api, envelope, { reply, error: step.error }, response, left.signal);
  else sendJson(response, 200, api.codec.whole(reply, envelope));
}

async function sendStream(
  api: Api,
  envelope: Envelope,
  { reply, error }: { reply: Reply; error: ScriptedError | undefined },
  response: ServerResponse,
  signal: AbortSignal,
): Promise<void> {
  const events = api.codec.stream(envelope);
  response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" });
  response.write(events.start());
  await streamReply(reply, (delta) => response.write(events.delta(delta)), signal);
  // Ending the socket sends what was written, and leaves the response unfinished.
  if (error instanceof Error) response.socket?.end();
  else response.end(error === undefined ? events.end(reply) : events.fail(scriptedFailure(error)));
}

type TimedFailure = Failure & { retryAfterMs?: number };

function scriptedFailure(error: ScriptedError): TimedFailure {
  if (typeof error === "string" || error instanceof Error) return failureOf(error);
  return { ...error, message: error.message ?? `HTTP ${error.status}` };
}

/** A fault in the script is a 400 too, so that no client tries again. */
function failureOf(error: unknown): Failure {
  return error instanceof RequestError ? error : { status: 400, message: messageOf(error) };
}

function sendFailure(api: Api, response: ServerResponse, failure: TimedFailure): void {
  if (response.destroyed) return;
  if (failure.retryAfterMs !== undefined) response.setHeader("retry-after-ms", failure.retryAfterMs);
  sendJson(response, api.errorsInBody ? 200 : failure.status, api.codec.error(failure));
}

function sendJson(response: ServerResponse, status: number, body: JsonObject): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function refuseLoneSurrogates(value: Json): void {
  if (typeof value === "string" && !value.isWellFormed()) {
    throw new RequestError("The body is not valid JSON: a string has half of a surrogate pair.");
  }
  if (typeof value === "object" && value !== null) Object.entries(value).flat().forEach(refuseLoneSurrogates);
}
