// The `fetch` of both HTTP transports. It has no time limits, sends the login's token, and keeps big integers.
import { type FetchLike, isJSONRPCNotification, isJSONRPCRequest } from "@modelcontextprotocol/client";
import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import { tryParse } from "../../base/json.ts";
import { quoteBigIntegers } from "./exact.ts";
import type { Authorizer } from "./oauth/authorizer.ts";

const EVENT_STREAM = "text/event-stream";

type Dispatcher = { dispatch(options: object, handler: unknown): boolean };

/** Where Node's `fetch` keeps the dispatcher that it uses by default. A program may put its own there, for a proxy. */
const GLOBAL_DISPATCHER: unique symbol = Symbol.for("undici.globalDispatcher.1");

/** Node's `fetch` gives up on headers or a body after 300 s of silence. Only a dispatcher can lift that. */
const withoutTimeouts: Dispatcher = {
  dispatch(options, handler) {
    const usual = (globalThis as typeof globalThis & { [GLOBAL_DISPATCHER]: Dispatcher })[GLOBAL_DISPATCHER];
    return usual.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
};

export function serverFetch(authorizer: Authorizer): FetchLike {
  const rewrite = (data: string): string => quoteBigIntegers(authorizer.hideTokens(data));
  // The SDK does not abort a cancelled call's request. It only sends a notification, which also passes through here.
  const unanswered = new Map<unknown, AbortController>();
  return async (url, init) => {
    const message = typeof init?.body === "string" ? tryParse(init.body) : undefined;
    if (isJSONRPCNotification(message) && message.method === "notifications/cancelled") {
      unanswered.get(message.params?.requestId)?.abort();
    }
    const id = isJSONRPCRequest(message) ? message.id : undefined;
    const cancel = new AbortController();
    if (id !== undefined) unanswered.set(id, cancel);
    const response = await authorizer
      .fetch(url, { ...init, dispatcher: withoutTimeouts } as RequestInit, cancel.signal)
      .finally(() => unanswered.delete(id));
    return rewriteMessages(response, rewrite);
  };
}

/** A JSON body becomes a one-event stream, so that a transport detects a missing response there too. */
async function rewriteMessages(response: Response, rewrite: (data: string) => string): Promise<Response> {
  const write = ({ id, event = "message", data }: EventSourceMessage): string => {
    // An `endpoint` event holds a URL, which must stay as it is even if the token is in it.
    const text = event === "message" ? rewrite(data) : data;
    // A line break in JSON is only ever white space.
    return `${id ? `id: ${id}\n` : ""}event: ${event}\ndata: ${text.replace(/[\r\n]/g, " ")}\n\n`;
  };
  const type = response.status === 200 ? response.headers.get("content-type")?.toLowerCase() : undefined;
  if (type?.startsWith(EVENT_STREAM)) {
    return new Response(response.body?.pipeThrough(new TextDecoderStream()).pipeThrough(mapEvents(write)), response);
  }
  if (!type?.startsWith("application/json")) return response;
  const headers = new Headers(response.headers);
  headers.set("content-type", EVENT_STREAM);
  return new Response(write({ data: await response.text() }), { headers });
}

function mapEvents(write: (event: EventSourceMessage) => string): TransformStream<string, Uint8Array> {
  let parser: EventSourceParser;
  return new TransformStream({
    start(stream) {
      parser = createParser({
        onRetry: (ms) => stream.enqueue(Buffer.from(`retry: ${ms}\n`)),
        onEvent: (event) => stream.enqueue(Buffer.from(write(event))),
      });
    },
    transform: (chunk) => parser.feed(chunk),
  });
}
