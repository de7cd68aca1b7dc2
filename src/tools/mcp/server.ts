// An MCP server across sessions. If it exits or its session expires, the next call reconnects.
import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import { equal, type Json } from "../../base/json.ts";
import { type ToolContext, UnknownOutcome } from "../tool.ts";
import type { Command, Remote } from "./address.ts";
import { mayHaveRun, nameOf } from "./failure.ts";
import { Session } from "./session.ts";

type Call = { tool: ListedTool; args: Record<string, unknown>; readOnly: boolean; ctx: ToolContext };

export class Server {
  readonly #address: Command | Remote;
  #latest: Promise<Session | undefined> = Promise.resolve(undefined);

  constructor(address: Command | Remote) {
    this.#address = address;
  }

  /** Calls are serialised, so that concurrent callers who find the session dead share one new session. */
  session(): Promise<Session> {
    const session = this.#latest.then((latest) => (latest?.isUsable ? latest : Session.open(this.#address)));
    this.#latest = session.catch(() => undefined);
    return session;
  }

  /** Resends a call only if the server rejected it because the session had expired, and only once. */
  async call(call: Call, mayResend = true): Promise<CallToolResult> {
    const { tool, args, readOnly, ctx } = call;
    const session = await this.session();
    const current = session.tools.find(({ name }) => name === tool.name);
    if (!current || !equal(current.inputSchema as Json, tool.inputSchema as Json)) {
      throw new Error(`${nameOf(this.#address)} has changed or dropped "${tool.name}", so the call was not made.`);
    }
    try {
      return await session.call(tool, args, ctx);
    } catch (error) {
      if (mayResend && session.hasExpired(error)) {
        session.retire();
        return this.call(call, false);
      }
      const message = session.explain("failed", error);
      throw !readOnly && mayHaveRun(error) ? new UnknownOutcome(message) : new Error(message);
    }
  }

  async close(): Promise<void> {
    this.#latest = this.#latest.then((latest) => latest?.close()).then(() => undefined);
    await this.#latest;
  }
}
