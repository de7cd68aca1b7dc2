// The SDK's Streamable HTTP transport, made to keep big integers, report a broken stream and end its session.
import { setTimeout as sleep } from "node:timers/promises";
import { isJSONRPCRequest, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createParser } from "eventsource-parser";
import { quoteBigIntegers } from "./exact.ts";
import type { Remote } from "./options.ts";

/** The `data` of the error that stands in for an answer that never came. No server can send this object. */
export const NO_ANSWER = Object.freeze({});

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

async function fetchExact(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  if (response.status !== 200 || !response.body) return response;
  if (!response.headers.get("content-type")?.includes("text/event-stream")) {
    return new Response(quoteBigIntegers(await response.text()), response);
  }
  return new Response(response.body.pipeThrough(new TextDecoderStream()).pipeThrough(exactEvents()), response);
}

function exactEvents(): TransformStream<string, Uint8Array> {
  let parser: ReturnType<typeof createParser>;
  return new TransformStream({
    start(stream) {
      parser = createParser({
        onRetry: (ms) => stream.enqueue(Buffer.from(`retry: ${ms}\n`)),
        onEvent({ id, event = "message", data }) {
          const lines = quoteBigIntegers(data).replaceAll("\n", "\ndata: ");
          stream.enqueue(Buffer.from(`${id ? `id: ${id}\n` : ""}event: ${event}\ndata: ${lines}\n\n`));
        },
      });
    },
    transform: (chunk) => parser.feed(chunk),
  });
}
