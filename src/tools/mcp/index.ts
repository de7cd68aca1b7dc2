// bylaw/mcp: the tools of a Model Context Protocol server.
import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { throwFaults } from "../../base/errors.ts";
import { didYouMean } from "../../base/text.ts";
import { thirdParty } from "../json-schema/third-party.ts";
import { LISTING, type Listed } from "../original.ts";
import { marksOf, unknownNames } from "../selection.ts";
import type { Tool } from "../tool.ts";
import { addressOf } from "./address.ts";
import { flatten, isDisabled, listThatExcludes, timeoutMsOf } from "./entry.ts";
import { allowQuotedIntegers } from "./exact.ts";
import { type McpOptions, optionFaults } from "./options.ts";
import { toToolResult } from "./result.ts";
import { Server } from "./server.ts";

export type { McpOptions };

/** Starts or connects to a server, and gives its tools by name. Closing their agent closes the server. */
export async function mcp(given: McpOptions): Promise<Record<string, Tool>> {
  throwFaults(optionFaults(given));
  const entry = flatten(given);
  if (isDisabled(entry)) return {};
  const options = { ...entry, timeoutMs: entry.timeoutMs ?? timeoutMsOf(entry) };
  const server = new Server(await addressOf(options));
  const close = (): Promise<void> => server.close();
  // A tool that runs only as an MCP task would refuse every call.
  const offered = (await server.session()).tools.filter((tool) => tool.execution?.taskSupport !== "required");
  const chosen = offered.filter(
    ({ name }) => (options.only?.includes(name) ?? true) && !listThatExcludes(options, name),
  );

  const names = offered.map((tool) => tool.name);
  const hint = (name: string): string => didYouMean(name, names) || ` It has ${names.join(", ") || "none"}.`;
  const faults = unknownNames(options, names, (name) => `the server has no tool "${name}".${hint(name)}`);
  for (const [i, name] of options.only?.entries() ?? []) {
    const list = names.includes(name) && listThatExcludes(options, name);
    if (list) faults.push({ path: ["only", i], message: `the server's "${list}" leaves "${name}" out.` });
  }
  // In both cases the caller gets no tool, and so has no way to close the server.
  if (faults.length > 0 || chosen.length === 0) await close();
  throwFaults(faults);

  const { prefix = "" } = options;
  return Object.fromEntries(chosen.map((tool) => [prefix + tool.name, { ...toTool(tool, server, options), close }]));
}

function toTool(tool: ListedTool, server: Server, options: McpOptions): Tool & Listed {
  const hints = options.trustHints ? tool.annotations : undefined;
  const marks = marksOf(options, tool.name);
  const readOnly = Boolean(marks.readOnly || hints?.readOnlyHint === true);
  const outputSchema = tool.outputSchema ? allowQuotedIntegers(tool.outputSchema) : undefined;
  return {
    description: [tool.description, tool.title].find((text) => text && typeof text === "string") ?? tool.name,
    input: thirdParty(tool.inputSchema, "server"),
    output: outputSchema && thirdParty(outputSchema, "server"),
    ...marks,
    readOnly,
    idempotent: Boolean(marks.idempotent || hints?.idempotentHint === true),
    // The proxy's client holds each result to this schema, so it too must allow quoted integers.
    [LISTING]: outputSchema ? { ...tool, outputSchema } : tool,
    run: async (args, ctx) => toToolResult(await server.call({ tool, args, readOnly, ctx })),
  };
}
