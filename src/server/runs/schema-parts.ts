// What the Run API's schemas are made of.
import type { Json, JsonSchema } from "../../base/json.ts";
import * as shape from "../../base/shape.ts";
import type { Schema, Untyped } from "./schema-builder.ts";
import { about, custom, optional } from "./schema-builder.ts";

export const COMPONENTS: Record<string, JsonSchema> = {};

/** Adds a schema to the OpenAPI document's components, and returns a reference to it. */
export function named<T>(name: string, schema: Schema<T>): Schema<T> {
  COMPONENTS[name] = schema.json;
  return { ...schema, json: { $ref: `#/components/schemas/${name}` } };
}

/** A field that callers may not send, or are not shown. */
export const forOperators = <T>(schema: Schema<T>): Schema<T> => ({
  ...about("Only for operators.", schema),
  optional: true,
});
/** The runtime checks this field itself, as it does for a run that is started in code. */
export const checkedByRuntime = <T>(schema: Schema<T>): Schema<T> => ({ ...schema, check: shape.anything });
export const withOtherFields = <T>({ json }: Untyped): Schema<T> => custom({ ...json, additionalProperties: true });

/** A whole number in a query or a header. It passes the check as text. */
export function digits(minimum: number, maximum: number, fallback?: number): Schema<number | undefined> {
  const fits = (value: unknown) => /^\d+$/.test(`${value}`) && minimum <= Number(value) && Number(value) <= maximum;
  const check = shape.kind(`a whole number from ${minimum} to ${maximum}`, fits);
  return optional(custom<number>({ type: "integer", minimum, maximum, default: fallback }, check));
}

export const text = custom<string>({ type: "string" }, shape.text);
export const flag = custom<boolean>({ type: "boolean" }, shape.flag);
export const integer = custom<number>({ type: "integer" });
export const time = about("Milliseconds since 1970.", integer);
export const json = custom<Json>({});
export const object = <T>(): Schema<T> => custom({ type: "object" });
export const yes = custom<true>({ const: true });
