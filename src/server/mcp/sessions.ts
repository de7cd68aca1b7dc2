// The sessions of clients that use a revision of MCP from before 2026-07-28, which is when sessions were dropped.
import { randomUUID } from "node:crypto";
import { WebStandardStreamableHTTPServerTransport as Transport } from "@modelcontextprotocol/server";
import { fingerprint } from "../../base/hash.ts";
import type { Identity } from "../access.ts";
import { refusal } from "../errors.ts";
import type { Caller } from "./connection.ts";
import type { McpProxy } from "./proxy.ts";

/** `open` counts the responses that are still being sent, such as the stream that a connected client listens on. */
type Session = { transport: Transport; open: number };

export class Sessions {
  readonly #proxy: McpProxy;
  readonly #size: number;
  /** By identity and then by id, the least recently used first. A token can neither use nor crowd out another's. */
  readonly #all = new Map<string, Map<string, Session>>();

  /** `size` is how many sessions each identity may have. */
  constructor(proxy: McpProxy, size: number) {
    this.#proxy = proxy;
    this.#size = size;
  }

  /** Answers an `initialize` request. Clients seldom end their sessions, so the longest idle one makes room. */
  async start(identity: Identity, caller: Caller, request: Request, parsedBody: unknown): Promise<Response> {
    const own = this.#of(identity);
    if (own.size >= this.#size) {
      const idle = [...own.values()].find(({ open }) => open === 0);
      if (!idle) throw refusal(429, "too_many_sessions", `This token is at its limit of ${this.#size} MCP sessions.`);
      void idle.transport.close();
    }
    const id = randomUUID();
    const session = { transport: new Transport({ sessionIdGenerator: () => id }), open: 0 };
    session.transport.onclose = () => {
      if (own.delete(id)) void this.#proxy.leave(caller);
    };
    own.set(id, session);
    await this.#proxy.serverFor(caller).connect(session.transport);
    const response = await handle(session, request, parsedBody);
    if (!response.ok) await session.transport.close();
    return response;
  }

  /** Another identity's session gets the same 404 as one that has ended, which tells a client to start a new one. */
  continue(identity: Identity, id: string, request: Request, parsedBody: unknown): Promise<Response> {
    const own = this.#of(identity);
    const session = own.get(id);
    if (!session) throw refusal(404, "session_not_found", "There is no such MCP session. Start a new one.");
    own.delete(id);
    own.set(id, session);
    return handle(session, request, parsedBody);
  }

  /** Ends their streams, and leaves their runs as they are, since the store may be closing too. */
  async close(): Promise<void> {
    const sessions = [...this.#all.values()].flatMap((own) => [...own.values()]);
    for (const own of this.#all.values()) own.clear();
    await Promise.all(sessions.map(({ transport }) => transport.close()));
  }

  #of(identity: Identity): Map<string, Session> {
    const key = fingerprint(identity);
    const own = this.#all.get(key) ?? new Map<string, Session>();
    this.#all.set(key, own);
    return own;
  }
}

async function handle(session: Session, request: Request, parsedBody: unknown): Promise<Response> {
  session.open++;
  const response = await session.transport.handleRequest(request, { parsedBody });
  const { readable, writable } = new TransformStream();
  // The pipe fails when the client leaves, which ends the response all the same.
  void Promise.allSettled([response.body?.pipeTo(writable)]).then(() => session.open--);
  return response.body ? new Response(readable, response) : response;
}
