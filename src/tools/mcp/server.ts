// A server across its sessions: one that exits or forgets us is opened again by the next call.
import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import { equal, type Json } from "../../base/json.ts";
import { type ToolContext, UnknownOutcome } from "../tool.ts";
import { mayHaveRun, nameOf } from "./failure.ts";
import type { Command, Remote } from "./options.ts";
import { Session } from "./session.ts";

export type Call = { tool: ListedTool; args: Record<string, unknown>; readOnly: boolean; ctx: ToolContext };

export class Server {
  readonly #address: Command | Remote;
  #latest: Promise<Session | undefined> = Promise.resolve(undefined);

  constructor(address: Command | Remote) {
    this.#address = address;
  }

  /** Callers queue here, so that those who find the session dead together share the next one. */
  session(): Promise<Session> {
    const session = this.#latest.then((latest) => (latest?.isUsable ? latest : Session.open(this.#address)));
    this.#latest = session.catch(() => undefined);
    return session;
  }

  /** A call is sent again only if the server turned it away for its expired session, and only once. */
  async call(call: Call, mayResend = true): Promise<CallToolResult> {
    const { tool, args, readOnly, ctx } = call;
    const session = await this.session();
    const current = session.tools.find(({ name }) => name === tool.name);
    if (!equal(current?.inputSchema as Json | undefined, tool.inputSchema as Json)) {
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
