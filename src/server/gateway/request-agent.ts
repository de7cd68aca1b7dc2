// The agent as one request sees it: the client's tools, text and settings on top of its own, under the same rules.
import { LRUCache } from "lru-cache";
import { messageOf } from "../../base/errors.ts";
import { isObject, type JsonSchema } from "../../base/json.ts";
import { nameOf, namesOf, type Policy } from "../../check/policy.ts";
import type { RequestSettings, Settings, ToolSpec } from "../../models/model.ts";
import { type ClientRequest, RequestError } from "../../models/server/codec.ts";
import { answerForm, type CompiledAgent, offerOf, variantOf } from "../../run/compiled.ts";
import type { CompiledSchema } from "../../tools/compiled-schema.ts";
import { thirdParty } from "../../tools/json-schema/third-party.ts";
import { withinTime } from "../../tools/json-schema/time-limit.ts";
import { compileSchema } from "../../tools/schema.ts";
import { prepareTools, type ReadyTool } from "../../tools/toolbox.ts";
import { prefillInstructions } from "./prefill.ts";
import { requestModel } from "./request-model.ts";

/** How much of clients' schemas is kept compiled, as characters of their JSON. */
const CACHED_CHARS = 4_000_000;

/** Several megabytes of ordinary schemas are read in this time. */
const COMPILE_MS = 1000;

type Compiled = Pick<CompiledAgent, "policy" | "offer">;

export function requestAgents(agent: CompiledAgent): (request: ClientRequest) => CompiledAgent {
  const cache = new LRUCache<string, Compiled>({
    max: 1000,
    maxSize: CACHED_CHARS,
    sizeCalculation: (_compiled, key) => key.length,
  });
  const models = agent.models.map((candidate) => ({ ...candidate, model: requestModel(candidate.model) }));
  return (request) => {
    const { toolChoice, parallelCalls } = request;
    if (toolChoice === "required" && request.tools.length === 0) {
      throw new RequestError("tool_choice: asks for a call, but the request has no tools.", { param: "tool_choice" });
    }
    const settings = settingsOf(agent.settings, request);
    const key = JSON.stringify([request.tools, request.output, parallelCalls]);
    const compiled = cache.get(key) ?? withinTime(COMPILE_MS, () => compile(agent.policy, request));
    if (!compiled) throw new RequestError("tools: the schemas take too long to read.", { code: "invalid_schema" });
    cache.set(key, compiled);
    const { output } = compiled.policy;
    const form = request.output && output && answerForm(output);
    const opening = settings.prefill && prefillInstructions(settings.prefill);
    const instructions = [agent.instructions, request.instructions, form, opening].filter(Boolean).join("\n\n");
    return variantOf({ ...agent, models }, { ...compiled, instructions, settings });
  };
}

/** The agent's `maxTokens` is a ceiling. */
function settingsOf(own: Settings, { settings: asked }: ClientRequest): RequestSettings {
  const capped = own.maxTokens && asked.maxTokens && { maxTokens: Math.min(own.maxTokens, asked.maxTokens) };
  return { ...own, ...asked, ...capped, extra: { ...own.extra, ...asked.extra } };
}

function compile(policy: Policy, request: ClientRequest): Compiled {
  try {
    const own = [...policy.tools].filter(([, { kind }]) => kind !== "external");
    const theirs = request.tools.map((spec) => clientsTool(policy, spec, request.parallelCalls));
    const tools = new Map([...own, ...theirs.map((tool) => [tool.name, tool] as const)]);
    const output = outputOf(policy, request.output);
    return { policy: { ...policy, tools, names: namesOf(tools), output }, offer: offerOf(tools) };
  } catch (error) {
    throw new RequestError(messageOf(error), { code: "invalid_schema" });
  }
}

/** The model is offered the client's declaration. Rules were checked against the agent's, so that must hold too. */
function clientsTool(policy: Policy, { name: alias, description, input }: ToolSpec, parallel: boolean): ReadyTool {
  const name = nameOf(policy, alias);
  const known = policy.tools.get(name);
  if (known?.definition.hidden)
    throw new Error(`tools: the name ${name} is taken by one of the agent's own. Rename it.`);
  // With one call allowed in a reply, reads must be checked in order too, or none would be known to be the first.
  const readOnly = parallel && known?.definition.readOnly;
  const tool = prepareTools({ [name]: { description, input: thirdParty(input, "client"), readOnly, run: null } }).get(
    name,
  ) as ReadyTool;
  return known ? { ...tool, labels: known.labels, input: both(tool.input, known.input) } : tool;
}

function outputOf(policy: Policy, schema: JsonSchema | undefined): CompiledSchema | undefined {
  if (!schema) return policy.output;
  const asked = compileSchema(thirdParty(schema, "client"), ["output"], "answer");
  return policy.output ? both(asked, policy.output) : asked;
}

/** Fields that only the client's schema knows are kept. */
function both(clients: CompiledSchema, agents: CompiledSchema): CompiledSchema {
  return {
    ...clients,
    mayTransform: agents.mayTransform,
    async validate(value, prepare) {
      const first = await clients.validate(value, prepare);
      if ("problem" in first) return first;
      const second = await agents.validate(first.value as typeof value);
      if ("problem" in second || !isObject(first.value) || !isObject(second.value)) return second;
      return { value: { ...first.value, ...second.value } };
    },
  };
}
