// What guards are on, with what each guard demands there, and which tools can be called at all.
import { EFFECTS, type Toolbox } from "../../tools/toolbox.ts";
import { listed } from "../compiler.ts";
import type { Duty } from "../duties.ts";
import { ANSWER, EVERY_TOOL } from "../guards.ts";
import type { GuardSource, ParsedRules } from "../parse.ts";
import type { Rulebook } from "../rulebook.ts";
import type { Circumstances } from "./conflict.ts";
import { type Demand, Demands, formulaOf } from "./demands.ts";
import { mayHold } from "./formula.ts";
import { boundsOfSchema } from "./schema.ts";
import { simplifier } from "./simplify.ts";

/** A tool, the answer, or any tool that a gateway's client brings, which has no name. */
export type Target = Circumstances & {
  labels: readonly string[];
  isHidden?: boolean;
  guards: ReadonlyMap<GuardSource, Demands>;
  /** What the enforced guards demand together. */
  demands: readonly Demand[];
  /** Whether a `require` forbids it outright, as `require: false` and a list of allowed tools do. */
  isBanned: boolean;
};

export function hasSubAgents(tools: Toolbox): boolean {
  return [...tools.values()].some(({ kind }) => kind === "agent");
}

export function targetsOf({ guards, lets }: ParsedRules, tools: Toolbox, rules: Rulebook): Target[] {
  const withSubAgents = hasSubAgents(tools);
  const readers = guards.map(([rule, path]) => {
    const read = (tool?: string) => {
      const demands = new Demands(rule, path, simplifier(lets, tool), withSubAgents);
      return { rule, demands, toPass: rule.mode === "warn" ? [] : demands.toPass() };
    };
    // A guard that does not read `tool` demands the same of every tool, so it is read once.
    const shared = rules.guards.find(({ id }) => id === rule.id)?.variables?.includes("tool") ? undefined : read();
    return { on: listed(rule.on), read: (tool?: string) => shared ?? read(tool) };
  });
  const target = (labels: readonly string[], tool?: string): Target => {
    const own = readers.filter(({ on }) => on.some((label) => labels.includes(label))).map(({ read }) => read(tool));
    const demands = own.flatMap(({ toPass }) => toPass);
    const isBanned = demands.some(({ formula, path }) => formula === false && path.at(-1) === "require");
    return { labels, guards: new Map(own.map((each) => [each.rule, each.demands])), demands, isBanned };
  };
  const declared = [...tools.values()].map((tool): Target => {
    const { name, labels, definition } = tool;
    const onTool = target([...labels.filter((label) => label !== ANSWER), EVERY_TOOL], name);
    return {
      ...onTool,
      name,
      isHidden: definition.hidden,
      schema: onTool.guards.size > 0 ? boundsOfSchema(tool) : undefined,
    };
  });
  return [...declared, target([EFFECTS, EVERY_TOOL]), target([ANSWER])];
}

/** The targets that some conversation may reach. It starts with none, so tools that wait for each other stay out. */
export function reachable(targets: readonly Target[], duties: readonly Duty[]): Set<Target> {
  const reached = new Set<Target>();
  const called = new Set<string>();
  /** For each target that was tried in vain: the calls that it lacked. Only one of those can make a difference. */
  const lacks = new Map<Target, string[]>();

  const isOwed = (tool?: string): boolean =>
    duties.some(
      ({ tool: owed, isTrigger }) =>
        owed === tool && (!isTrigger || [...reached].some(({ name = "" }) => isTrigger(name))),
    );
  const mayPass = (target: Target): boolean => {
    if (lacks.get(target)?.some((label) => called.has(label)) === false) return false;
    const lacked: string[] = [];
    lacks.set(target, lacked);
    const canBeCalled = (label: string): boolean => {
      if (!called.has(label)) lacked.push(label);
      return called.has(label);
    };
    return mayHold(formulaOf(target.demands), { schema: target.schema, canBeCalled });
  };

  for (let before = -1; before < reached.size; ) {
    before = reached.size;
    for (const target of targets) {
      if (reached.has(target) || (target.isHidden && !isOwed(target.name)) || !mayPass(target)) continue;
      reached.add(target);
      for (const label of target.labels) called.add(label);
    }
  }
  return reached;
}
