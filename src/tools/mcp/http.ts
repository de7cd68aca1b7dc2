// The SDK's Streamable HTTP transport, made to report a broken stream and end its session.
import { setTimeout as sleep } from "node:timers/promises";
import { type FetchLike, isJSONRPCRequest, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Remote } from "./address.ts";

/** The `data` of the error made for a request that got no response. Compared by identity, so no server can fake it. */
export const NO_ANSWER = Object.freeze({});

const CLOSE_WAIT_MS = 1000;

export class HttpTransport extends StreamableHTTPClientTransport {
  constructor({ url, headers }: Remote, fetch: FetchLike) {
    super(new URL(url), { requestInit: { headers }, fetch });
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
