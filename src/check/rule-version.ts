// A version of one rule: its own text, and the names under `let` that it uses. Edits to other rules do not change it.
import { fingerprint } from "../base/hash.ts";
import { isObject, type Json, type JsonObject, pick } from "../base/json.ts";
import { withoutStrings } from "../rules/cel/syntax.ts";

export type RuleVersion = { hash: string; written: JsonObject; let: JsonObject };

/** The text of a stored version has no mark on a function's source, so it is known by its arrow or its head. */
const FUNCTION = /=>|^[\w\s]*\([^)]*\)\s*\{/;

/** `written` and `lets` are as a version of the rules has them. */
export function ruleVersion(written: JsonObject, lets: JsonObject = {}): RuleVersion {
  const { when, require, limit, each, with: computed, message, confirm } = written;
  const expressions = [when, require, limit, computed, typeof each === "string" ? each : undefined];
  const names = new Set([
    ...expressions.flatMap(textsIn).flatMap(namesIn),
    ...[message, confirm].flatMap(textsIn).flatMap(expressionsIn).flatMap(namesIn),
  ]);
  // A set's iterator also visits what is added meanwhile, so this finds the names that those names use.
  for (const name of names) for (const inner of textsIn(lets[name]).flatMap(namesIn)) names.add(inner);
  const used = pick(lets, [...names].filter((name) => Object.hasOwn(lets, name)).sort());
  return { hash: fingerprint({ written, used }), written, let: used };
}

function textsIn(value: Json | undefined): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isObject(value) ? Object.values(value).flatMap(textsIn) : [];
}

function expressionsIn(template: string): string[] {
  return FUNCTION.test(template) ? [template] : (template.match(/(?<=\{\{).*?(?=\}\})/gs) ?? []);
}

/** In CEL a name after a dot is a field. A function may read its scope in any way, so there every word counts. */
function namesIn(source: string): string[] {
  const code = withoutStrings(source);
  return (FUNCTION.test(code) ? source.match(/\w+/g) : code.match(/(?<![\w.])\w+/g)) ?? [];
}
