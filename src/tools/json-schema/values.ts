// What a JSON Schema adds to a value before and after validation: decoding of quoted JSON, and defaults.
import {
  deeperThan,
  isObject,
  type Json,
  type JsonObject,
  type JsonSchema,
  MAX_NESTING,
  parseExact,
} from "../../base/json.ts";
import { alternatives, typesOf } from "../../base/json-schema.ts";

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
