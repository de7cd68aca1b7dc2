// What providers refuse in any tool's schema, and the limits on those that they are asked to enforce.
import { isObject } from "../../base/json.ts";
import { TYPES } from "../../base/json-schema.ts";
import type { Field } from "../../models/server/field.ts";

/** `depth` counts the objects around a schema. */
type Node = { schema: Field; depth: number };

export function checkOpenaiSchema(root: Field): void {
  for (const keyword of ["anyOf", "oneOf", "allOf", "enum", "not"])
    root.at(keyword).given?.refuse("is not allowed at the top level.");
  for (const { schema } of walk(root)) {
    checkDraft2020(schema);
    if (schema.at("type").value === "array") schema.at("items").object();
    const pattern = schema.at("pattern").given;
    if (pattern && /(?<!\\)\(\?<?[=!]/.test(pattern.text())) pattern.refuse("regex lookaround is not supported.");
    if (pattern && /(?<!\\)(\\[pPu]\{|\(\?<)/.test(pattern.text())) pattern.refuse("is not a 'regex'.");
  }
}

export function checkAnthropicSchema(root: Field): void {
  root.at("type").oneOf("object");
  for (const keyword of ["anyOf", "oneOf", "allOf"]) root.at(keyword).given?.refuse("is not allowed at the top level.");
  for (const { schema } of walk(root)) checkDraft2020(schema);
  if (Object.keys(root.at("properties").given?.object() ?? {}).some((key) => !/^[\w.-]{1,64}$/.test(key))) {
    root.at("properties").refuse("Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'");
  }
}

export function checkGeminiSchema(root: Field): void {
  for (const { schema } of walk(root)) {
    for (const field of [schema.at("type"), schema.at("items")])
      if (Array.isArray(field.value)) field.refuse("cannot be a list.");
  }
}

/** The forms of earlier drafts that the metaschema of 2020-12 refuses. */
function checkDraft2020(schema: Field): void {
  const refuse = (keyword: string): never => schema.at(keyword).refuse("must match JSON Schema draft 2020-12.");
  if (Array.isArray(schema.at("items").value)) refuse("items");
  if (!Array.isArray(schema.at("required").value ?? [])) refuse("required");
  if (![schema.at("type").value ?? []].flat().every((type) => TYPES.includes(String(type)))) refuse("type");
  for (const bound of ["exclusiveMinimum", "exclusiveMaximum"])
    if (typeof schema.at(bound).value === "boolean") refuse(bound);
}

export function checkOpenaiStrict(root: Field): void {
  root.at("type").oneOf("object");
  root.at("anyOf").given?.refuse("is not allowed at the root of a strict schema.");
  const nodes = walk(root);
  for (const { schema, depth } of nodes) {
    checkClosed(schema, ["allOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas"]);
    if (depth > 10) schema.refuse("is nested more than 10 levels deep.");
    const [optional] = optionalKeys(schema);
    if (optional !== undefined) schema.at("required").refuse(`must list every property. "${optional}" is missing.`);
  }
  limit(
    root,
    nodes.flatMap(({ schema }) => members(schema.at("properties"))),
    5000,
    "properties",
  );
  limit(
    root,
    nodes.flatMap(({ schema }) => schema.at("enum").items()),
    1000,
    "enum values",
  );
}

/** Anthropic's limits are on all of a request's strict schemas together. */
export function checkAnthropicStrict(body: Field, roots: readonly Field[]): void {
  const schemas = roots.flatMap((root) => walk(root)).map((node) => node.schema);
  for (const schema of schemas) {
    checkClosed(schema, [
      "minimum",
      "maximum",
      "exclusiveMinimum",
      "exclusiveMaximum",
      "multipleOf",
      "minLength",
      "maxLength",
      "maxItems",
    ]);
    schema.at("minItems").given?.number(0, 1);
  }
  for (const root of roots) checkReferences(root, root, new Set());
  const parameters = schemas.flatMap((schema) => members(schema.at("properties")));
  for (const parameter of parameters) parameter.object();
  const isUnion = ({ value }: Field): boolean => isObject(value) && (Array.isArray(value.type) || "anyOf" in value);
  limit(body, schemas.flatMap(optionalKeys), 24, "optional parameters in strict schemas");
  limit(body, parameters.filter(isUnion), 16, "union parameters in strict schemas");
  // That limit is the documented one. In a single schema, 16 are already too complex to compile.
  for (const root of roots) {
    limit(
      root,
      walk(root).flatMap(({ schema }) => members(schema.at("properties")).filter(isUnion)),
      15,
      "union parameters",
    );
  }
}

export function limit(field: Field, items: readonly unknown[], most: number, what: string): void {
  if (items.length > most) field.refuse(`has ${items.length} ${what}, and the limit is ${most}.`);
}

function checkClosed(schema: Field, forbidden: readonly string[]): void {
  for (const keyword of forbidden) schema.at(keyword).given?.refuse("is not allowed in a strict schema.");
  if ([schema.at("type").value].flat().includes("object") && schema.at("additionalProperties").value !== false) {
    schema.at("additionalProperties").refuse("must be false in a strict schema.");
  }
}

function checkReferences(root: Field, from: Field, followed: ReadonlySet<string>): void {
  for (const { schema } of walk(from)) {
    const reference = schema.at("$ref").given;
    if (!reference) continue;
    const [origin, ...keys] = reference.text().split("/");
    if (origin !== "#") reference.refuse("must point within the schema.");
    if (followed.has(reference.text())) reference.refuse("makes the schema recursive.");
    checkReferences(
      root,
      keys.reduce((field, key) => field.at(key), root),
      new Set([...followed, reference.text()]),
    );
  }
}

function optionalKeys(schema: Field): string[] {
  const required = schema
    .at("required")
    .items()
    .map((key) => key.value);
  return Object.keys(schema.at("properties").given?.object() ?? {}).filter((key) => !required.includes(key));
}

function members(record: Field): Field[] {
  return Object.keys(record.given?.object() ?? {}).map((key) => record.at(key));
}

function walk(schema: Field, depth = 0): Node[] {
  if (!isObject(schema.value)) return [];
  const beside = [
    schema.at("items"),
    schema.at("additionalProperties"),
    ...["anyOf", "oneOf", "allOf", "prefixItems"].flatMap((keyword) => schema.at(keyword).items()),
    ...["$defs", "definitions"].flatMap((keyword) => members(schema.at(keyword))),
  ];
  return [
    { schema, depth },
    ...beside.flatMap((child) => walk(child, depth)),
    ...members(schema.at("properties")).flatMap((child) => walk(child, depth + 1)),
  ];
}
