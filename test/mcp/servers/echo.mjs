// A server whose one tool says how it was started: its arguments, its folder, and its variables that begin with X_.
import { createInterface } from "node:readline";

const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("X_")));
const serverInfo = { name: "echo", version: "1" };

createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
    "tools/list": { tools: [{ name: "echo", inputSchema: { type: "object" } }] },
    "tools/call": { content: [], structuredContent: { args: process.argv.slice(2), env, cwd: process.cwd() } },
  }[method];
  if (result) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
