// Validators for user-written options. They report every fault with its path, and suggest a spelling.
import { type Fault, messageOf, type Path } from "./errors.ts";
import { deeperThan, isObject, MAX_NESTING, toJson } from "./json.ts";
import { abbreviate, didYouMean } from "./text.ts";

export type Shape = (value: unknown, path: Path) => Fault[];

/** Makes a validator from a predicate. `expected` completes "must be ...". */
export function kind(expected: string, test: (value: unknown) => boolean): Shape {
  return (value, path) => (test(value) ? [] : [{ path, message: `must be ${expected}, not ${show(value)}.` }]);
}

export const anything: Shape = () => [];
export const text = kind("text", (value) => typeof value === "string");
export const flag = kind("true or false", (value) => typeof value === "boolean");
export const callback = kind("a function", (value) => typeof value === "function");
export const object = kind("an object", isRecord);
export const amount = kind("a number, 0 or more", (value) => typeof value === "number" && value >= 0);

/** Anything that can be stored as JSON. */
export const json: Shape = (value, path) => {
  if (typeof value === "function" || typeof value === "symbol")
    return [{ path, message: `must be JSON, not ${show(value)}.` }];
  try {
    return deeperThan(toJson(value), MAX_NESTING) ? [{ path, message: `nests over ${MAX_NESTING} levels deep.` }] : [];
  } catch (error) {
    return [{ path, message: `must be JSON. ${messageOf(error)}` }];
  }
};

export function wholeNumber(least: number): Shape {
  const isWhole = (value: unknown): value is number => Number.isInteger(value) || value === Infinity;
  return kind(`a whole number, ${least} or more`, (value) => isWhole(value) && value >= least);
}

export function oneOf(...choices: readonly string[]): Shape {
  return kind(`one of ${choices.join(", ")}`, (value) => choices.includes(value as string));
}

export function listOf(item: Shape): Shape {
  return (value, path) =>
    Array.isArray(value)
      ? value.flatMap((each, i) => item(each, [...path, i]))
      : [{ path, message: `must be a list, not ${show(value)}.` }];
}

export function recordOf(item: Shape): Shape {
  return (value, path) =>
    isRecord(value) ? Object.entries(value).flatMap(([key, each]) => item(each, [...path, key])) : object(value, path);
}

/** An object with only these keys. A key set to `undefined` counts as absent. */
export function fields(known: Readonly<Record<string, Shape>>, required: readonly string[] = []): Shape {
  const names = Object.keys(known);
  return (value, path) => {
    if (!isRecord(value)) return object(value, path);
    const faults = Object.entries(value).flatMap(([key, each]): Fault[] => {
      if (each === undefined) return [];
      if (Object.hasOwn(known, key)) return (known[key] as Shape)(each, [...path, key]);
      const hint = didYouMean(key, names) || ` The options are ${names.join(", ")}.`;
      return [{ path: [...path, key], atKey: true, message: `unknown option.${hint}` }];
    });
    const missing = required.filter((key) => value[key] === undefined);
    return [...faults, ...missing.map((key) => ({ path, message: `"${key}" is required.` }))];
  };
}

/** An object with all of these keys, and any others. */
export function withFields(required: Readonly<Record<string, Shape>>): Shape {
  const shapes = Object.entries(required);
  return (value, path) => {
    if (!isRecord(value)) return object(value, path);
    return shapes.flatMap(([key, shape]) =>
      value[key] === undefined ? [{ path, message: `"${key}" is required.` }] : shape(value[key], [...path, key]),
    );
  };
}

/** A Map, or a promise that was not awaited, has no keys of its own and would pass for an empty object. */
function isRecord(value: unknown): value is Record<string, unknown> {
  return isObject(value) && ["Object", "Module"].includes(classOf(value));
}

function classOf(value: object): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function show(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  if (isRecord(value)) return "an object";
  if (isObject(value)) return `${/^[AEIO]/.test(classOf(value)) ? "an" : "a"} ${classOf(value)}`;
  if (typeof value === "function") return "a function";
  return typeof value === "string" ? JSON.stringify(abbreviate(value, 40)) : String(value);
}
