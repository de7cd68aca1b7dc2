// Warns of rules that contradict themselves, each other or a schema, and of tools that they leave no way to call.
// Only `bylaw check` loads this, so making an agent pays nothing for it.
import { formatPath, type Notice, type Path } from "../../base/errors.ts";
import { groupBy } from "../../base/group.ts";
import { nameList } from "../../base/text.ts";
import type { Toolbox } from "../../tools/toolbox.ts";
import { ANSWER } from "../guards.ts";
import { type GuardSource, type ParsedRules, parseRules } from "../parse.ts";
import type { Rulebook } from "../rulebook.ts";
import { type Conflict, findConflict } from "./conflict.ts";
import { type Demand, Demands, formulaOf, treeOf } from "./demands.ts";
import { fixedParts } from "./parts.ts";
import { simplifier } from "./simplify.ts";
import { hasSubAgents, reachable, type Target, targetsOf } from "./targets.ts";

/** `options` are those that `rules` were compiled from. Every warning is certain, so some mistakes get none. */
export function lintRules(options: { rules?: unknown; let?: unknown }, tools: Toolbox, rules: Rulebook): Notice[] {
  const parsed = parseRules(options, []);
  const targets = targetsOf(parsed, tools, rules);
  const reached = reachable(targets, rules.duties);
  const alone = (rule: GuardSource, path: Path): Demands => new Demands(rule, path, simplifier(parsed.lets), false);

  const ofTools = unreachedWarnings(targets, reached);
  const ofRules = [...parsed.guards, ...parsed.duties].flatMap(([rule, path]: [GuardSource, Path]) => {
    // An inherited guard is also on sub-agents' tools, of which nothing is known here.
    const own = rule.inherit && hasSubAgents(tools) ? [] : targets.filter(({ guards }) => guards.has(rule));
    return ruleWarnings(rule, path, alone(rule, path), own, reached);
  });
  const ofLets = Object.entries(parsed.lets).flatMap(([name, source]) => {
    const [tree, path] = [treeOf(source), ["let", name]];
    return tree ? fixedParts(tree, path, alone({}, path)) : [];
  });
  const warned = new Set(ofTools.map(({ path }) => formatPath(path)));
  const unrepeated = ofRules.filter(({ path }) => !warned.has(formatPath(path)));
  const aboutRules = [...ofTools, ...unrepeated, ...dutyWarnings(parsed, targets, reached)];
  return [...ofLets, ...aboutRules.sort((a, b) => Number(a.path[1]) - Number(b.path[1]))];
}

function warning({ last: { path, offset }, reason }: Conflict, claim: string): Notice {
  return { level: "warning", path, offset, message: `${claim}: ${reason}.` };
}

/** One warning for all the tools that fail for one reason. */
function unreachedWarnings(targets: readonly Target[], reached: ReadonlySet<Target>): Notice[] {
  const found = targets.flatMap((target) => {
    const { name, labels, isBanned, demands } = target;
    if (reached.has(target) || isBanned || (name === undefined && !labels.includes(ANSWER))) return [];
    const whyNever = (label: string): string | undefined => {
      const named = targets.filter(({ labels }) => labels.includes(label));
      if (named.some((each) => reached.has(each))) return undefined;
      if (label === name) return `${label} itself`;
      if (named.length === 0) return `${label}, a tag that no tool has`;
      return `${label}, which ${named.every(({ isHidden }) => isHidden) ? "is hidden, and " : ""}can never be called`;
    };
    const conflict = findConflict(demands, { ...target, whyNever });
    return conflict ? [{ name, conflict }] : [];
  });
  const groups = groupBy(found, ({ name, conflict }) => `${!name} ${conflict.last.rule} ${conflict.reason}`);
  return [...groups.values()].map((group) => {
    const { name, conflict } = group[0] as (typeof group)[number];
    const names = nameList(group.map((each) => each.name));
    return warning(conflict, name === undefined ? "No answer can ever be given" : `${names} can never be called`);
  });
}

/** `alone` knows nothing of the tool. `targets` are all that the rule is on, or none if they are not all known. */
function ruleWarnings(
  rule: GuardSource,
  path: Path,
  alone: Demands,
  targets: readonly Target[],
  reached: ReadonlySet<Target>,
): Notice[] {
  const conflictIn = (...keys: ("when" | "require")[]): Conflict | undefined => {
    const demandsOf = (demands: Demands) => keys.flatMap((key) => demands.of(key));
    // `when: false` and `require: false` are there on purpose.
    if (formulaOf(demandsOf(alone)) === false) return undefined;
    const on = (target: Target) => demandsOf(target.guards.get(rule) as Demands);
    return findConflict(demandsOf(alone)) ?? conflictsOnAll(targets, on)[0];
  };
  const never = conflictIn("when");
  if (never) return [warning(never, "This is never true")];
  const always = conflictIn("when", "require");
  if (always) return [warning(always, "This rule fails whenever it applies")];
  const idle =
    rule.require === undefined && formulaOf(alone.of("when")) !== false && behindOthers(rule, targets, reached);
  if (idle) return [warning(idle, "This rule applies only to calls that others deny")];
  return (["when", "require"] as const).flatMap((key) => {
    const tree = treeOf(rule[key]);
    return tree ? fixedParts(tree, [...path, key], alone) : [];
  });
}

/** Why no call that meets the rule's `when` gets past the other guards, if none does. */
function behindOthers(
  rule: GuardSource,
  targets: readonly Target[],
  reached: ReadonlySet<Target>,
): Conflict | undefined {
  const isOthers = (demand: Demand): boolean => demand.rule !== rule.id;
  const conflicts = conflictsOnAll(
    targets.filter((target) => reached.has(target)),
    ({ demands, guards }) => [...demands.filter(isOthers), ...(guards.get(rule) as Demands).of("when")],
  );
  return conflicts.find(({ demands }) => demands.some(isOthers));
}

/** The conflict on each target, or none unless all have one. */
function conflictsOnAll(targets: readonly Target[], demandsOn: (target: Target) => Demand[]): Conflict[] {
  const conflicts: Conflict[] = [];
  for (const target of targets) {
    const conflict = findConflict(demandsOn(target), target);
    if (!conflict) return [];
    conflicts.push(conflict);
  }
  return conflicts;
}

function dutyWarnings({ duties }: ParsedRules, targets: readonly Target[], reached: ReadonlySet<Target>): Notice[] {
  return duties.flatMap(([{ call }, path]): Notice[] => {
    const target = targets.find(({ name }) => name === call);
    if (!target || reached.has(target)) return [];
    const message = `${call} can never be called, so this duty can never be met.`;
    return [{ level: "warning", path: [...path, "call"], message }];
  });
}
