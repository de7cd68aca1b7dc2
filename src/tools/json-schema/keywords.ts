// The keywords that hold a plain value, and how each is read. Generators are careless, so a clear meaning is accepted.
import { isObject } from "../../base/json.ts";
import { TYPES } from "../../base/json-schema.ts";
import { readPattern } from "./pattern.ts";

type Keyword = {
  /** The value as draft 2020-12 writes it, or `undefined` if it has no meaning. */
  read(value: unknown): unknown;
  /** What is wrong with such a value. An annotation has no fault, since validation is the same without it. */
  fault?: string;
};

function readNumber(value: unknown): number | undefined {
  const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : undefined;
}

function numberWhere(fits: (number: number) => boolean, fault: string): Keyword {
  const read = (value: unknown): number | undefined => {
    const number = readNumber(value);
    return number !== undefined && fits(number) ? number : undefined;
  };
  return { read, fault };
}

function readNames(value: unknown): string[] | undefined {
  const isNames = Array.isArray(value) && value.every((name) => typeof name === "string" || typeof name === "number");
  return isNames ? [...new Set(value.map(String))] : undefined;
}

/** Google's tools write types in capitals. */
function readType(value: unknown): unknown {
  // YAML reads a bare `null` as no value.
  const names = readNames([value].flat().map((type) => type ?? "null")) ?? [];
  const types = [...new Set(names.map((type) => type.toLowerCase()))];
  if (types.length === 0 || !types.every((type) => TYPES.includes(type))) return undefined;
  return Array.isArray(value) ? types : types[0];
}

function readDependents(value: unknown): unknown {
  if (!isObject(value)) return undefined;
  const entries = Object.entries(value).map(([key, names]) => [key, readNames(names)]);
  return entries.every(([, names]) => names) ? Object.fromEntries(entries) : undefined;
}

const text = (value: unknown): unknown => (typeof value === "string" ? value : undefined);
const flag = (value: unknown): unknown => (typeof value === "boolean" ? value : undefined);
const list = (value: unknown): unknown => (Array.isArray(value) ? value : undefined);
const anything = (value: unknown): unknown => value;

const KEYWORDS: readonly [names: string, Keyword][] = [
  ["type", { read: readType, fault: `must be one of ${TYPES.join(", ")}.` }],
  ["enum", { read: list, fault: "must be a list." }],
  ["const default", { read: anything }],
  ["required", { read: readNames, fault: "must be a list of names." }],
  ["dependentRequired", { read: readDependents, fault: "must give a list of names for each property." }],
  ["minimum maximum exclusiveMinimum exclusiveMaximum", { read: readNumber, fault: "must be a number." }],
  ["multipleOf", numberWhere((number) => number > 0, "must be a number above 0.")],
  [
    "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties",
    numberWhere((number) => Number.isInteger(number) && number >= 0, "must be a whole number."),
  ],
  ["uniqueItems", { read: flag, fault: "must be true or false." }],
  ["pattern", { read: readPattern, fault: "is not a regular expression that JavaScript can run." }],
  ["title description format $comment contentEncoding contentMediaType", { read: text }],
  ["deprecated readOnly writeOnly", { read: flag }],
  ["examples", { read: list }],
];

export const VALUES: ReadonlyMap<string, Keyword> = new Map(
  KEYWORDS.flatMap(([names, keyword]) => names.split(" ").map((name) => [name, keyword] as const)),
);
