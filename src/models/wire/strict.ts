// The subsets of JSON Schema that OpenAI and Anthropic enforce while the model writes.
import { isObject, type JsonSchema } from "../../base/json.ts";
import { type Keywords, lookUp, mapChildren } from "../../base/json-schema.ts";
import { asFields, asList, asText, mapValues, type Restore, restoring } from "./json.ts";
import { hasType, inline } from "./schema.ts";

const STRUCTURE = ["type", "properties", "required", "additionalProperties", "items", "anyOf", "enum", "const"];
const DESCRIPTIONS = ["title", "description"];
const BOUNDS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"];
const OPENAI_KEYWORDS = new Set([...STRUCTURE, ...DESCRIPTIONS, ...BOUNDS, "format", "$ref", "$defs"]);
const ANNOTATIONS = new Set(["$schema", "$id", "$comment", "default", "examples", "deprecated"]);
const FORMATS = /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/;

/**
 * Converts `root` to OpenAI's strict mode, unless that would change what it allows. Strict mode has no optional
 * properties, so each becomes nullable, and `restore` takes out just those nulls.
 */
export function strictSchema(root: JsonSchema): { schema: Keywords; restore?: Restore } | undefined {
  const madeNullable = new Map<JsonSchema, string[]>();
  let fits = true;
  let hasAmbiguousUnion = false;
  let entries = 0;

  function convert(schema: JsonSchema, depth: number): Keywords {
    if (!fits) return schema;
    const kept = Object.entries(schema).filter(([keyword]) => !ANNOTATIONS.has(keyword));
    const below = depth + Number("properties" in schema || "items" in schema);
    const strict = mapChildren(Object.fromEntries(kept), (child) => convert(child, below));
    entries += Object.keys(asFields(schema.properties)).length + asList(schema.enum).length;
    fits &&= below <= 10 && entries <= 1000 && isStrict(strict, root) && isClosable(schema);
    hasAmbiguousUnion ||= asList(schema.anyOf).filter(isContainer).length > 1;
    if ("default" in schema && !("$ref" in schema)) {
      strict.description = `${asText(schema.description)} Default: ${JSON.stringify(schema.default)}.`.trim();
    }
    if (!fits || !hasType(schema, "object")) return strict;

    const original = asFields(schema.properties);
    const keys = Object.keys(original);
    const optional = keys.filter((key) => !asList(schema.required).includes(key));
    // If a property already allows null, null cannot also mean that it is absent.
    fits &&= !optional.some((key) => allowsNull(asFields(original[key]), root));
    if (optional.length > 0) madeNullable.set(schema, optional);
    const properties = mapValues(asFields(strict.properties), (property, key) =>
      optional.includes(key) ? { anyOf: [property, { type: "null" }] } : property,
    );
    return { ...strict, properties, required: keys, additionalProperties: false };
  }

  const schema = convert(root, 0);
  if (!fits) return undefined;
  if (madeNullable.size === 0) return { schema };
  // If several branches of a union could match, `restore` cannot tell which nulls to remove.
  return hasAmbiguousUnion ? undefined : { schema, restore: restorer(root, madeNullable) };
}

function isStrict(schema: JsonSchema, root: JsonSchema): boolean {
  const keywords = Object.keys(schema);
  if ("$ref" in schema)
    return keywords.length === 1 && /^#(\/\$defs\/[^/]+)?$/.test(asText(schema.$ref)) && !!lookUp(schema.$ref, root);
  const isKnownFormat = !("format" in schema) || FORMATS.test(asText(schema.format));
  return isKnownFormat && isTyped(schema) && keywords.every((keyword) => OPENAI_KEYWORDS.has(keyword));
}

function isTyped(schema: JsonSchema): boolean {
  const children = [...Object.values(asFields(schema.properties)), ...asList(schema.anyOf), schema.items ?? {}];
  return "type" in schema !== "anyOf" in schema && children.every((child) => isObject(child));
}

/** Whether unlisted properties can safely be forbidden. An object that lists none is a map with any keys. */
function isClosable(schema: JsonSchema): boolean {
  if (!hasType(schema, "object")) return true;
  const keys = new Set<unknown>(Object.keys(asFields(schema.properties)));
  if (!asList(schema.required).every((key) => keys.has(key))) return false;
  return schema.additionalProperties === false || (!("additionalProperties" in schema) && keys.size > 0);
}

function isContainer(value: unknown): boolean {
  const schema = asFields(value);
  return hasType(schema, "object") || hasType(schema, "array") || "$ref" in schema || "anyOf" in schema;
}

/** The schema, and every schema that it reaches through references and unions. */
function branchesOf(schema: JsonSchema, root: JsonSchema): JsonSchema[] {
  const found = new Set([schema]);
  for (const each of found) {
    for (const next of [lookUp(each.$ref, root), ...asList(each.anyOf)]) if (isObject(next)) found.add(next);
  }
  return [...found];
}

function allowsNull(schema: JsonSchema, root: JsonSchema): boolean {
  return branchesOf(schema, root).some((branch) => hasType(branch, "null"));
}

function restorer(root: JsonSchema, madeNullable: ReadonlyMap<JsonSchema, readonly string[]>): Restore {
  const prune = (value: unknown, schema: JsonSchema): unknown => {
    if (typeof value !== "object" || value === null) return value;
    const type = Array.isArray(value) ? "array" : "object";
    const branch = branchesOf(schema, root).find((each) => hasType(each, type)) ?? {};
    if (Array.isArray(value)) return value.map((item) => prune(item, asFields(branch.items)));
    const given = Object.entries(value).filter(
      ([key, each]) => each !== null || !madeNullable.get(branch)?.includes(key),
    );
    return mapValues(Object.fromEntries(given), (each, key) => prune(each, asFields(asFields(branch.properties)[key])));
  };
  const restore = restoring((value) => prune(value, root));
  return (json) => (json.includes("null") ? restore(json) : json);
}

/** Converts `root` for Anthropic, dropping unsupported bounds. `undefined` if its structure is not supported. */
export function closedSchema(root: JsonSchema): Keywords | undefined {
  let fits = true;
  let optional = 0;
  let unions = 0;
  function convert(schema: JsonSchema): Keywords {
    const kept = Object.entries(schema).filter(([key]) => STRUCTURE.includes(key) || DESCRIPTIONS.includes(key));
    const closed = mapChildren(Object.fromEntries(kept), convert);
    fits &&= isTyped(schema) && isClosable(schema) && !("prefixItems" in schema);
    unions += Number("anyOf" in schema || Array.isArray(schema.type));
    if (!hasType(schema, "object")) return closed;
    optional += Object.keys(asFields(schema.properties)).length - asList(schema.required).length;
    return { ...closed, additionalProperties: false };
  }
  // A circular reference is inlined as just its type, which `convert` then rejects.
  const schema = convert(inline(root, () => true));
  return fits && optional <= 24 && unions <= 15 ? schema : undefined;
}
