// Rewrites the keywords that earlier drafts and OpenAPI 3.0 have, in the words of draft 2020-12.
// Most schemas name no draft, or the wrong one. But no two drafts write different things alike here, so the form tells.
import { isObject, type JsonSchema } from "../../base/json.ts";
import type { Keywords } from "../../base/json-schema.ts";

/** A copy of one schema. Its subschemas are moved, and not changed. */
export function withoutOlderForms(original: JsonSchema): Keywords {
  const schema = { ...original };
  for (const rewrite of [exclusiveBounds, tuple, dependencies, requiredFlags, example]) rewrite(schema);
  return schema;
}

function exclusiveBounds(schema: Keywords): void {
  for (const [bound, exclusive] of [
    ["minimum", "exclusiveMinimum"],
    ["maximum", "exclusiveMaximum"],
  ] as const) {
    if (schema[exclusive] === false) delete schema[exclusive];
    if (schema[exclusive] !== true) continue;
    schema[exclusive] = schema[bound];
    delete schema[bound];
  }
}

function tuple(schema: Keywords): void {
  if (Array.isArray(schema.items)) [schema.prefixItems, schema.items] = [schema.items, schema.additionalItems];
  delete schema.additionalItems;
}

function dependencies(schema: Keywords): void {
  const entries = Object.entries(isObject(schema.dependencies) ? schema.dependencies : {});
  for (const keyword of ["dependentRequired", "dependentSchemas"]) {
    const moved = entries.filter(([, needs]) => Array.isArray(needs) === (keyword === "dependentRequired"));
    if (moved.length > 0)
      schema[keyword] = { ...(schema[keyword] as Keywords | undefined), ...Object.fromEntries(moved) };
  }
  delete schema.dependencies;
}

/** Draft 3, and schemas made from OpenAPI's parameters, say `required: true` on the property itself. */
function requiredFlags(schema: Keywords): void {
  if (typeof schema.required === "boolean") delete schema.required;
  const flagged = Object.entries(isObject(schema.properties) ? schema.properties : {})
    .filter(([, property]) => isObject(property) && property.required === true)
    .map(([name]) => name);
  if (flagged.length > 0) schema.required = [schema.required ?? [], flagged].flat();
}

function example(schema: Keywords): void {
  if (schema.example !== undefined) schema.examples ??= [schema.example];
  delete schema.example;
}

/** OpenAPI's `nullable: true`. It takes a schema that has been read, since it may have to wrap it. */
export function orNull(schema: Keywords): Keywords {
  if (["$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"].some((keyword) => keyword in schema)) {
    const { title, description, default: fallback, ...rest } = schema;
    const notes = Object.entries({ title, description, default: fallback }).filter(([, value]) => value !== undefined);
    return { ...Object.fromEntries(notes), anyOf: [rest, { type: "null" }] };
  }
  const including = (values: unknown, value: unknown): unknown[] => [...new Set([...[values].flat(), value])];
  return {
    ...schema,
    ...("type" in schema && { type: including(schema.type, "null") }),
    ...("enum" in schema && { enum: including(schema.enum, null) }),
  };
}
