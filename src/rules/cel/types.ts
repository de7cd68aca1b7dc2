// Static types, from schemas and literals. Where a schema is unclear the type is `ANY`, which passes every check.
import { isObject, type Json, type JsonSchema } from "../../base/json.ts";
import { type Kind, kindOf } from "../values.ts";

/** A union of variants. The types of fields and items are lazy, since a schema may refer to itself. */
export type Type = readonly Variant[];

type Variant = {
  /** Absent when nothing is known. */
  kind?: Kind;
  /** The only values that a string can have. */
  choices?: readonly unknown[];
  /** Whether the value is a literal in a rule. */
  isLiteral?: boolean;
  /** The value of a string, if it is known in advance. */
  text?: string;
  /** The source of each string literal that the value is built from. */
  sources?: readonly string[];
  /** The items of a list literal, by position. */
  items?: readonly Type[];
  fields?: ReadonlyMap<string, () => Type>;
  required?: readonly unknown[];
  /** A list's items, or a map's values besides `fields`. A map without it has only `fields`. */
  rest?: () => Type;
};

export const ANY: Type = [{}];

export function ofKind(kind: Kind | "any"): Type {
  return kind === "any" ? ANY : [{ kind, rest: () => ANY }];
}

export function listOf(item: Type): Type {
  return [{ kind: "list", rest: () => item }];
}

export function ofListLiteral(items: readonly Type[]): Type {
  const item = union(items);
  return [{ kind: "list", isLiteral: true, items, rest: () => item }];
}

export function mapOf(fields: Readonly<Record<string, Type>>): Type {
  return [{ kind: "map", fields: new Map(Object.entries(fields).map(([name, type]) => [name, () => type])) }];
}

export function oneOf(choices: readonly string[]): Type {
  return [{ kind: "string", choices }];
}

/** Marks the type as that of a literal. */
export function asLiteral(type: Type): Type {
  return type.map((variant) => ({ ...variant, isLiteral: true }));
}

/** `source` is the literal as written in CEL. A string from elsewhere has no escapes left, like a raw string. */
export function ofLiteral(value: Json, source?: string): Type {
  if (Array.isArray(value)) return ofListLiteral(value.map((item) => ofLiteral(item)));
  if (typeof value === "string")
    return asLiteral([{ kind: "string", text: value, sources: [source ?? `r"${value}"`] }]);
  if (!isObject(value)) return asLiteral([{ kind: kindOf(value) }]);
  return asLiteral(
    mapOf(Object.fromEntries(Object.entries(value).map(([key, each]) => [key, ofLiteral(each as Json)]))),
  );
}

export function union(types: readonly Type[]): Type {
  const variants = [...new Set(types.flat())];
  return variants.length > 0 ? variants : ANY;
}

/** The type of `a + b`, where neither is a number. It keeps what is known of strings and of lists' items. */
export function concat(a: Type, b: Type): Type {
  if ([a, b].some((type) => kindsOf(type)?.join() === "list")) return listOf(union([itemsOf(a), itemsOf(b)]));
  const sources = sourcesOf([...a, ...b]);
  // If both sides vary, they may vary together, and then not every pair can occur.
  if ((a.length > 1 && b.length > 1) || a.length * b.length > 100) return [{ sources }];
  return a.flatMap(({ text: left }) =>
    b.map(({ text: right }) => {
      const isKnown = left !== undefined && right !== undefined && left.length + right.length <= 10_000;
      return { sources, text: isKnown ? left + right : undefined };
    }),
  );
}

/** The source of each string literal in the value, or in its items if it is a list. */
export function sourcesOf(type: Type): string[] {
  const items = type.flatMap(({ kind, rest }) => (kind === "list" && rest?.()) || []);
  return [...new Set([...type, ...items].flatMap(({ sources }) => sources ?? []))];
}

const KINDS: Readonly<Record<string, Kind>> = {
  null: "null",
  boolean: "boolean",
  integer: "number",
  number: "number",
  string: "string",
  array: "list",
  object: "map",
};

/** `via` holds the references being followed, to stop at a circular one. */
export function fromSchema(schema: unknown, root: unknown = schema, via: readonly string[] = []): Type {
  if (!isObject(schema) || schema.if || schema.dependentSchemas || schema.dependencies) return ANY;
  const { $ref } = schema;
  const branches = [schema.anyOf, schema.oneOf, schema.allOf].filter(Array.isArray).flat();
  const types = branches.map((branch) => fromSchema(branch, root, via));
  if (typeof $ref === "string")
    types.push(via.includes($ref) ? ANY : fromSchema(resolve($ref, root), root, [...via, $ref]));
  if (types.length === 0 || schema.properties) types.push(ownVariants(schema, root));
  return union(types);
}

function resolve(ref: string, root: unknown): unknown {
  const [anchor, ...keys] = ref.split("/");
  return anchor === "#" ? keys.reduce((at, key) => (isObject(at) ? at[key] : undefined), root) : undefined;
}

function ownVariants(schema: JsonSchema, root: unknown): Type {
  const choices = Array.isArray(schema.enum) ? schema.enum : "const" in schema ? [schema.const] : undefined;
  const implied = schema.properties ? "object" : choices?.every((each) => typeof each === "string") && "string";
  return [schema.type ?? implied].flat().map((name): Variant => {
    const kind = KINDS[String(name)];
    if (kind === "list") return { kind, rest: () => (schema.prefixItems ? ANY : fromSchema(schema.items, root)) };
    return kind === "map" ? mapVariant(schema, root) : { kind, choices };
  });
}

/** A map has only the listed properties, unless the schema explicitly allows others. */
function mapVariant(schema: JsonSchema, root: unknown): Variant {
  const { properties, additionalProperties: others, patternProperties, unevaluatedProperties } = schema;
  const listed = Object.entries(isObject(properties) ? properties : {});
  const fields = new Map(listed.map(([name, each]) => [name, () => fromSchema(each, root)]));
  const required = Array.isArray(schema.required) ? schema.required : [];
  if (patternProperties || unevaluatedProperties) return { kind: "map", fields, required, rest: () => ANY };
  const isOpen = others === undefined ? listed.length === 0 : others !== false;
  return { kind: "map", fields, required, rest: isOpen ? () => fromSchema(others, root) : undefined };
}

/** The type of a field, or `undefined` if no variant can have it. */
export function fieldOf(type: Type, name: string): Type | undefined {
  const found = type.flatMap(({ kind, fields, rest }) => {
    if (kind === undefined) return ANY;
    return kind === "map" ? ((fields?.get(name) ?? rest)?.() ?? []) : [];
  });
  return found.length > 0 ? found : undefined;
}

export function fieldNames(type: Type): string[] {
  return [...new Set(type.flatMap(({ fields }) => [...(fields?.keys() ?? [])]))];
}

/** The fields that the value has whenever it is a map. */
export function requiredOf(type: Type): string[] {
  const maps = type.filter(({ kind }) => kind === undefined || kind === "map");
  return fieldNames(type).filter((name) => maps.every(({ required }) => required?.includes(name)));
}

/** Those of the value's possible strings that are known in advance. */
export function textsOf(type: Type): string[] {
  return [...new Set(type.flatMap(({ text }) => text ?? []))];
}

/** The type of a list's items, or of any of a map's values. */
export function partsOf(type: Type): Type {
  return union(
    type.flatMap(({ kind, fields, rest }) =>
      kind === undefined ? [ANY] : [...(fields?.values() ?? []), ...(rest ? [rest] : [])].map((part) => part()),
    ),
  );
}

/** The type of a loop's variable: a list's items, or a map's keys. */
export function itemsOf(type: Type): Type {
  return union(type.map((variant) => (variant.kind === "map" ? keysOf(variant) : partsOf([variant]))));
}

function keysOf(map: Variant): Type {
  const keys = map.isLiteral ? fieldNames([map]) : [];
  return keys.length > 0 ? keys.map((text) => ({ kind: "string", text, sources: [`r"${text}"`] })) : ofKind("string");
}

/** The maps at any depth in the value. */
export function mapsWithin(type: Type, depth = 8): Type {
  if (depth === 0 || type.length > 200 || type.some(({ kind }) => kind === undefined)) return ANY;
  const containers = type.filter(
    ({ kind, fields, rest }) => kind === "list" || fields?.size || (kind === "map" && rest),
  );
  const maps = type.filter(({ kind }) => kind === "map");
  return containers.length === 0 ? maps : [...maps, ...mapsWithin(partsOf(containers), depth - 1)];
}

/** The kinds that the value can be, or `undefined` if that is not known. */
export function kindsOf(type: Type): Kind[] | undefined {
  const kinds = type.flatMap(({ kind }) => kind ?? []);
  return kinds.length === type.length ? [...new Set(kinds)] : undefined;
}

/** The strings that the value can be, or `undefined` if it can be any. */
export function choicesOf(type: Type): string[] | undefined {
  const strings = type.filter(({ kind }) => kind === undefined || kind === "string");
  if (strings.length === 0 || strings.some(({ kind, choices }) => !kind || !choices)) return undefined;
  return [...new Set(strings.flatMap(({ choices }) => choices?.filter((each) => typeof each === "string") ?? []))];
}
