// JSON Schema as GBNF, the grammar format of llama.cpp. The engine's own converter requires every property
// and reads `anyOf` as null. What a grammar cannot say (`pattern`, `not`, most ranges) is left to validation.
import { equal, isObject, type Json, type JsonSchema } from "../../base/json.ts";
import { spaced } from "./syntax.ts";

/** Schemas that a value must satisfy together. */
type AllOf = readonly JsonSchema[];

/** Each counted repetition is unrolled, and llama.cpp refuses a grammar with thousands. */
const MAX_REPEATS = 200;

const TYPES = ["object", "array", "string", "number", "boolean", "null"];

/** Digits are bounded and spacing is fixed, because a small model can write either for ever. */
const PRIMITIVES = String.raw`
comma ::= ", "
char ::= [^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})
string ::= "\"" char* "\""
positive ::= [1-9] [0-9]{0,14}
fraction ::= ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,2})?`;

export function literal(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** Collects the rules of a grammar. */
export class Grammar {
  readonly #rules: string[] = [];
  #count = 0;

  /** A name for a rule that is used before it is defined. */
  name(): string {
    return `r${this.#count++}`;
  }

  define(body: string, name = this.name()): string {
    this.#rules.push(`${name} ::= ${body}`);
    return name;
  }

  /** A rule for the values that fit `schema` and any `narrowing`, or `undefined` if there are none. */
  json(schema: JsonSchema, ...narrowing: AllOf): string | undefined {
    return new Compiler(this, schema).rule([schema, ...narrowing]);
  }

  text(root: string): string {
    return `root ::= ${root}\n${this.#rules.join("\n")}${PRIMITIVES}\n`;
  }
}

class Compiler {
  readonly #grammar: Grammar;
  /** What each `$ref` points into. */
  readonly #document: JsonSchema;
  readonly #known = new Map<string, string | undefined>();

  constructor(grammar: Grammar, document: JsonSchema) {
    this.#grammar = grammar;
    this.#document = document;
  }

  rule(given: readonly unknown[]): string | undefined {
    if (given.includes(false)) return undefined;
    const all = [...new Set(given)].filter((schema) => isObject(schema));
    const key = JSON.stringify(all);
    if (this.#known.has(key)) return this.#known.get(key);
    const name = this.#grammar.name();
    this.#known.set(key, name);
    const forms = new Set(this.#branches(all, []).flatMap((branch) => this.#forms(branch)));
    // A recursive schema has already referred to this name, so even an empty rule needs a body.
    this.#grammar.define([...forms].join(" | ") || '"null"', name);
    if (forms.size === 0) this.#known.set(key, undefined);
    return this.#known.get(key);
  }

  /** Expands `$ref`, `allOf`, `anyOf` and `oneOf`, and returns each way to satisfy all of `todo`. */
  #branches(todo: readonly unknown[], done: AllOf): AllOf[] {
    if (todo.length === 0) return [done];
    const [schema, ...rest] = todo;
    if (schema === false) return [];
    if (!isObject(schema) || done.includes(schema)) return this.#branches(rest, done);
    const parts = [this.#follow(schema.$ref), ...listed(schema.allOf), ...rest];
    const choices = schema.anyOf ?? schema.oneOf ?? [true];
    return listed(choices).flatMap((choice) => this.#branches([choice, ...parts], [...done, schema]));
  }

  #follow(ref: unknown): unknown {
    if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return true;
    const keys = decodeURIComponent(ref).split("/").slice(1);
    return keys.reduce<unknown>(
      (node, key) => (node as JsonSchema | undefined)?.[key.replaceAll("~1", "/").replaceAll("~0", "~")],
      this.#document,
    );
  }

  #forms(all: AllOf): string[] {
    const types = typesOf(all);
    const values = valuesOf(all);
    if (values) return values.filter((value) => isOneOf(types, value)).map((value) => literal(spaced(value)));
    return types.flatMap((type) => this.#form(type, all) ?? []);
  }

  #form(type: string, all: AllOf): string | undefined {
    if (type === "object") return this.#object(all);
    if (type === "array") return this.#array(all);
    if (type === "string") return `"\\"" char${times(most(all, "minLength"), least(all, "maxLength"))} "\\""`;
    if (type === "integer") return integer(all);
    if (type === "number") return `${lowest(all) >= 0 ? "" : '"-"? '}("0" | positive) fraction`;
    return type === "boolean" ? '"true" | "false"' : '"null"';
  }

  /** Properties come in the schema's order. Others may follow if the schema explicitly allows them, or lists none. */
  #object(all: AllOf): string | undefined {
    const required = new Set(all.flatMap((schema) => listed(schema.required).map(String)));
    const declared = all.flatMap((schema) => (isObject(schema.properties) ? [schema.properties] : []));
    const isOpen = declared.length === 0 || all.some((each) => each.additionalProperties || each.patternProperties);
    const other = isOpen ? this.rule(all.map((schema) => propertyOf(schema))) : undefined;
    // Built from the end: `first` starts a non-empty list of properties, and `later` continues one.
    let first = other && `string ": " ${other} (comma string ": " ${other})*`;
    let later = first ? `(comma ${first})?` : "";
    let mayBeEmpty = true;
    for (const key of [...new Set([...declared.flatMap(Object.keys), ...required])].reverse()) {
      const value = this.rule(all.map((schema) => propertyOf(schema, key)));
      if (!value && required.has(key)) return undefined;
      if (!value) continue;
      const member = `${literal(`${JSON.stringify(key)}: `)} ${value}`;
      const isRequired = required.has(key);
      first = this.#grammar.define(`${member} ${later}${first && !isRequired ? ` | ${first}` : ""}`);
      later = this.#grammar.define(`(comma ${member})${isRequired ? "" : "?"} ${later}`);
      mayBeEmpty &&= !isRequired;
    }
    return first ? `"{" (${first})${mayBeEmpty ? "?" : ""} "}"` : '"{}"';
  }

  #array(all: AllOf): string | undefined {
    const [min, max] = [Math.max(0, most(all, "minItems")), least(all, "maxItems")];
    const fixed = Math.max(0, ...all.map((schema) => tupleOf(schema).length));
    const itemAt = (index: number): string | undefined =>
      index < max ? this.rule(all.map((schema) => itemOf(schema, index))) : undefined;
    // The first item has no comma, so it is written out as a tuple's items are.
    const written = Math.max(1, fixed);
    const other = itemAt(written);
    if (!other && min > written) return undefined;
    let items = other ? `(comma ${other})${times(min - written, max - written)}` : "";
    for (let index = written - 1; index >= 0; index--) {
      const item = itemAt(index);
      if (!item && index < min) return undefined;
      items = item ? `(${index === 0 ? "" : "comma "}${item} ${items})` : "";
      if (item && index >= min) items += "?";
    }
    return `"[" ${items} "]"`;
  }
}

function listed(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

function typesOf(all: AllOf): string[] {
  const stated = all.flatMap(({ type, nullable }) => (type ? [[type, nullable ? "null" : []].flat()] : []));
  const fits = (type: string): boolean =>
    stated.every((types) => types.includes(type) || (type === "integer" && types.includes("number")));
  if (stated.length > 0) return [...TYPES, "integer"].filter(fits);
  return all.some((schema) => schema.properties) ? ["object"] : TYPES;
}

/** The values that every `enum` and `const` allows, if there is any such keyword. */
function valuesOf(all: AllOf): Json[] | undefined {
  const lists = all.flatMap((each) => ("const" in each ? [[each.const]] : each.enum ? [each.enum] : [])) as Json[][];
  return lists[0]?.filter((value) => lists.every((list) => list.some((each) => equal(each, value))));
}

function isOneOf(types: readonly string[], value: Json): boolean {
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  return types.includes(type) || (Number.isInteger(value) && types.includes("integer"));
}

/** The schema for the property `key`. Without `key`, the schema for unlisted properties. */
function propertyOf({ properties, additionalProperties, patternProperties }: JsonSchema, key?: string): unknown {
  if (key !== undefined && isObject(properties) && Object.hasOwn(properties, key)) return properties[key];
  return patternProperties ? true : additionalProperties;
}

function tupleOf(schema: JsonSchema): readonly unknown[] {
  return listed(schema.prefixItems ?? schema.items);
}

function itemOf(schema: JsonSchema, index: number): unknown {
  return tupleOf(schema)[index] ?? (Array.isArray(schema.items) ? schema.additionalItems : schema.items);
}

function integer(all: AllOf): string | undefined {
  const from = Math.max(Math.ceil(most(all, "minimum")), Math.floor(most(all, "exclusiveMinimum")) + 1);
  const to = Math.min(Math.floor(least(all, "maximum")), Math.ceil(least(all, "exclusiveMaximum")) - 1);
  if (to < from) return undefined;
  if (to - from <= MAX_REPEATS) return Array.from({ length: to - from + 1 }, (_, i) => `"${from + i}"`).join(" | ");
  return [to > 0 && "positive", from <= 0 && to >= 0 && '"0"', from < 0 && '"-" positive'].filter(Boolean).join(" | ");
}

function lowest(all: AllOf): number {
  return Math.max(most(all, "minimum"), most(all, "exclusiveMinimum"));
}

function most(all: AllOf, keyword: string): number {
  return Math.max(...numbers(all, keyword));
}

function least(all: AllOf, keyword: string): number {
  return Math.min(...numbers(all, keyword));
}

function numbers(all: AllOf, keyword: string): number[] {
  return all.map((schema) => schema[keyword]).filter((value) => typeof value === "number");
}

function times(min: number, max: number): string {
  const from = Math.min(Math.max(0, min), max, MAX_REPEATS);
  return `{${from},${max > MAX_REPEATS ? "" : max}}`;
}
