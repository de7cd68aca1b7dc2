// The SDK's Streamable HTTP transport, made to keep big integers, report a broken stream and end its session.
import { setTimeout as sleep } from "node:timers/promises";
import { isJSONRPCRequest, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import { quoteBigIntegers } from "./exact.ts";
import type { Remote } from "./options.ts";

/** The `data` of the error made for a request that got no response. Compared by identity, so no server can fake it. */
export const NO_ANSWER = Object.freeze({});

const EVENT_STREAM = "text/event-stream";
const CLOSE_WAIT_MS = 1000;

export class HttpTransport extends StreamableHTTPClientTransport {
  constructor({ url, headers }: Remote) {
    super(new URL(url), { requestInit: { headers }, fetch: fetchExact });
  }

  /** Fails a request when its stream ends, instead of at its timeout. The client ignores this after a response. */
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport["send"]>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = { code: -32000, message: "the connection closed before it answered.", data: NO_ANSWER };
    const onRequestStreamEnd = (): void => this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    return super.send(message, { ...options, onRequestStreamEnd });
  }

  override async close(): Promise<void> {
    // Best effort: otherwise the server expires the session by itself.
    await Promise.race([this.terminateSession().catch(() => {}), sleep(CLOSE_WAIT_MS, undefined, { ref: false })]);
    await super.close();
  }
}

/** Quotes big integers. A JSON body becomes a one-event stream, so that `send` detects a missing response there too. */
async function fetchExact(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  const type = response.status === 200 ? response.headers.get("content-type")?.toLowerCase() : undefined;
  if (type?.startsWith(EVENT_STREAM)) {
    return new Response(response.body?.pipeThrough(new TextDecoderStream()).pipeThrough(exactEvents()), response);
  }
  if (!type?.startsWith("application/json")) return response;
  const headers = new Headers(response.headers);
  headers.set("content-type", EVENT_STREAM);
  return new Response(exactEvent({ data: await response.text() }), { headers });
}

function exactEvents(): TransformStream<string, Uint8Array> {
  let parser: EventSourceParser;
  return new TransformStream({
    start(stream) {
      parser = createParser({
        onRetry: (ms) => stream.enqueue(Buffer.from(`retry: ${ms}\n`)),
        onEvent: (event) => stream.enqueue(Buffer.from(exactEvent(event))),
      });
    },
    transform: (chunk) => parser.feed(chunk),
  });
}

/** A line break in JSON is only ever white space. */
function exactEvent({ id, event = "message", data }: EventSourceMessage): string {
  return `${id ? `id: ${id}\n` : ""}event: ${event}\ndata: ${quoteBigIntegers(data).replace(/[\r\n]/g, " ")}\n\n`;
}
