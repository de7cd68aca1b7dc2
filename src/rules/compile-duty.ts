// Compiles one duty, and finds duties that never end.
import type { Fault, Path } from "../base/errors.ts";
import { type JsonObject, toJson } from "../base/json.ts";
import type { Catalog } from "./catalog.ts";
import { neverEqual, noField } from "./cel/type-errors.ts";
import { ANY, fieldOf, itemsOf, mapOf, ofLiteral, type Type, union } from "./cel/types.ts";
import { checkLabels, compileCondition, compileText, listed, type RuleCompiler, settingOf } from "./compiler.ts";
import type { Duty } from "./duties.ts";
import { type Compiled, callsFunction, type Environment, mergeUses } from "./expressions.ts";
import type { DutySource } from "./parse.ts";

export function triggerType(after: readonly string[], tools: Catalog): Type {
  const triggers = after.flatMap((label) => tools.select(label)).map((name) => tools.get(name));
  return union(triggers.map((tool) => mapOf({ args: tool?.args ?? ANY, result: tool?.result ?? ANY })));
}

/** A group leaves out the duty's own call, so that `after: $effects` does not set itself off. */
function triggersOf({ after, call }: DutySource, tools: Catalog): (tool: string) => boolean {
  const labels = listed(after);
  return (tool) =>
    labels.includes(tool) || (tool !== call && tools.labelsOf(tool).some((label) => labels.includes(label)));
}

export function compileDuty(rule: DutySource, base: RuleCompiler): Duty {
  const { expressions, path, faults } = base;
  const { tools } = base.environment;
  const { id = "", call: tool = "" } = rule;
  const after = listed(rule.after);
  const bound: Environment["bound"] = after.length > 0 ? { trigger: triggerType(after, tools) } : {};
  const compiler = { ...base, environment: { tools, bound } };
  if (tools.isGroup(tool)) faults.push({ path: [...path, "call"], message: "A duty calls one tool. Name it." });
  else checkLabels(compiler, "call", rule.call);
  checkLabels(compiler, "after", rule.after);

  const each = Array.isArray(rule.each)
    ? constant(rule.each)
    : rule.each === undefined
      ? undefined
      : expressions.compile(rule.each, [...path, "each"], compiler.environment, "list");
  if (each) bound.item = itemsOf(each.type);
  const args = compileArguments(rule, compiler);
  const ready = tools.get(tool)?.ready;
  const required = [ready?.input.json.required ?? []].flat();
  const complete = Boolean(rule.args ?? rule.with) && required.every((key) => args.some(([name]) => name === key));

  const usesFresh = callsFunction(mergeUses([each, ...args.map(([, value]) => value)]), "fresh");
  const secret = ready?.definition.hidden ? `${tool} is hidden` : usesFresh && "what fresh() reads is hidden";
  if (secret && !complete) {
    const cure =
      'Give every required argument in "args" or "with", so that the runtime makes the call. For none, write "args: {}".';
    faults.push({
      path: [...path, "call"],
      message: `The model would have to make this call, but ${secret} from it. ${cure}`,
    });
  }
  const when = compileCondition(compiler, "when", rule.when);
  const message = compileText(compiler, "message", rule.message);
  return {
    ...{ id, tool, complete, when, message },
    ...mergeUses([when, each, message, ...args.map(([, value]) => value)]),
    setting: settingOf(rule, compiler),
    isTrigger: after.length > 0 ? triggersOf(rule, tools) : undefined,
    each: each?.run,
    args: args.map(([name, { run }]) => [name, run]),
  };
}

function constant(value: unknown): Compiled {
  const copy = toJson(value);
  return { run: () => copy, type: ofLiteral(copy), reads: new Set(), calls: [] };
}

function compileArguments(rule: DutySource, compiler: RuleCompiler): (readonly [name: string, value: Compiled])[] {
  const { expressions, path, environment, faults } = compiler;
  const accepted = environment.tools.get(rule.call ?? "")?.args ?? ANY;
  const check = (key: "args" | "with", name: string, given: Type): void => {
    const at = [...path, key, name];
    const field = fieldOf(accepted, name);
    if (field) faults.push(...neverEqual(field, name, given).map(({ message }) => ({ path: at, message })));
    else faults.push({ path: at, atKey: true, message: noField(accepted, `the arguments of ${rule.call}`, name) });
  };
  const literal = Object.entries(toJson(rule.args ?? {}) as JsonObject).map(([name, value]) => {
    check("args", name, ofLiteral(value));
    return [name, constant(value)] as const;
  });
  const computed = Object.entries(rule.with ?? {}).map(([name, source]) => {
    const at = [...path, "with", name];
    const compiled = expressions.compile(source, at, environment);
    if (Object.hasOwn(rule.args ?? {}, name)) faults.push({ path: at, atKey: true, message: 'is in "args" too.' });
    else check("with", name, compiled.type);
    return [name, compiled] as const;
  });
  return [...literal, ...computed];
}

/** Finds duties that trigger each other forever. A cycle with a `when` or `each` can end, so it is allowed. */
export function cycleFaults(duties: readonly [Duty, Path][]): Fault[] {
  const always = duties.filter(([{ when, each }]) => !when && !each);
  const reported = new Set<string>();
  return always.flatMap(([{ tool: call, isTrigger }, path]) => {
    if (reported.has(call)) return [];
    // Breadth-first search: each tool that this duty's call leads to, with the route to it.
    const routes = new Map([[call, [call]]]);
    for (const [tool, route] of routes) {
      if (isTrigger?.(tool)) {
        for (const each of route) reported.add(each);
        const message = `These duties never end: ${[tool, ...route].join(" → ")}. Give one of them a "when".`;
        return [{ path: [...path, "call"], message }];
      }
      for (const [next] of always) {
        if (!routes.has(next.tool) && next.isTrigger?.(tool)) routes.set(next.tool, [...route, next.tool]);
      }
    }
    return [];
  });
}
