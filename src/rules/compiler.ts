// What compiling a guard and compiling a duty have in common.
import type { Path } from "../base/errors.ts";
import type { Diagnostics, Environment, Expressions, Source, Uses } from "./expressions.ts";
import type { Setting } from "./frame.ts";
import { compileFunction } from "./functions.ts";
import type { Condition } from "./guards.ts";
import type { GuardSource } from "./parse.ts";
import { compileTemplate, type Template, type TemplateSource } from "./template.ts";
import type { Kind } from "./values.ts";

/** One rule's place in a definition, and what its expressions can name. */
export type RuleCompiler = Diagnostics & {
  expressions: Expressions;
  path: Path;
  environment: Environment;
  /** Whether a function gets `args` as the tool would, and not as JSON. */
  typedArgs?: boolean;
};

export function listed<T>(names: T | readonly T[] | undefined): readonly T[] {
  return names === undefined ? [] : ([names].flat() as T[]);
}

export function settingOf(rule: Pick<GuardSource, "id" | "scope" | "inherit">, compiler: RuleCompiler): Setting {
  const { id = "", scope, inherit = false } = rule;
  const { expressions, environment } = compiler;
  return { rule: id, lets: expressions.lets, tools: environment.tools, runOnly: scope === "run", inherit };
}

/** Checks the tools, tags and `others` that the rule's `key` names. */
export function checkLabels(
  { path, faults, notices, environment }: RuleCompiler,
  key: string,
  labels: string | string[] | undefined,
  others: readonly string[] = [],
): void {
  const catalog = environment.tools;
  listed(labels).forEach((label, i) => {
    const at = Array.isArray(labels) ? [...path, key, i] : [...path, key];
    const [fault, note] = [catalog.faultIn(label, others), catalog.noteOn(label)];
    if (fault) faults.push({ path: at, message: fault });
    else if (note) notices.push({ level: "note", path: at, message: note });
  });
}

export function compileAt(compiler: RuleCompiler, keys: Path, source: Source, kind?: Kind): Condition & Uses {
  const { expressions, path, environment, typedArgs } = compiler;
  const compiled = expressions.compile(source, [...path, ...keys], environment, kind);
  if (typeof source === "function") return { ...compiled, run: compileFunction(source, { typedArgs }) };
  return { ...compiled, text: String(source).trim() };
}

export function compileCondition(compiler: RuleCompiler, key: string, source: Source | undefined) {
  return source === undefined ? undefined : compileAt(compiler, [key], source, "boolean");
}

export function compileText(
  compiler: RuleCompiler,
  key: "message" | "confirm",
  source: TemplateSource | undefined,
): Template | undefined {
  if (source === undefined) return undefined;
  return compileTemplate(source, [...compiler.path, key], { ...compiler, isQuestion: key === "confirm" });
}
