// The SDK's Streamable HTTP transport, made to keep big integers, report a broken stream and end its session.
import { setTimeout as sleep } from "node:timers/promises";
import { isJSONRPCRequest, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import { quoteBigIntegers } from "./exact.ts";
import type { Remote } from "./options.ts";

/** The `data` of the error that stands in for an answer that never came. No server can send this object. */
export const NO_ANSWER = Object.freeze({});

const EVENT_STREAM = "text/event-stream";
const GOODBYE_MS = 1000;

export class HttpTransport extends StreamableHTTPClientTransport {
  constructor({ url, headers }: Remote) {
    super(new URL(url), { requestInit: { headers }, fetch: fetchExact });
  }

  /** Left alone, a request whose stream breaks waits for its timeout. The client ignores a second answer. */
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport["send"]>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = { code: -32000, message: "the connection closed before it answered.", data: NO_ANSWER };
    const onRequestStreamEnd = (): void => this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    return super.send(message, { ...options, onRequestStreamEnd });
  }

  override async close(): Promise<void> {
    // A courtesy: the server expires a session that it is not told about.
    await Promise.race([this.terminateSession().catch(() => {}), sleep(GOODBYE_MS, undefined, { ref: false })]);
    await super.close();
  }
}

/** A JSON body becomes a stream of one event, so that one with no answer in it is noticed in the same way. */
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
