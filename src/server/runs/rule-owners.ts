// Says whose rule a hit is of, and in which version. A hit names only an id, and the version of all of an agent's rules.

import type { JsonObject } from "../../base/json.ts";
import { memoise } from "../../base/memoise.ts";
import type { Policy } from "../../check/policy.ts";
import { type RuleVersion, ruleVersion } from "../../check/rule-version.ts";
import type { VersionContent } from "../../check/version.ts";
import type { RuleAction } from "../../log/hits.ts";
import type { RunSummary } from "../../log/summary.ts";
import type { Runner } from "../../run/runner.ts";
import { subAgentOf, subRunId } from "../../run/sub-agent.ts";
import { readVersion } from "../../run/versions.ts";
import { readRun } from "../../stores/list.ts";
import { indexOf } from "../../stores/scan.ts";
import type { HitCount, HitQuery, Store } from "../../stores/store.ts";

/** The agent, or one below it. `subAgent` is its name or, if it has none, the tools that lead to it, as in `desk/refunds`. */
export type Owner = { subAgent?: string; tools: readonly string[]; policy: Policy };

/** `version` is absent if the log, or the store, does not have it. */
export type OwnedCount = HitCount & { subAgent?: string; version?: RuleVersion };

/** Who gave verdicts under one version of the rules: the tools that lead to that agent, and the version's text. */
type Origin = { tools: readonly string[]; content?: VersionContent };

export class RuleOwners {
  /** As they are now, the agent first. A sub-agent that several tools lead to is there for each. */
  readonly all: readonly Owner[];
  readonly #store: Store;
  readonly #name: string | undefined;
  /** By the version's hash. `undefined` for another agent's. */
  readonly #origins = new Map<string, Origin | undefined>();
  /** By the rule's text, since most rules stay the same through many versions of an agent. */
  readonly #versions = new Map<string, RuleVersion>();

  constructor({ agent, store }: Runner) {
    this.#store = store;
    this.#name = agent.options.name;
    this.all = ownersFrom({ tools: [], policy: agent.policy });
    const { hash, content } = agent.policy.version;
    this.#origins.set(hash, { tools: [], content });
  }

  /** The counts of the agent's hits and its sub-agents'. */
  async count(query: Omit<HitQuery, "agent">): Promise<OwnedCount[]> {
    const owned: OwnedCount[] = [];
    for (const count of await indexOf(this.#store).countHits({ ...query, agent: this.#name })) {
      const origin = await this.#originOf(count);
      if (origin !== undefined) owned.push({ ...count, ...this.#ruleOf(count, origin) });
    }
    return owned;
  }

  /** Each rule that an agent has now. */
  rulesOf({ policy }: Owner): RuleVersion[] {
    const { content } = policy.version;
    return (content.rules ?? []).map((written) => this.#versionOf(written, content));
  }

  #versionOf(written: JsonObject, content: VersionContent): RuleVersion {
    const text = JSON.stringify([written, content.let]);
    const version = this.#versions.get(text) ?? ruleVersion(written, content.let);
    this.#versions.set(text, version);
    return version;
  }

  #ruleOf({ rule, action }: HitCount, origin: Origin | null): Pick<OwnedCount, "subAgent" | "version"> {
    // An old log does not say whose rule it was.
    if (!origin) return { subAgent: this.all.find((owner) => has(owner, rule))?.subAgent };
    const { tools, content = {} } = origin;
    // A sub-agent's own rule may have the id of one that it inherits. A call meets the inherited one first.
    const isIt = (written: JsonObject): boolean => written.id === rule && mayDo(written, action);
    const layer = content.inherited?.find(({ rules }) => rules?.some(isIt)) ?? content;
    const written = layer.rules?.find(isIt);
    const version = written && this.#versionOf(written, layer);
    if (layer === content) return { subAgent: this.#nameAt(tools, content), version };
    const above = this.all.filter((owner) => owner.tools.length < tools.length && startsWith(tools, owner.tools));
    const named = above.filter(({ policy }) => policy.version.content.name === layer.name);
    return { subAgent: (named.find((owner) => has(owner, rule)) ?? named[0])?.subAgent, version };
  }

  #nameAt(tools: readonly string[], { name }: VersionContent): string | undefined {
    if (tools.length === 0) return undefined;
    const present = this.all.find((owner) => owner.tools.join("/") === tools.join("/"));
    return name ?? present?.subAgent ?? tools.join("/");
  }

  /** `null` for a hit with no version, and `undefined` for another agent's. */
  async #originOf(count: HitCount): Promise<Origin | null | undefined> {
    const { policy } = count;
    if (policy === undefined) return null;
    if (!this.#origins.has(policy)) this.#origins.set(policy, await this.#trace(policy, count));
    return this.#origins.get(policy);
  }

  /** A version with no name, or with one that no agent has now, is traced through a run in which it acted. */
  async #trace(policy: string, { rule, action, last }: HitCount): Promise<Origin | undefined> {
    const content = await readVersion(this.#store, policy);
    const named = content?.name && this.all.find((owner) => owner.policy.version.content.name === content.name);
    if (named) return { tools: named.tools, content };
    const hit = { name: rule, actions: [action], policies: [policy], since: last };
    const [run] = await indexOf(this.#store).find({ hit, agent: this.#name, limit: 1 });
    if (!run?.hit || run.agent !== this.#name) return undefined;
    return { tools: await toolsLeadingTo(this.#store, run, run.hit.run), content };
  }
}

function ownersFrom(owner: Owner): Owner[] {
  const below = [...owner.policy.tools.values()].flatMap((tool) => {
    const policy = subAgentOf(tool)?.policy;
    return policy ? ownersFrom({ tools: [...owner.tools, tool.name], policy }) : [];
  });
  const nameOf = ({ policy, tools }: Owner): string => policy.version.content.name ?? tools.join("/");
  // Agents with the same rules and tools log the same version, so their hits cannot be told apart.
  const twinOf = (each: Owner) => below.find(({ policy }) => policy.version.hash === each.policy.version.hash);
  return [owner, ...below.map((each) => ({ ...each, subAgent: nameOf(twinOf(each) ?? each) }))];
}

/** The tools whose calls lead from `run` down to the run `id`. */
async function toolsLeadingTo(store: Store, run: RunSummary, id: string): Promise<string[]> {
  if (run.id === id) return [];
  for (const event of await readRun(store, run)) {
    if (event.type !== "call.started" || !`${id}.`.startsWith(`${subRunId(run.id, event.call)}.`)) continue;
    const subRun = await store.findRun(subRunId(run.id, event.call));
    return [event.tool, ...(subRun ? await toolsLeadingTo(store, subRun, id) : [])];
  }
  return [];
}

function mayDo(rule: JsonObject, action: RuleAction): boolean {
  if (action === "held") return "approve" in rule || "confirm" in rule;
  return action === "owed" ? "call" in rule : (action === "warned") === (rule.mode === "warn");
}

function has({ policy }: Owner, id: string): boolean {
  return policy.version.content.rules?.some((rule) => rule.id === id) === true;
}

function startsWith(list: readonly string[], start: readonly string[]): boolean {
  return start.every((item, i) => list[i] === item);
}

/** A reload makes a new runner, and so begins afresh. */
export const ruleOwnersOf = memoise((runner: Runner) => new RuleOwners(runner));
