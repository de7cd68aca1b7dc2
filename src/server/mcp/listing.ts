// The agent's tools, as MCP lists them.
import { isSpecType, type Tool as ListedTool } from "@modelcontextprotocol/server";
import { offered, type Policy } from "../../check/policy.ts";
import { LISTING, type Listed } from "../../tools/original.ts";
import type { ReadyTool } from "../../tools/toolbox.ts";

export function listTools({ tools }: Policy): ListedTool[] {
  return offered(tools).map((tool) => asGiven(tool) ?? described(tool));
}

/** A client refuses a whole list for one entry that is out of form, so such an entry is not passed on. */
function asGiven({ name, definition }: ReadyTool): ListedTool | undefined {
  const given = (definition as Listed)[LISTING];
  if (!isSpecType.Tool(given)) return undefined;
  // `execution` may offer to run the tool as a task, which the proxy does not do.
  const { execution: _execution, ...listed } = given as ListedTool;
  return { ...listed, name, description: listed.description && definition.description };
}

function described({ name, definition, input, output }: ReadyTool): ListedTool {
  const { description, readOnly = false } = definition;
  return {
    name,
    description,
    inputSchema: { ...input.json, type: "object" },
    ...(output?.json.type === "object" && { outputSchema: output.json }),
    annotations: { readOnlyHint: readOnly },
  };
}
