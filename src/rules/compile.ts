// Compiles rules into a rulebook, or reports every fault in them.
import { type Fault, messageOf, type Path, throwFaults } from "../base/errors.ts";
import { type JsonObject, type JsonSchema, toJson } from "../base/json.ts";
import type { History } from "../log/history.ts";
import { neverEqual, noField } from "./cel/type-errors.ts";
import {
  ANY,
  fieldOf,
  fromSchema,
  itemsOf,
  mapOf,
  ofKind,
  ofLiteral,
  oneOf,
  type ToolTypes,
  type Type,
  union,
} from "./cel/types.ts";
import type { Duty } from "./duties.ts";
import { type Bound, Expressions, mergeReads, type Reads, type Source } from "./expressions.ts";
import { Frame, type Program, type Setting } from "./frame.ts";
import { compileFunction } from "./functions.ts";
import { type Condition, evaluateGuards, type Guard } from "./guards.ts";
import { unknownTool } from "./helpers.ts";
import { type DutySource, type GuardSource, type ParsedRules, parseRules } from "./parse.ts";
import type { Rulebook } from "./rulebook.ts";
import { asJson } from "./values.ts";

type Schemas = Readonly<Record<string, { input: JsonSchema; output?: JsonSchema }>>;
type Definition = { schemas: Schemas; tools: ToolTypes; answer: Type; expressions: Expressions; faults: Fault[] };
type ScopedGuard = Guard & { on: readonly string[]; reads: Reads };

const ANSWER = "$answer";
const EVERY_TOOL = "*";

/** Throws a `DefinitionError` that lists every fault. `answerSchema` is the JSON form of `output`, if known. */
export function compileRules(
  options: { rules?: unknown; let?: unknown; outputFrom?: unknown; output?: unknown },
  schemas: Schemas,
  answerSchema?: JsonSchema,
): Rulebook {
  const faults: Fault[] = [];
  const parsed = parseRules(options, faults);
  const tools: ToolTypes = new Map(
    Object.entries(schemas).map(([name, { input, output }]) => [
      name,
      { args: fromSchema(input), result: fromSchema(output) },
    ]),
  );
  const answer = parsed.outputFrom
    ? mapOf(Object.fromEntries(Object.keys(parsed.outputFrom).map((name) => [name, ANY])))
    : options.output
      ? fromSchema(answerSchema)
      : ofKind("string");
  const expressions = new Expressions(parsed.lets, { ...boundAnywhere(parsed, tools), answer }, tools, faults);
  const definition = { schemas, tools, answer, expressions, faults };
  const guards = parsed.guards.map(([rule, path]) => compileGuard(rule, path, definition));
  const duties = parsed.duties.map(([rule, path]) => compileDuty(rule, path, definition));
  const output = parsed.outputFrom && compileOutput(parsed.outputFrom, definition);
  throwFaults([...faults, ...cycleFaults(parsed.duties)]);

  const rank = (guard: Guard) => (guard.require ? 0 : guard.approve ? 2 : 1);
  guards.sort((a, b) => rank(a) - rank(b));
  const select = (...names: string[]) => {
    const chosen = guards.filter(({ on }) => names.some((name) => on.includes(name)));
    return { guards: chosen, reads: mergeReads(chosen.map((guard) => guard.reads)) };
  };
  const byTool = new Map([...tools.keys()].map((tool) => [tool, select(tool, EVERY_TOOL)]));
  const [onOthers, onAnswers] = [select(EVERY_TOOL), select(ANSWER).guards];
  return {
    check: (history, { tool, args, value, position }, now) =>
      evaluateGuards((byTool.get(tool) ?? onOthers).guards, { history, before: position, now, tool, args, value }),
    checkAnswer: (history, answer, now) =>
      evaluateGuards(onAnswers, { history, before: history.calls.length, now, answer }),
    duties,
    guardIds: guards.map(({ id }) => id),
    ...(output && { output }),
    reads: (tool) => (byTool.get(tool) ?? onOthers).reads,
    guardsAnswers: onAnswers.length > 0,
  };
}

function listed(names: string | readonly string[] | undefined): readonly string[] {
  return typeof names === "string" ? [names] : (names ?? []);
}

function boundInGuard(on: readonly string[], tools: ToolTypes, answer = ANY): Bound {
  const named = on.includes(EVERY_TOOL) ? [...tools.keys()] : on.filter((name) => name !== ANSWER);
  const call = { args: union(named.map((name) => tools.get(name)?.args ?? ANY)), tool: oneOf([...tools.keys()]) };
  if (!on.includes(ANSWER)) return call;
  return named.length > 0 ? { ...call, answer } : { answer };
}

function triggerType(after: readonly string[], tools: ToolTypes): Type {
  return union(after.map((name) => mapOf(tools.get(name) ?? { args: ANY, result: ANY })));
}

function boundAnywhere({ guards, duties }: ParsedRules, tools: ToolTypes): Bound {
  const on = guards.flatMap(([rule]) => listed(rule.on)).filter((name) => name !== ANSWER);
  const after = duties.flatMap(([rule]) => listed(rule.after));
  return { ...boundInGuard(on, tools), trigger: triggerType(after, tools), item: ANY };
}

function checkTools(names: string | string[] | undefined, path: Path, known: readonly string[], faults: Fault[]): void {
  listed(names).forEach((name, i) => {
    if (known.includes(name)) return;
    faults.push({ path: Array.isArray(names) ? [...path, i] : path, message: unknownTool(name, known) });
  });
}

function settingOf(scope: string | undefined, { expressions, tools }: Definition): Setting {
  return { lets: expressions.lets, tools, runOnly: scope === "run" };
}

function compileCondition(
  source: Source | undefined,
  path: Path,
  bound: Bound,
  { expressions }: Definition,
): (Condition & { reads: Reads }) | undefined {
  if (source === undefined) return undefined;
  const text = typeof source === "function" ? undefined : String(source).trim();
  return { ...expressions.compile(source, path, bound, "boolean"), text };
}

function compileGuard(rule: GuardSource, path: Path, definition: Definition): ScopedGuard {
  const { tools, faults } = definition;
  checkTools(rule.on, [...path, "on"], [...tools.keys(), EVERY_TOOL, ANSWER], faults);
  const on = listed(rule.on);
  const bound = boundInGuard(on, tools, definition.answer);
  const [when, require] = (["when", "require"] as const).map((key) => {
    const source = rule[key];
    // `Rule` types `args` from the tool's schema exactly where `on` names one tool.
    const isTyped = typeof source === "function" && typeof rule.on === "string" && tools.has(rule.on);
    if (isTyped) return { run: compileFunction(source, { typedArgs: true }), reads: "everything" as const };
    return compileCondition(source, [...path, key], bound, definition);
  });
  const { id = "", judge, approve, expiresMs, message } = rule;
  const reads = judge ? "everything" : mergeReads([when, require].flatMap((each) => (each ? [each.reads] : [])));
  const setting = settingOf(rule.scope, definition);
  return { id, on, reads, setting, when, require, judge, approve, expiresMs, message, warnOnly: rule.mode === "warn" };
}

function compileDuty(rule: DutySource, path: Path, definition: Definition): Duty {
  const { schemas, tools, expressions, faults } = definition;
  for (const key of ["call", "after"] as const) checkTools(rule[key], [...path, key], [...tools.keys()], faults);
  const { id = "", call: tool = "", message } = rule;
  const after = listed(rule.after);
  const bound: Bound = after.length > 0 ? { trigger: triggerType(after, tools) } : {};
  const each = Array.isArray(rule.each)
    ? { run: constant(rule.each), type: ofLiteral(toJson(rule.each)) }
    : rule.each === undefined
      ? undefined
      : expressions.compile(rule.each, [...path, "each"], bound, "list");
  if (each) bound.item = itemsOf(each.type);
  const when = compileCondition(rule.when, [...path, "when"], bound, definition);
  const args = compileArguments(rule, path, bound, definition);
  const required = [(tools.has(tool) ? schemas[tool]?.input.required : []) ?? []].flat();
  const complete = Boolean(rule.args ?? rule.with) && required.every((key) => args.some(([name]) => name === key));
  return {
    id,
    setting: settingOf(rule.scope, definition),
    tool,
    after,
    when,
    each: each?.run,
    args,
    complete,
    message,
  };
}

function constant(value: unknown): Program {
  const copy = toJson(value);
  return () => copy;
}

function compileArguments(rule: DutySource, path: Path, bound: Bound, definition: Definition): Duty["args"] {
  const { tools, expressions, faults } = definition;
  const accepted = tools.get(rule.call ?? "")?.args ?? ANY;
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
    const { run, type } = expressions.compile(source, at, bound);
    if (Object.hasOwn(rule.args ?? {}, name)) faults.push({ path: at, atKey: true, message: 'is in "args" too.' });
    else check("with", name, type);
    return [name, run] as const;
  });
  return [...literal, ...computed];
}

/** Finds duties that trigger each other forever. A cycle with a `when` or `each` can end, so it is allowed. */
function cycleFaults(duties: ParsedRules["duties"]): Fault[] {
  const always = duties.filter(([rule]) => rule.when === undefined && rule.each === undefined);
  const reported = new Set<string>();
  return always.flatMap(([{ call, after }, path]) => {
    if (call === undefined || reported.has(call)) return [];
    // Breadth-first search: each tool that this duty's call leads to, with the route to it.
    const routes = new Map([[call, [call]]]);
    for (const [tool, route] of routes) {
      if (listed(after).includes(tool)) {
        for (const each of route) reported.add(each);
        const message = `These duties never end: ${[tool, ...route].join(" → ")}. Give one of them a "when".`;
        return [{ path: [...path, "call"], message }];
      }
      for (const [next] of always) {
        if (next.call && !routes.has(next.call) && listed(next.after).includes(tool))
          routes.set(next.call, [...route, next.call]);
      }
    }
    return [];
  });
}

function compileOutput(sources: Record<string, Source>, definition: Definition): Rulebook["output"] {
  const setting = settingOf("run", definition);
  const fields = Object.entries(sources).map(
    ([name, source]) => [name, definition.expressions.compile(source, ["outputFrom", name], {}).run] as const,
  );
  return (history: History, now) => {
    const frame = new Frame({ history, before: history.calls.length, now }, setting);
    try {
      return { value: Object.fromEntries(fields.map(([name, run]) => [name, asJson(run(frame), frame.meter)])) };
    } catch (error) {
      // The model is told why, and must learn nothing of `context`.
      return { missing: frame.readContext ? "A result that it needs is missing." : messageOf(error) };
    }
  };
}
