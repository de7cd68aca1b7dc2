// Adapts JSON Schemas to what servers accept. Loosening is safe, since arguments are validated against the original.
import { isObject, type JsonSchema } from "../../base/json.ts";
import { asFields, asList, asText, mapValues } from "./json.ts";
import type { Profile } from "./profile.ts";

export type Schema = Record<string, unknown>;

const HOLDS_SCHEMAS =
  /^(items|prefixItems|additionalProperties|propertyNames|contains|(any|one|all)Of|not|if|then|else)$/;
const NAMES_SCHEMAS = /^(properties|patternProperties|dependentSchemas|\$defs|definitions)$/;

/** Applies `change` to each direct subschema. A property with the name of a keyword is still treated as a property. */
export function mapChildren(schema: JsonSchema, change: (child: JsonSchema) => JsonSchema): Schema {
  const visit = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(visit) : isObject(value) ? change(value) : value;
  return mapValues(schema, (value, keyword) => {
    if (HOLDS_SCHEMAS.test(keyword)) return visit(value);
    return NAMES_SCHEMAS.test(keyword) && isObject(value) ? mapValues(value, visit) : value;
  });
}

export function hasType(schema: JsonSchema, type: string): boolean {
  return schema.type === type || asList(schema.type).includes(type);
}

/** The schema that a `$ref` within `root` points to. */
export function lookUp(ref: unknown, root: JsonSchema): JsonSchema | undefined {
  const [start, ...steps] = asText(ref).split("/");
  const keys = steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  const target = keys.reduce<unknown>((node, key) => (node as Schema | undefined)?.[key], root);
  return start === "#" && isObject(target) ? target : undefined;
}

/** Converts to a plain object schema, the only root that providers accept. `undefined` if it is not for an object. */
export function fitSchema(schema: JsonSchema, profile: Profile): Schema | undefined {
  const isComposite = ["$ref", "anyOf", "oneOf", "allOf"].some((keyword) => keyword in schema);
  // Flattening breaks references to anything except the root and its definitions, so those are inlined.
  const moves = (ref: string): boolean => isComposite && !/^#(\/(\$defs|definitions)\/|$)/.test(ref);
  const flat = flatten(inline(schema, profile.inlineRefs ? () => true : moves), schema, []);
  if (!flat) return undefined;
  const { $schema, not, enum: _, ...root } = flat;
  if (profile.inlineRefs) for (const keyword of ["$defs", "definitions"]) delete root[keyword];
  return loosen(root, profile);
}

/** Definitions that use each other can grow exponentially when they are written out. */
const MAX_INLINED = 2000;

/** Inlines the chosen references. A circular reference is replaced by just its type. */
export function inline(root: JsonSchema, isChosen: (ref: string) => boolean): Schema {
  let budget = MAX_INLINED;
  const visit = (schema: JsonSchema, within: readonly JsonSchema[]): Schema => {
    const { $ref, ...rest } = schema;
    const target = typeof $ref === "string" && isChosen($ref) ? lookUp($ref, root) : undefined;
    if (!target) return mapChildren(schema, (child) => visit(child, within));
    if (within.includes(target) || budget-- <= 0) return { type: target.type, ...visit(rest, within) };
    return visit({ ...target, ...rest }, [...within, target]);
  };
  return visit(root, [root]);
}

function flatten(schema: JsonSchema, root: JsonSchema, within: readonly JsonSchema[]): Schema | undefined {
  if (within.includes(schema) || (schema.type !== undefined && !hasType(schema, "object"))) return undefined;
  const { $ref, allOf, anyOf, oneOf, ...own } = schema;
  const flattenEach = (list: readonly unknown[]): Schema[] =>
    list
      .map((each) => (isObject(each) ? flatten(each, root, [...within, schema]) : undefined))
      .filter((flat) => flat !== undefined);
  const always = [own, ...flattenEach([lookUp($ref, root), ...asList(allOf)])];
  const either = flattenEach([...asList(anyOf), ...asList(oneOf)]);
  if ((anyOf ?? oneOf) && either.length === 0) return undefined;

  const flat: Schema = { ...own, type: "object", properties: mergeProperties([...always, ...either]) };
  const needs = either.map((branch) => asList(branch.required));
  const common = needs[0]?.filter((key) => needs.every((keys) => keys.includes(key))) ?? [];
  const required = new Set([...always.flatMap((part) => asList(part.required)), ...common]);
  if (required.size > 0) flat.required = [...required];
  if (needs.some((keys) => keys.length > common.length)) {
    const sets = needs.map((keys) => `(${keys.join(", ")})`).join(" or ");
    flat.description = `${asText(own.description)} Give one of these sets of properties: ${sets}.`.trim();
  }
  return flat;
}

function mergeProperties(schemas: readonly JsonSchema[]): Schema {
  const variants = new Map<string, Map<string, unknown>>();
  for (const [key, value] of schemas.flatMap((schema) => Object.entries(asFields(schema.properties)))) {
    variants.set(key, (variants.get(key) ?? new Map()).set(JSON.stringify(value), value));
  }
  return Object.fromEntries(
    [...variants].map(([key, each]) => [key, each.size > 1 ? { anyOf: [...each.values()] } : [...each.values()][0]]),
  );
}

/** Grammar compilers expand a bound of n into n rules, so larger bounds are left out. */
const MAX_BOUND = 256;

function loosen(schema: JsonSchema, profile: Profile): Schema {
  const loose = mapChildren(schema, (child) => loosen(child, profile));
  if (hasType(loose, "array")) loose.items ??= {}; // OpenAI and Gemini refuse an array without it.
  if (!profile.grammarSchemas) return loose;
  if (!/^\^(?:(?!\(\?)[^\\])*\$$/.test(asText(loose.pattern))) delete loose.pattern;
  for (const bound of ["minLength", "maxLength", "minItems", "maxItems"]) {
    if (Number(loose[bound]) > MAX_BOUND) delete loose[bound];
  }
  return loose;
}
