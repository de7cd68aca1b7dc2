// The agent as one request sees it: the client's tools, text and settings on top of its own, under the same rules.
import { LRUCache } from "lru-cache";
import { type Fault, messageOf, throwFaults } from "../../base/errors.ts";
import { isObject, type JsonSchema } from "../../base/json.ts";
import type { Settings, ToolSpec } from "../../models/model.ts";
import { type ClientRequest, RequestError } from "../../models/server/codec.ts";
import { answerForm, type Definition, offer } from "../../run/definition.ts";
import { type CompiledSchema, compileSchema } from "../../tools/schema.ts";
import { prepareTools, type ReadyTool } from "../../tools/toolbox.ts";
import { extraOf } from "./parameters.ts";

/** How much of clients' schemas is kept compiled, as characters of their JSON. */
const CACHED_CHARS = 4_000_000;

type Compiled = ReturnType<typeof offer> & { output?: CompiledSchema };

export function definer(agent: Definition): (request: ClientRequest) => Definition {
  throwFaults(approvalFaults(agent));
  const cache = new LRUCache<string, Compiled>({
    max: 1000,
    maxSize: CACHED_CHARS,
    sizeCalculation: (_compiled, key) => key.length,
  });
  return (request) => {
    const { toolChoice, allowedTools, parallelCalls } = request;
    if (toolChoice === "required" && request.tools.length === 0) {
      throw new RequestError("tool_choice: asks for a call, but the request has no tools.", { param: "tool_choice" });
    }
    const settings = settingsOf(agent.options.settings, request);
    const key = JSON.stringify([request.tools, request.output, parallelCalls]);
    const compiled = cache.get(key) ?? compile(agent, request);
    cache.set(key, compiled);
    const form = request.output && compiled.output && answerForm(compiled.output);
    return {
      ...agent,
      ...compiled,
      instructions: [agent.instructions, request.instructions, form].filter(Boolean).join("\n\n"),
      options: { ...agent.options, settings },
      client: { toolChoice, allowedTools, parallelCalls },
    };
  };
}

function approvalFaults({ options, tools }: Definition): Fault[] {
  const declared = [...tools.values()].filter(({ definition }) => !definition.run).map(({ name }) => name);
  return (options.rules ?? []).flatMap((rule, i) => {
    if (!("approve" in rule && rule.approve) || rule.mode === "warn") return [];
    const on: readonly string[] = [rule.on].flat();
    const tool = declared.find((name) => on.includes(name) || on.includes("*"));
    const message =
      `"${rule.id}" asks for approval of ${tool}, which the client runs, and a gateway request cannot wait for a ` +
      'person. Use "require" or "judge", ask in the client, or give the agent the tool\'s code and use the Run API.';
    return tool === undefined ? [] : [{ path: ["rules", i, "approve"], message }];
  });
}

/** The agent's `maxTokens` is a ceiling. */
function settingsOf(own: Settings = {}, { settings: asked, unread }: ClientRequest): Settings {
  const capped = own.maxTokens && asked.maxTokens && { maxTokens: Math.min(own.maxTokens, asked.maxTokens) };
  return { ...own, ...asked, ...capped, extra: { ...own.extra, ...extraOf(unread) } };
}

function compile(agent: Definition, request: ClientRequest): Compiled {
  try {
    const own = [...agent.tools].filter(([, { definition }]) => definition.run);
    const theirs = request.tools.map((spec) => clientsTool(agent, spec, request.parallelCalls));
    const tools = new Map([...own, ...theirs.map((tool) => [tool.name, tool] as const)]);
    return { ...offer(tools), output: outputOf(agent, request.output) };
  } catch (error) {
    throw new RequestError(messageOf(error), { code: "invalid_schema" });
  }
}

/** The model is offered the client's declaration. Rules were checked against the agent's, so that must hold too. */
function clientsTool(agent: Definition, { name: alias, description, input }: ToolSpec, parallel: boolean): ReadyTool {
  const name = agent.names.get(alias) ?? alias;
  const known = agent.tools.get(name);
  // Reads are checked side by side, so none of them could be called the first.
  const readOnly = parallel && known?.definition.readOnly;
  const tool = prepareTools({ [name]: { description, input, readOnly, run: null } }).get(name) as ReadyTool;
  return known ? { ...tool, input: both(tool.input, known.input) } : tool;
}

function outputOf(agent: Definition, schema: JsonSchema | undefined): CompiledSchema | undefined {
  if (!schema) return agent.output;
  const asked = compileSchema(schema, ["output"]);
  return agent.output ? both(asked, agent.output) : asked;
}

/** Fields that only the client's schema knows are kept. */
function both(clients: CompiledSchema, agents: CompiledSchema): CompiledSchema {
  return {
    json: clients.json,
    async validate(value) {
      const first = await clients.validate(value);
      if ("problem" in first) return first;
      const second = await agents.validate(first.value as typeof value);
      if ("problem" in second || !isObject(first.value) || !isObject(second.value)) return second;
      return { value: { ...first.value, ...second.value } };
    },
  };
}
