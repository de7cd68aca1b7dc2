import { json } from "node:stream/consumers";
import { mcp } from "bylaw/mcp";
import { caller, listen } from "../mcp/servers.ts";

export const object = (properties: object, more: object = {}) => ({ type: "object", properties, ...more });

/** The tools of an MCP server that lists `listed` as they are, and answers each call with its arguments. */
export async function toolsOf(listed: unknown[], options: object = {}) {
  const { url } = await listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const result = {
      initialize: {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "s", version: "1" },
      },
      "tools/list": { tools: listed },
      "tools/call": { content: [], structuredContent: params?.arguments },
    }[method];
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });
  return mcp({ url, ...options });
}

/** Calls a server's one tool with each of `tries`. */
export async function tryTool(tool: object, tries: object[]) {
  const tools = await toolsOf([{ name: "probe", ...tool }]);
  const { run, events } = caller([tries.map((args) => ({ tool: "probe", args }))], { tools });
  const { calls } = await run();
  const warnings = events.flatMap((event) => (event.type === "warning" ? event.message : []));
  return { calls, outcomes: calls.map((call) => call.outcome), warnings };
}

export const PROVIDERS = [
  "openai",
  "openai-chat",
  "anthropic",
  "gemini",
  "deepseek",
  "mistral",
  "groq",
  "openrouter",
  "ollama",
  "qianfan",
  "qianfan-v1",
];
