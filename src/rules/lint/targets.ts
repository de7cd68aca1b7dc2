// What guards are on, with what each guard demands there, and which tools can be called at all.
import type { Path } from "../../base/errors.ts";
import { EFFECTS, type Toolbox } from "../../tools/toolbox.ts";
import { listed } from "../compiler.ts";
import type { Duty } from "../duties.ts";
import { ANSWER, EVERY_TOOL } from "../guards.ts";
import type { GuardSource, ParsedRules } from "../parse.ts";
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

export function targetsOf({ guards, lets }: ParsedRules, tools: Toolbox): Target[] {
  const withSubAgents = hasSubAgents(tools);
  const target = (labels: readonly string[], tool?: string): Target => {
    const simplify = simplifier(lets, tool);
    const isOn = ([rule]: [GuardSource, Path]): boolean => listed(rule.on).some((label) => labels.includes(label));
    const own = guards
      .filter(isOn)
      .map(([rule, path]) => [rule, new Demands(rule, path, simplify, withSubAgents)] as const);
    const demands = own.flatMap(([{ mode }, each]) => (mode === "warn" ? [] : each.toPass()));
    const isBanned = demands.some(({ formula, path }) => formula === false && path.at(-1) === "require");
    return { labels, guards: new Map(own), demands, isBanned };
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
  const canBeCalled = (label: string): boolean => [...reached].some(({ labels }) => labels.includes(label));
  const isTriggered = ({ isTrigger }: Duty): boolean =>
    !isTrigger || [...reached].some(({ name = "" }) => isTrigger(name));
  const isReached = ({ name, isHidden, demands, schema }: Target): boolean =>
    (!isHidden || duties.some((duty) => duty.tool === name && isTriggered(duty))) &&
    mayHold(formulaOf(demands), { schema, canBeCalled });
  for (let before = -1; before < reached.size; ) {
    before = reached.size;
    for (const target of targets) if (!reached.has(target) && isReached(target)) reached.add(target);
  }
  return reached;
}
