// Ways to walk a JSON Schema. A property that has the name of a keyword is always treated as a property.
import type { Path } from "./errors.ts";
import { isObject, type JsonSchema } from "./json.ts";

/** A schema that is being built. */
export type Keywords = Record<string, unknown>;

export const TYPES: readonly string[] = ["object", "array", "string", "number", "integer", "boolean", "null"];

/** How each keyword holds its subschemas. Before draft 2020-12, `items` could also be a list. */
export const SUBSCHEMAS: ReadonlyMap<string, "one" | "list" | "map"> = new Map([
  ...["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"].map((k) => [k, "map"] as const),
  ...["anyOf", "oneOf", "allOf", "prefixItems"].map((k) => [k, "list"] as const),
  ...["items", "additionalItems", "unevaluatedItems", "contains"].map((k) => [k, "one"] as const),
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"].map((k) => [k, "one"] as const),
  ...["not", "if", "then", "else"].map((k) => [k, "one"] as const),
]);

/** Whatever stands where a direct subschema belongs, with its place. */
export function* subschemas(schema: JsonSchema): Generator<[Path, unknown]> {
  for (const [keyword, value] of Object.entries(schema)) {
    const form = keyword === "items" && Array.isArray(value) ? "list" : SUBSCHEMAS.get(keyword);
    if (form === "one" && value !== undefined) yield [[keyword], value];
    else if (form === "list" && Array.isArray(value))
      for (const [i, child] of value.entries()) yield [[keyword, i], child];
    else if (form === "map" && isObject(value))
      for (const [key, child] of Object.entries(value)) yield [[keyword, key], child];
  }
}

/** The schema and every schema within it, outermost first. References are not followed. */
export function allSchemas(root: JsonSchema): Keywords[] {
  const found = [root];
  for (const schema of found) for (const [, child] of subschemas(schema)) if (isObject(child)) found.push(child);
  return found;
}

/** A copy with `change` applied to each direct subschema, other than `true` and `false`. */
export function mapChildren(schema: JsonSchema, change: (child: JsonSchema) => JsonSchema): Keywords {
  const visit = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(visit) : isObject(value) ? change(value) : value;
  const entries = Object.entries(schema).map(([keyword, value]) => {
    const form = SUBSCHEMAS.get(keyword);
    if (form !== "map") return [keyword, form ? visit(value) : value];
    return [
      keyword,
      isObject(value) ? Object.fromEntries(Object.entries(value).map(([k, v]) => [k, visit(v)])) : value,
    ];
  });
  return Object.fromEntries(entries);
}

/** A copy with `change` applied to every schema, innermost first. `change` may alter its argument, which is a copy. */
export function mapSchemas(root: JsonSchema, change: (schema: Keywords) => JsonSchema): Keywords {
  return change(mapChildren(root, (child) => mapSchemas(child, change)));
}

/** The keys of a JSON Pointer, such as `/properties/a~1b`. */
export function pointerKeys(pointer: string): string[] {
  const [, ...steps] = pointer.split("/");
  return steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function childAt(parent: unknown, key: string): unknown {
  return typeof parent === "object" && parent !== null && Object.hasOwn(parent, key)
    ? Reflect.get(parent, key)
    : undefined;
}

/** The schema that a reference such as `#/$defs/Order` points to. */
export function lookUp(ref: unknown, root: JsonSchema): JsonSchema | undefined {
  const target = typeof ref === "string" && /^#(\/|$)/.test(ref) && pointerKeys(ref).reduce(childAt, root);
  return isObject(target) ? target : undefined;
}

/** The schemas, with whatever they refer to or combine. */
export function alternatives(
  schemas: readonly unknown[],
  root: JsonSchema,
  found = new Set<JsonSchema>(),
): Set<JsonSchema> {
  for (const schema of schemas) {
    if (!isObject(schema) || found.has(schema)) continue;
    found.add(schema);
    for (const branches of [[lookUp(schema.$ref, root)], schema.anyOf, schema.oneOf, schema.allOf]) {
      if (Array.isArray(branches)) alternatives(branches, root, found);
    }
  }
  return found;
}

/** The types that the schema itself allows. There are none if it leaves that to its `alternatives`. */
export function typesOf(schema: JsonSchema): readonly unknown[] {
  if (schema.type !== undefined) return [schema.type].flat();
  return schema.$ref || schema.anyOf || schema.oneOf || schema.allOf ? [] : TYPES;
}

export function mayBeObject(root: JsonSchema): boolean {
  const forms = root.type === undefined ? [...alternatives([root], root)] : [root];
  return forms.some((form) => typesOf(form).includes("object"));
}

/**
 * Leaving a keyword out can make a schema stricter, where another keyword counts on a subschema to fail. This takes out
 * each such keyword that depends on one of the `loosened` schemas, which by default are all of them.
 */
export function withoutNegations(root: JsonSchema, loosened: readonly JsonSchema[] = allSchemas(root)): Keywords {
  // These may depend on any schema that applies beside them, so they always go.
  const unevaluated = allSchemas(root).filter((each) => "unevaluatedProperties" in each || "unevaluatedItems" in each);
  const affected = dependingOn([...loosened, ...unevaluated], root);
  const visit = (original: JsonSchema): Keywords => {
    const { unevaluatedProperties: _properties, unevaluatedItems: _items, ...schema } = mapChildren(original, visit);
    for (const [negated, ...others] of NEGATIONS) {
      if (![original[negated]].flat().some((child) => affected.has(child))) continue;
      if (negated === "oneOf") schema.anyOf ??= schema.oneOf;
      for (const keyword of others) delete schema[keyword];
    }
    return schema;
  };
  return visit(root);
}

/** A keyword whose subschema may have to fail, and those that go if it is loosened. */
const NEGATIONS = [
  ["not", "not"],
  ["oneOf", "oneOf"],
  ["if", "if", "then", "else"],
  ["contains", "maxContains"],
] as const;

/** The `targets`, and every schema that holds one or refers to one, however indirectly. */
function dependingOn(targets: readonly JsonSchema[], root: JsonSchema): Set<unknown> {
  const users = new Map<unknown, JsonSchema[]>();
  for (const schema of allSchemas(root)) {
    for (const used of [lookUp(schema.$ref, root), ...[...subschemas(schema)].map(([, child]) => child)]) {
      if (!users.get(used)?.push(schema)) users.set(used, [schema]);
    }
  }
  const found = new Set<unknown>(targets);
  for (const schema of found) for (const user of users.get(schema) ?? []) found.add(user);
  return found;
}
