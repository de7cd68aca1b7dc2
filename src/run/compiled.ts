// An agent as its options define it: identity, policy and models. It never changes, and knows of no store or run.
import { BylawError, throwFaults } from "../base/errors.ts";
import { fingerprint } from "../base/hash.ts";
import { offered, type Policy } from "../check/policy.ts";
import type { RunStarted } from "../log/events.ts";
import type { Model, Settings, ToolSpec } from "../models/model.ts";
import type { Prices } from "../models/prices.ts";
import type { CompiledSchema } from "../tools/compiled-schema.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import { judgeFaults, limitsOf, policyOf } from "./definition.ts";
import { type Identity, identityOf } from "./identity.ts";
import { resolveModels } from "./models.ts";
import type { AgentOptions, Limits } from "./options.ts";

export type CompiledAgent = Readonly<{
  options: AgentOptions;
  identity: Identity;
  policy: Policy;
  /** With the form of the answer, where there is an `output` schema. */
  instructions: string;
  offer: Offer;
  settings: Settings;
  /** In the order that they are tried. */
  models: readonly Candidate[];
  reviewers: readonly Model[];
  /** They come from the agent's definition alone, so a client of the gateway cannot change them. */
  reviewerSettings: Settings;
  /** `resultChars` is lowered to what the smallest context window allows. */
  limits: Readonly<Limits>;
  prices: Prices | undefined;
}>;

/** The tools as the model is offered them, with a hash of that, and the names of those that are read-only. */
export type Offer = { specs: readonly ToolSpec[]; hash: string; readOnly: readonly string[] };

/** A model, with a hash of all that its requests begin with. */
export type Candidate = { model: Model; prefix: string };

/** Throws a `DefinitionError` with every fault. `source` is the file that the options came from. */
export function compileAgent(
  options: AgentOptions,
  source?: RunStarted["source"],
  { needsModel = true } = {},
): CompiledAgent {
  const policy = policyOf(options, { needsModel });
  throwFaults(judgeFaults(options));
  const models = options.model === undefined ? [] : resolveModels(options.model, "model");
  const limits = limitsOf(options);
  // One character for each token: no result then takes more than about a third of the window.
  limits.resultChars = Math.min(limits.resultChars, ...models.map((model) => model.contextWindow ?? Infinity));
  const form = policy.output && !policy.rules.output && answerForm(policy.output);
  const prompt = {
    instructions: [options.instructions, form].filter(Boolean).join("\n\n"),
    offer: offerOf(policy.tools),
  };
  return {
    options,
    identity: identityOf(options, policy, source),
    policy,
    ...prompt,
    settings: options.settings ?? {},
    models: candidates(models, { ...prompt, limits }),
    reviewers: options.reviewer ? resolveModels(options.reviewer, "reviewer") : models,
    reviewerSettings: reviewerSettingsOf(options),
    limits,
    prices: options.prices ?? (limits.cost === undefined ? undefined : "auto"),
  };
}

/** Throws `invalid_definition` for an agent that can only decide calls which others propose. */
export function requireModel({ models }: CompiledAgent): void {
  if (models.length > 0) return;
  const message = 'The agent has no "model", so it cannot answer. Add one to its file, or pass --model.';
  throw new BylawError("invalid_definition", message);
}

/** `maxTokens` is sized for answers and could cut a verdict off. `extra` may suit only a request with tools. */
export function reviewerSettingsOf({ settings = {}, reviewerSettings }: AgentOptions): Settings {
  const { temperature, reasoning, stream } = settings;
  return { temperature, reasoning, stream, ...reviewerSettings };
}

/** The same agent, with other tools, instructions or settings for one run. */
export function variantOf(
  agent: CompiledAgent,
  changes: Pick<CompiledAgent, "policy" | "instructions" | "offer" | "settings">,
): CompiledAgent {
  const variant = { ...agent, ...changes, policy: { ...changes.policy, instructions: changes.instructions } };
  const models = agent.models.map(({ model }) => model);
  return { ...variant, models: candidates(models, variant) };
}

export function offerOf(tools: Toolbox): Offer {
  const specs = offered(tools).map(({ alias, definition, input }) => ({
    name: alias,
    description: definition.description,
    input: input.json,
  }));
  const readOnly = offered(tools).flatMap(({ alias, definition }) => (definition.readOnly ? [alias] : []));
  return { specs, hash: fingerprint(specs), readOnly };
}

export function answerForm(output: CompiledSchema): string {
  return `Give your final answer as JSON alone, fitting this JSON Schema:\n${JSON.stringify(output.json)}`;
}

function candidates(
  models: readonly Model[],
  agent: Pick<CompiledAgent, "instructions" | "offer" | "limits">,
): Candidate[] {
  const request = [agent.instructions, agent.offer.hash, agent.limits.resultChars];
  return models.map((model) => ({ model, prefix: fingerprint([model.id, model.endpoint, request]) }));
}
