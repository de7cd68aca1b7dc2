// MCP over HTTP, for every revision that the SDK serves.
import {
  createMcpHandler,
  isInitializeRequest,
  isLegacyRequest,
  ProtocolErrorCode,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import type { Context } from "hono";
import { onAbort } from "../../base/abort.ts";
import { newRunId } from "../../base/hash.ts";
import { type Json, type JsonObject, valueAt } from "../../base/json.ts";
import { shellWords } from "../../base/text.ts";
import { checkThreadName } from "../../run/agent.ts";
import type { Env } from "../access.ts";
import { readJson } from "../body.ts";
import { refusal } from "../errors.ts";
import { viewOf } from "../runs/view.ts";
import type { Service } from "../service.ts";
import { McpProxy } from "./proxy.ts";
import { needsThread } from "./rules.ts";
import { Sessions } from "./sessions.ts";

const NO_THREAD =
  "This agent's rules read earlier calls, and this revision of MCP has no sessions to tie calls together. " +
  "Use an earlier revision, or name a thread in the URL, as in /mcp?thread=NAME.";

export function httpHandler(service: Service): (c: Context<Env>) => Promise<Response> {
  const { runner, limits, slots, stopped } = service;
  const { policy } = runner.agent;
  const proxy = new McpProxy(service, (args) => shellWords(["bylaw", ...args]));
  const sessions = new Sessions(proxy, limits.sessions);
  onAbort(stopped, () => proxy.settled().then(() => sessions.close()));

  return async (c) => {
    const { identity } = c.var;
    const request = c.req.raw;
    const parsedBody = request.method === "POST" ? await readJson(c, limits, JSON.parse) : undefined;
    const named = c.req.query("thread");
    if (named !== undefined) checkThreadName(named);
    const thread = viewOf(identity, policy.tools).thread(named ?? newRunId("session"));
    const caller = { thread, owner: identity.name, context: identity.context };

    if (!(await isLegacyRequest(request, parsedBody))) {
      slots.refuseIfDraining();
      if (named === undefined && needsThread(policy)) return c.json(unsupportedRevision(c, parsedBody), 400);
      // The handler is for this request alone, so it has nothing to notify a subscription of.
      const handler = createMcpHandler(() => proxy.serverFor(caller), { legacy: "reject", maxSubscriptions: 0 });
      return handler.fetch(request, { parsedBody });
    }
    const id = c.req.header("mcp-session-id");
    if (id !== undefined) return sessions.continue(identity, id, request, parsedBody);
    if (!isInitializeRequest(parsedBody)) {
      throw refusal(400, "session_required", 'POST "initialize" first, and send the Mcp-Session-Id that it gives.');
    }
    slots.refuseIfDraining();
    return sessions.start(identity, caller, request, parsedBody);
  };
}

/** A client that also knows one of the `supported` revisions goes on with that. */
function unsupportedRevision({ req }: Context, body: Json | undefined): JsonObject {
  const data = { supported: SUPPORTED_PROTOCOL_VERSIONS, requested: req.header("mcp-protocol-version") ?? "unknown" };
  const error = { code: ProtocolErrorCode.UnsupportedProtocolVersion, message: NO_THREAD, data };
  return { jsonrpc: "2.0", id: (valueAt(body, ["id"]) as Json) ?? null, error };
}
