// Adapts JSON Schemas to what servers accept. Loosening is safe, since arguments are validated against the original.

import { equal, isObject, type Json, type JsonSchema } from "../../base/json.ts";
import {
  allSchemas,
  type Keywords,
  lookUp,
  mapChildren,
  mapSchemas,
  mayBeObject,
  withoutNegations,
} from "../../base/json-schema.ts";
import { memoise } from "../../base/memoise.ts";
import { asFields, asList, asText } from "./json.ts";
import type { Profile } from "./profile.ts";

export function hasType(schema: JsonSchema, type: string): boolean {
  return schema.type === type || asList(schema.type).includes(type);
}

/** Converts to a plain object schema, the only root that providers accept. `undefined` if it is not for an object. */
export function fitSchema(original: JsonSchema, profile: Profile): Keywords | undefined {
  if (!mayBeObject(original)) return undefined;
  const loose = loosened(original, profile);
  const isComposite = ["$ref", "anyOf", "oneOf", "allOf"].some((keyword) => keyword in loose);
  // Flattening breaks references to anything except the root and its definitions, so those are inlined.
  const moves = (ref: string): boolean => isComposite && !/^#(\/(\$defs|definitions)\/|$)/.test(ref);
  const inlined = inline(loose, profile.inlineRefs ? () => true : moves);
  const root = flatten(inlined, inlined) ?? { type: "object", properties: {} };
  for (const keyword of ["$schema", "not", "enum", "const"]) delete root[keyword];
  if (profile.inlineRefs) for (const keyword of ["$defs", "definitions"]) delete root[keyword];
  return mapSchemas(root, withItems);
}

/** Definitions that use each other can grow exponentially when they are written out. */
const MAX_GROWTH = 10;
const FREE_GROWTH_CHARS = 20_000;
const MAX_INLINED_DEPTH = 50;

/** Inlines the chosen references. A circular one is replaced by just its type, as are all once the schema has grown too much. */
export function inline(root: JsonSchema, isChosen: (ref: string) => boolean): Keywords {
  const sizeOf = memoise((schema: JsonSchema) => JSON.stringify(schema).length);
  let budget = FREE_GROWTH_CHARS + MAX_GROWTH * sizeOf(root);
  let isCut = false;
  const visit = (schema: JsonSchema, within: readonly JsonSchema[]): Keywords => {
    const { $ref, ...rest } = schema;
    const target = typeof $ref === "string" && isChosen($ref) ? lookUp($ref, root) : undefined;
    if (!target) return mapChildren(schema, (child) => visit(child, within));
    if (!within.includes(target) && budget > 0 && within.length < MAX_INLINED_DEPTH) {
      budget -= sizeOf(target);
      return visit({ ...target, ...rest }, [...within, target]);
    }
    isCut = true;
    return { ...(target.type !== undefined && { type: target.type }), ...visit(rest, within) };
  };
  const inlined = visit(root, [root]);
  return isCut ? withoutNegations(inlined) : inlined;
}

/** One object schema with the properties of all that `schema` refers to or combines. `undefined` if it is for no object. */
export function flatten(
  schema: JsonSchema,
  root: JsonSchema,
  known = new Map<unknown, Keywords | undefined>(),
): Keywords | undefined {
  if (known.has(schema) || (schema.type !== undefined && !hasType(schema, "object"))) return known.get(schema);
  // A schema that leads back to itself adds nothing the second time.
  known.set(schema, undefined);
  const { $ref, allOf, anyOf, oneOf, ...own } = schema;
  const flattenEach = (list: readonly unknown[]): Keywords[] =>
    list.map((each) => (isObject(each) ? flatten(each, root, known) : undefined)).filter((flat) => flat !== undefined);
  const parts = flattenEach([lookUp($ref, root), ...asList(allOf)]);
  const either = flattenEach([...asList(anyOf), ...asList(oneOf)]);
  if ((anyOf ?? oneOf) && either.length === 0 && own.type === undefined) return undefined;

  // A schema that only wraps another takes over its description and its other keywords too.
  const wrapped = parts.length === 1 && either.length === 0 && !own.properties ? parts[0] : {};
  const flat: Keywords = {
    ...wrapped,
    ...own,
    type: "object",
    properties: mergeProperties([own, ...parts, ...either]),
  };
  // It counted the properties that the branches allow without listing them, and those are gone.
  if (parts.length + either.length > 0) delete flat.unevaluatedProperties;
  const needs = either.map((branch) => new Set(asList(branch.required)));
  const common = [...(needs[0] ?? [])].filter((key) => needs.every((keys) => keys.has(key)));
  const required = new Set([...[own, ...parts].flatMap((part) => asList(part.required)), ...common]);
  if (required.size > 0) flat.required = [...required];
  if (needs.some((keys) => keys.size > common.length)) {
    const sets = needs.map((keys) => `(${[...keys].join(", ")})`).join(" or ");
    flat.description = `${asText(own.description)} Give one of these sets of properties: ${sets}.`.trim();
  }
  known.set(schema, flat);
  return flat;
}

function mergeProperties(schemas: readonly JsonSchema[]): Keywords {
  const variants = new Map<string, Map<string, unknown>>();
  for (const [key, value] of schemas.flatMap((schema) => Object.entries(asFields(schema.properties)))) {
    variants.set(key, (variants.get(key) ?? new Map()).set(JSON.stringify(value), value));
  }
  return Object.fromEntries(
    [...variants].map(([key, each]) => [key, each.size > 1 ? { anyOf: [...each.values()] } : [...each.values()][0]]),
  );
}

/** OpenAI and Gemini refuse an array whose `items` is missing, or is `true` or `false`. */
function withItems(schema: Keywords): Keywords {
  if (schema.items === false) schema.maxItems ??= asList(schema.prefixItems).length;
  if (typeof schema.items === "boolean" || (hasType(schema, "array") && !schema.items)) schema.items = {};
  return schema;
}

/** Grammar compilers expand a bound of n into n rules, so larger bounds are left out. */
const MAX_BOUND = 256;

/** `schema` without what the server cannot compile. */
function loosened(schema: JsonSchema, profile: Profile): JsonSchema {
  const canCompile = profile.grammarSchemas ? isPlainPattern : isPortablePattern;
  const loosen = (part: Keywords): Keywords => {
    if ("pattern" in part && !canCompile(asText(part.pattern))) delete part.pattern;
    if (!Object.keys(asFields(part.patternProperties)).every(isPortablePattern)) {
      for (const keyword of ["patternProperties", "additionalProperties"]) delete part[keyword];
    }
    for (const bound of profile.grammarSchemas ? ["minLength", "maxLength", "minItems", "maxItems"] : []) {
      if (Number(part[bound]) > MAX_BOUND) delete part[bound];
    }
    return part;
  };
  const changed = allSchemas(schema).filter((part) => !equal(loosen({ ...part }) as Json, part as Json));
  return changed.length > 0 ? mapSchemas(withoutNegations(schema, changed), loosen) : schema;
}

/**
 * Providers compile patterns with Python's or Rust's engine, and refuse the whole request if that fails. Between them
 * they lack look-around, named groups, back-references, `\p{L}`, `\u{…}`, and classes such as `[^]` and `[\w-.]`.
 */
function isPortablePattern(pattern: string): boolean {
  const bare = pattern.replace(/\\[^a-zA-Z0-9]/g, "_");
  if (/\(\?(?!:)|\\[^dDsSwWbBfnrtvux]|\\u\{|\[\^?\]/.test(bare)) return false;
  return !bare.match(/\[[^\]]*/g)?.some((members) => /\\[dsw]-.|[^[^]-\\[dsw]/i.test(members));
}

function isPlainPattern(pattern: string): boolean {
  return /^\^(?:(?!\(\?)[^\\])*\$$/.test(pattern) && isPortablePattern(pattern);
}
