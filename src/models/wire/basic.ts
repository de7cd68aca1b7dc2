// The part of JSON Schema that every server takes. It is close to OpenAPI's, which is all that Gemini knows.
import { isObject, type JsonSchema } from "../../base/json.ts";
import { type Keywords, mapSchemas, withoutNegations } from "../../base/json-schema.ts";
import { asFields, asList, asText, mapValues } from "./json.ts";
import { flatten, hasType } from "./schema.ts";

const FOR_ANY_TYPE = ["title", "description", "default", "$ref", "$defs", "anyOf"];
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
  return mapSchemas(withoutNegations(root), (schema) => byType(simplified(merged(schema))));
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
  if (schema.anyOf) schema.anyOf = asList(schema.anyOf).map(asFields);
  if (schema.prefixItems) {
    const rest = Number(schema.maxItems) <= asList(schema.prefixItems).length ? [] : [schema.items];
    const forms = new Map(
      [...asList(schema.prefixItems), ...rest].map((each) => [JSON.stringify(each), asFields(each)]),
    );
    schema.items = forms.size > 1 ? { anyOf: [...forms.values()] } : [...forms.values()][0];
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
  const isText = choices.length > 0 && choices.every((each) => typeof each === "string");
  const types = [schema.type ?? (isText ? "string" : schema.properties ? "object" : [])].flat().map(String);
  const [first, ...others] = types.map((type) => {
    const kept = { type, ...only(schema, FOR_TYPE[type] ?? []) } as Keywords;
    if (kept.enum) kept.enum = choices.filter((each) => typeof each === "string");
    if (asList(kept.enum).length === 0) delete kept.enum;
    return hasType(kept, "array") ? { items: {}, ...kept } : kept;
  });
  const basic = { ...(others.length > 0 ? { anyOf: [first, ...others] } : first), ...only(schema, FOR_ANY_TYPE) };
  const notes = Object.entries(only(schema, DESCRIBED)).filter(([keyword]) => !(keyword in basic));
  if (notes.length === 0) return basic;
  return { ...basic, description: `${asText(schema.description)} ${JSON.stringify(Object.fromEntries(notes))}`.trim() };
}

function only(schema: Keywords, keywords: readonly string[]): Keywords {
  return Object.fromEntries(Object.entries(schema).filter(([keyword]) => keywords.includes(keyword)));
}
