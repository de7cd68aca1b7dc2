// One connection to a server, from the handshake to its end.
import {
  type CallToolResult,
  type Client,
  type Tool as ListedTool,
  type Progress,
  SdkHttpError,
  type VersionNegotiationMode,
} from "@modelcontextprotocol/client";
import { untilAborted } from "../../base/abort.ts";
import { BylawError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { VERSION } from "../../base/version.ts";
import type { ToolContext } from "../tool.ts";
import { type Command, isRemote, type Remote } from "./address.ts";
import { TolerantClient } from "./client.ts";
import { explain, mayWantSse, wantsNewProtocol } from "./failure.ts";
import { serverFetch } from "./fetch.ts";
import { HttpTransport } from "./http.ts";
import { Authorizer, LoginError } from "./oauth/authorizer.ts";
import { SseTransport } from "./sse.ts";
import { StdioTransport } from "./stdio.ts";

const MAX_LIST_PAGES = 200;
const HANDSHAKE_SECONDS = 60;
/** The longest delay that `setTimeout` allows. A call's real deadline comes through its signal. */
const NO_TIMEOUT = 2 ** 31 - 1;

export class Session {
  tools: readonly ListedTool[] = [];
  /** Whether new calls may use it. */
  isUsable = true;

  readonly #address: Command | Remote;
  readonly #client: Client;
  readonly #transport: HttpTransport | SseTransport | StdioTransport;
  readonly #authorizer: Authorizer | undefined;
  readonly #calls = new Set<Promise<unknown>>();

  /**
   * Starts with the handshake that most servers know, since some exit when they are probed for a newer one. If the
   * server wants a login, the error's `cause` is a `LoginError`.
   */
  static async open(address: Command | Remote, mode: VersionNegotiationMode = "legacy"): Promise<Session> {
    const session = new Session(address, mode);
    try {
      await session.#connect();
      // Without the capability, `listTools` would print a warning to the host's console.
      if (session.#client.getServerCapabilities()?.tools) session.tools = (await session.#client.listTools()).tools;
      return session;
    } catch (error) {
      await session.close();
      if (mode === "legacy" && wantsNewProtocol(error)) return Session.open(address, "auto");
      const cause = error instanceof LoginError ? { cause: error } : undefined;
      const failure = new BylawError("mcp_unavailable", session.explain("could not be opened", error), cause);
      const isConnected = session.#client.getServerCapabilities() !== undefined;
      if (!isRemote(address) || address.sse || isConnected || !mayWantSse(error)) throw failure;
      // If the older transport fails too, report the first error, unless the second says that a login is needed.
      return Session.open({ ...address, sse: true }).catch((second: Error) =>
        Promise.reject(second.cause ? second : failure),
      );
    }
  }

  private constructor(address: Command | Remote, mode: VersionNegotiationMode) {
    this.#address = address;
    if (isRemote(address)) {
      this.#authorizer = new Authorizer(address);
      this.#transport = new (address.sse ? SseTransport : HttpTransport)(address, serverFetch(this.#authorizer));
    } else {
      this.#transport = new StdioTransport(address);
    }
    this.#client = new TolerantClient(
      { name: "bylaw", version: VERSION },
      { listMaxPages: MAX_LIST_PAGES, versionNegotiation: { mode } },
    );
    this.#client.onclose = () => {
      this.isUsable = false;
    };
  }

  /** The SDK times only the handshake's request, and not the opening of a stream or the notification after it. */
  async #connect(): Promise<void> {
    const deadline = new AbortController();
    const giveUp = (): void => deadline.abort(new Error(`it did not answer within ${HANDSHAKE_SECONDS} s.`));
    const timer = setTimeout(giveUp, HANDSHAKE_SECONDS * 1000);
    await untilAborted(this.#client.connect(this.#transport), deadline.signal).finally(() => clearTimeout(timer));
  }

  /** When `signal` fires, the server is told to stop. */
  call(tool: ListedTool, args: Record<string, unknown>, { signal, progress }: ToolContext): Promise<CallToolResult> {
    const call = this.#client.callTool(
      { name: tool.name, arguments: args },
      {
        signal,
        timeout: NO_TIMEOUT,
        onprogress: (update: Progress) => progress(update as Json),
        // Skip the SDK's output validation: the runtime validates results, as it does for any tool.
        toolDefinition: { ...tool, outputSchema: undefined },
      },
    );
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }

  /** Whether the server rejected a request because this session has expired. Many servers send 400 instead of 404. */
  hasExpired(error: unknown): boolean {
    const hasId =
      this.#transport instanceof HttpTransport
        ? this.#transport.sessionId !== undefined
        : this.#transport instanceof SseTransport;
    return hasId && error instanceof SdkHttpError && (error.status === 404 || error.status === 400);
  }

  /** Takes no new calls, and closes once those in progress have finished. */
  retire(): void {
    this.isUsable = false;
    void Promise.allSettled(this.#calls).then(() => this.close());
  }

  explain(what: string, error: unknown): string {
    const exitReason = this.#transport instanceof StdioTransport ? this.#transport.exitReason : undefined;
    return explain(this.#address, what, error, {
      exitReason,
      hideTokens: (text) => this.#authorizer?.hideTokens(text) ?? text,
    });
  }

  close(): Promise<void> {
    return this.#transport.close();
  }
}
