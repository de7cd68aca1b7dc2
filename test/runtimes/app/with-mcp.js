// Calls a tool of the MCP server whose command is given, and prints the result. It must then exit, with no `close()`.
import { agent } from "bylaw";
import { mcp } from "bylaw/mcp";
import { scripted } from "bylaw/testing";

const [command, ...args] = process.argv.slice(2);
const model = scripted([{ calls: [{ tool: "echo", args: { message: "Hi." } }] }, "Done."]);
const { calls } = await agent({ model, tools: await mcp({ command, args }) }).run("Echo.");
console.log(calls[0].result);
