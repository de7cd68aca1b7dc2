// The part of JSON Schema that every server takes. It is close to OpenAPI's, which is all that Gemini knows.
import { equal, isObject, type Json, type JsonSchema } from "../../base/json.ts";
import { type Keywords, mapSchemas, withoutNegations } from "../../base/json-schema.ts";
import { asFields, asList, asText, mapValues } from "./json.ts";
import { flatten, inline } from "./schema.ts";

const FOR_TYPE: Readonly<Record<string, readonly string[]>> = {
  object: ["properties", "required", "additionalProperties", "minProperties", "maxProperties"],
  array: ["items", "minItems", "maxItems"],
  string: ["enum", "pattern", "minLength", "maxLength"],
  number: ["minimum", "maximum"],
  integer: ["minimum", "maximum"],
};
/** These are left out too, but the model is told of them in the description. */
const DESCRIBED = ["enum", "format", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems"];

/** Takes the result of `fitSchema`, and accepts all that it accepts. */
export function basicSchema(root: JsonSchema): Keywords {
  const { $defs: _inlined, ...whole } = inline(root, () => true);
  const positive = withoutNegations(mapSchemas(whole, withoutImpossibleBranches));
  return mapSchemas(positive, (schema) => byType(simplified(merged(schema))));
}

/** Adds a sentence before the description. Vertex allows nothing beside `anyOf`, so there the first branch has it. */
export function withNote(schema: JsonSchema, note: string): Keywords {
  const [first, ...others] = asList(schema.anyOf).map(asFields);
  if (first) return { anyOf: [withNote(first, note), ...others] };
  return note ? { ...schema, description: `${note} ${asText(schema.description)}`.trim() } : schema;
}

/** Zod 3 writes an optional value as a union with `{ not: {} }`, which nothing fits. */
function withoutImpossibleBranches(schema: Keywords): Keywords {
  const possible = asList(schema.anyOf).filter((branch) => branch !== false && !equal(branch as Json, { not: {} }));
  return possible.length > 0 ? { ...schema, anyOf: possible } : schema;
}

/** Subschemas are converted first, so each part of an `allOf` is basic already. */
function merged({ allOf, ...own }: Keywords): Keywords {
  const parts = asList(allOf).filter((part) => isObject(part));
  if (parts.length === 0) return own;
  const isForObject = [own, ...parts].some((part) => part.type === "object");
  return (isForObject && flatten({ ...own, allOf: parts }, {})) || Object.assign({}, ...parts, own);
}

function simplified(schema: Keywords): Keywords {
  if ("const" in schema) schema.enum = [schema.const];
  if (schema.prefixItems) {
    const rest = Number(schema.maxItems) <= asList(schema.prefixItems).length ? [] : [schema.items];
    const forms = new Map(
      [...asList(schema.prefixItems), ...rest].map((each) => [JSON.stringify(each), asFields(each)]),
    );
    schema.items = unionOf([...forms.values()]);
  }
  if (schema.patternProperties) delete schema.additionalProperties;
  if (schema.properties) schema.properties = mapValues(asFields(schema.properties), asFields);
  if (schema.required) {
    schema.required = asList(schema.required).filter((name) =>
      Object.hasOwn(asFields(schema.properties), String(name)),
    );
  }
  return schema;
}

/** A list of types becomes a union, and each type keeps only the keywords that apply to it. */
function byType(schema: Keywords): Keywords {
  const choices = asList(schema.enum);
  const texts = choices.filter((each) => typeof each === "string");
  const isText = choices.length > 0 && texts.length === choices.length;
  const types = [schema.type ?? (isText ? "string" : schema.properties ? "object" : [])].flat().map(String);
  // Gemini refuses an empty string among the choices.
  const fitted = { items: {}, ...schema, enum: texts.length > 0 && !texts.includes("") ? texts : undefined };
  const own = types.map((type) => ({ type, ...only(fitted, FOR_TYPE[type] ?? []) }));
  const branches = unionOf(asList(schema.anyOf).map(asFields));
  const basic = schema.properties || isAnything(branches) ? unionOf(own) : branches;

  const unsaid = Object.entries(only(schema, DESCRIBED)).filter(([keyword]) => !(keyword in basic));
  const notes = [asText(schema.description), unsaid.length > 0 && JSON.stringify(Object.fromEntries(unsaid))];
  const annotated = basic.anyOf ? basic : { ...basic, ...only(schema, ["title", "default"]) };
  return withNote(annotated, notes.filter(Boolean).join(" "));
}

/** One schema for the values of any of these, with no union inside a union. */
function unionOf(schemas: readonly JsonSchema[]): Keywords {
  const branches = schemas.flatMap((schema) => (schema.anyOf ? asList(schema.anyOf).map(asFields) : [schema]));
  if (branches.some(isAnything)) return {};
  return branches.length > 1 ? { anyOf: branches } : { ...branches[0] };
}

function isAnything({ type, anyOf }: JsonSchema): boolean {
  return type === undefined && anyOf === undefined;
}

function only(schema: Keywords, keywords: readonly string[]): Keywords {
  return Object.fromEntries(
    Object.entries(schema).filter(([keyword, value]) => keywords.includes(keyword) && value !== undefined),
  );
}
