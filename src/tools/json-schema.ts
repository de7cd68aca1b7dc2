// JSON Schema helpers: linting, defaults and unquoting. Validation is left to the validator library.
import type { Fault, Path } from "../base/errors.ts";
import {
  deeperThan,
  isObject,
  type Json,
  type JsonObject,
  type JsonSchema,
  MAX_NESTING,
  parseExact,
  toJson,
} from "../base/json.ts";
import { didYouMean } from "../base/text.ts";

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];
const SCHEMA_MAPS = ["properties", "patternProperties", "$defs", "definitions"];
const SCHEMA_LISTS = ["anyOf", "oneOf", "allOf", "prefixItems"];
const SCHEMA_VALUES = ["items", "additionalProperties", "not", "if", "then", "else", "contains"];
const ROOT_KEYWORDS = [
  "type",
  "$ref",
  "$schema",
  "enum",
  "const",
  "required",
  "description",
  ...SCHEMA_MAPS,
  ...SCHEMA_LISTS,
  ...SCHEMA_VALUES,
];

/** Common mistakes in schemas. The validator ignores them, and would then accept any value. */
export function schemaFaults(schema: unknown, path: Path, root: unknown = schema): Fault[] {
  if (typeof schema === "boolean") return [];
  if (!isObject(schema)) return [{ path, message: 'must be a schema, such as { "type": "string" }.' }];
  if ("~standard" in schema)
    return [{ path, message: "mixes a library's schema into plain JSON Schema. Use one kind." }];
  if (schema === root && Object.keys(schema).length > 0 && !ROOT_KEYWORDS.some((key) => key in schema)) {
    return [
      { path, message: 'must be a schema, such as z.object({ ... }) or { "type": "object", "properties": ... }.' },
    ];
  }
  const faults: Fault[] = [];
  const fault = (key: string, message: string): number => faults.push({ path: [...path, key], message });

  for (const type of [schema.type ?? []].flat()) {
    if (!TYPES.includes(type as string)) fault("type", `"${type}" is not a type.${didYouMean(String(type), TYPES)}`);
  }
  for (const key of ["required", "enum", ...SCHEMA_LISTS]) {
    if (schema[key] !== undefined && !Array.isArray(schema[key])) fault(key, "must be a list.");
  }
  for (const key of Object.keys(schema).filter((each) => !ROOT_KEYWORDS.includes(each))) {
    const hint = didYouMean(
      key,
      ["required", "properties"].filter((keyword) => !(keyword in schema)),
    );
    if (hint) faults.push({ path: [...path, key], atKey: true, message: `unknown keyword.${hint}` });
  }
  if (typeof schema.$ref === "string" && schema.$ref.startsWith("#/") && !resolveRef(schema.$ref, root)) {
    fault("$ref", `"${schema.$ref}" points to nothing.`);
  }
  for (const key of SCHEMA_MAPS) {
    if (schema[key] !== undefined && !isObject(schema[key])) fault(key, "must be an object.");
  }
  for (const [at, child] of subschemas(schema)) faults.push(...schemaFaults(child, [...path, ...at], root));
  return faults;
}

function* subschemas(schema: JsonSchema): Generator<[Path, unknown]> {
  for (const [key, value] of Object.entries(schema)) {
    if (SCHEMA_MAPS.includes(key) && isObject(value)) {
      for (const [name, child] of Object.entries(value)) yield [[key, name], child];
    } else if (Array.isArray(value) && (SCHEMA_LISTS.includes(key) || key === "items")) {
      for (const [i, child] of value.entries()) yield [[key, i], child];
    } else if (SCHEMA_VALUES.includes(key) && value !== undefined) {
      yield [[key], value];
    }
  }
}

export function withoutDefaults(schema: JsonSchema): JsonSchema {
  const copy = toJson(schema) as JsonObject;
  const queue: unknown[] = [copy];
  for (const each of queue) {
    if (!isObject(each)) continue;
    delete each.default;
    for (const [, child] of subschemas(each)) queue.push(child);
  }
  return copy;
}

/** Parses arrays and objects that a model sent as JSON strings, but only where the schema allows no string. */
export function unquote(value: Json, root: JsonSchema): Json {
  return rewrite(value, [root], root, (each, forms) => {
    if (typeof each !== "string") return each;
    const types = forms.flatMap(typesOf);
    if (types.includes("string") || !(types.includes("array") || types.includes("object"))) return each;
    const decoded = parseExact(each);
    return typeof decoded === "object" && decoded !== null && !deeperThan(decoded, MAX_NESTING) ? decoded : each;
  });
}

/** A copy with the `default` of each absent property, except within unions, whose branch is not known. */
export function withDefaults(value: Json, root: JsonSchema): Json {
  return rewrite(value, [root], root, (each, forms) => {
    if (!isObject(each) || forms.some((form) => form.anyOf || form.oneOf)) return each;
    const defaults = forms
      .flatMap((form) => Object.entries(isObject(form.properties) ? form.properties : {}))
      .flatMap(([key, property]) => (isObject(property) && property.default != null ? [[key, property.default]] : []))
      .filter(([key]) => !Object.hasOwn(each, key as string));
    return { ...each, ...(structuredClone(Object.fromEntries(defaults)) as JsonObject) };
  });
}

/** Maps a value from the top down, giving `change` every schema that may describe each part. */
function rewrite(
  value: Json,
  schemas: readonly unknown[],
  root: JsonSchema,
  change: (value: Json, forms: readonly JsonSchema[]) => Json,
): Json {
  const forms = [...alternatives(schemas, root)];
  if (forms.length === 0) return value;
  const changed = change(value, forms);
  if (Array.isArray(changed)) {
    const itemAt = (form: JsonSchema, i: number): unknown =>
      (Array.isArray(form.prefixItems) ? form.prefixItems[i] : undefined) ?? form.items;
    return changed.map((item, i) =>
      rewrite(
        item,
        forms.map((form) => itemAt(form, i)),
        root,
        change,
      ),
    );
  }
  if (!isObject(changed)) return changed;
  const propertyAt = (form: JsonSchema, key: string): unknown =>
    isObject(form.properties) && Object.hasOwn(form.properties, key) ? form.properties[key] : form.additionalProperties;
  return Object.fromEntries(
    Object.entries(changed).map(([key, item]) => [
      key,
      rewrite(
        item,
        forms.map((form) => propertyAt(form, key)),
        root,
        change,
      ),
    ]),
  );
}

/** The schemas, with whatever they refer to or combine. */
function alternatives(schemas: readonly unknown[], root: JsonSchema, found = new Set<JsonSchema>()): Set<JsonSchema> {
  for (const schema of schemas) {
    if (!isObject(schema) || found.has(schema)) continue;
    found.add(schema);
    if (typeof schema.$ref === "string") alternatives([resolveRef(schema.$ref, root)], root, found);
    for (const branches of [schema.anyOf, schema.oneOf, schema.allOf]) {
      if (Array.isArray(branches)) alternatives(branches, root, found);
    }
  }
  return found;
}

function typesOf(schema: JsonSchema): unknown[] {
  if (schema.type !== undefined) return [schema.type].flat();
  const delegates = schema.$ref || schema.anyOf || schema.oneOf || schema.allOf;
  return delegates ? [] : TYPES;
}

function resolveRef(pointer: string, root: unknown): unknown {
  let target = root;
  for (const segment of pointer.split("/").slice(1)) {
    const key = decodeURIComponent(segment).replaceAll("~1", "/").replaceAll("~0", "~");
    target = typeof target === "object" && target !== null ? (target as Record<string, unknown>)[key] : undefined;
  }
  return target;
}
