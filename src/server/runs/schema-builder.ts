// A small schema builder. Each schema carries a TypeScript type, a check for requests, and JSON Schema for OpenAPI.
import type { JsonSchema } from "../../base/json.ts";
import * as shape from "../../base/shape.ts";

/** `type` is never set. As a function of `T`, it makes the compiler refuse a schema that is wider or narrower. */
export type Schema<T> = Untyped & { type?: (value: T) => T };
export type Untyped = { json: JsonSchema; check: shape.Shape; optional?: boolean };
export type Infer<S> = S extends Schema<infer T> ? T : never;

type Members<S> = { [K in keyof S as undefined extends Infer<S[K]> ? never : K]: Infer<S[K]> } & {
  [K in keyof S as undefined extends Infer<S[K]> ? K : never]?: Infer<S[K]>;
};
type AnyKey<T> = T extends unknown ? keyof T : never;
type ValueAt<T, K> = T extends unknown ? (K extends keyof T ? T[K] : undefined) : never;
/** A schema for each field of `T`. In a union, a field that some members lack is optional. */
export type SchemasFor<T> = { [K in AnyKey<T>]: Schema<ValueAt<T, K>> };

/** The compiler takes `T` on trust. */
export const custom = <T>(json: JsonSchema, check = shape.anything): Schema<T> => ({ json, check });
export const optional = <T>(schema: Schema<T>): Schema<T | undefined> => ({ ...(schema as Untyped), optional: true });

export function about<T>(description: string, schema: Schema<T>): Schema<T> {
  return { ...schema, json: { ...schema.json, description } };
}

export function oneOf<const T extends string>(...choices: readonly T[]): Schema<NoInfer<T>> {
  return custom({ type: "string", enum: choices }, shape.oneOf(...choices));
}

export function listOf<T>({ json, check }: Schema<T>): Schema<T[]> {
  return custom({ type: "array", items: json }, shape.listOf(check));
}

export function recordOf<T>({ json, check }: Schema<T>): Schema<Record<string, T>> {
  return custom({ type: "object", additionalProperties: json }, shape.recordOf(check));
}

/** An object with only these fields, from which its type is inferred. */
export function fields<S extends Record<string, Untyped>>(known: S): Schema<Members<S>> {
  const each = <V>(pick: (schema: Untyped) => V) =>
    Object.fromEntries(Object.entries(known).map(([name, schema]) => [name, pick(schema)]));
  const required = Object.keys(known).filter((name) => !known[name]?.optional);
  const [properties, checks] = [each(({ json }) => json), each(({ check }) => check)];
  return custom({ type: "object", properties, required, additionalProperties: false }, shape.fields(checks, required));
}

/** As `fields`, for a type that is declared elsewhere. It compiles only while the two have the same fields. */
export const fieldsOf = fields as <T>(known: SchemasFor<T>) => Schema<T>;
