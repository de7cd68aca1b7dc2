// A small MCP server that can misbehave. It writes its own JSON, so that it can send what no SDK would.
import { setTimeout as sleep } from "node:timers/promises";

const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
const LONG = "x".repeat(79);

/** `send` takes a message's text, and `drop` breaks the connection. `depot.seen` lists every message received. */
export async function handle(depot, message, { send, drop }) {
  const { id, method, params } = message;
  depot.seen.push(message);
  const raw = (result) => send(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}`);
  const reply = (result) => raw(JSON.stringify(result));
  const progress = (step) => {
    const update = { progressToken: params._meta.progressToken, progress: step };
    send(JSON.stringify({ jsonrpc: "2.0", method: "notifications/progress", params: update }));
  };

  const tools = {
    "depot.items/list": () => reply(text(depot.name)),
    [`${LONG}a`]: () => reply(text("a")),
    [`${LONG}b`]: () => reply(text("b")),
    answer: () => reply(params.arguments.result),
    order: () => raw('{"content":[],"structuredContent":{"id":7301234567890123457,"count":2}}'),
    refuse: () => send(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32602, message: "No such shelf" } })),
    pid: () => reply(text(process.pid)),
    hang: () => progress(1),
    async crash() {
      progress(1);
      await sleep(0);
      drop();
    },
  };

  if (method === "initialize") {
    const serverInfo = { name: "depot", version: "1" };
    reply({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
  } else if (method === "tools/list") {
    const start = Number(params?.cursor ?? 0);
    const nextCursor = start + 4 < Object.keys(tools).length ? String(start + 4) : undefined;
    const page = Object.keys(tools).slice(start, start + 4);
    const listing = { tools: page.map((name) => describe(depot, name)), nextCursor: depot.cursor ?? nextCursor };
    raw(JSON.stringify(listing).replaceAll('"INT64_MAX"', "9223372036854775807"));
  } else if (method === "tools/call") {
    await tools[params.name]();
  }
}

function describe(depot, name) {
  const int64 = { type: "integer", maximum: "INT64_MAX" };
  return {
    name,
    inputSchema: { type: "object", properties: { result: { type: "object" }, shelf: int64 }, required: depot.required },
    outputSchema: name === "order" ? { type: "object", properties: { id: int64, count: int64 } } : undefined,
  };
}
