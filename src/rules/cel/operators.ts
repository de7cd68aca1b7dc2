// CEL's operators, with one kind of number.
import { abbreviate } from "../../base/text.ts";
import { article, Duration, equals, expect, is, kindOf, type Meter, type Value } from "../values.ts";
import type { Operator } from "./syntax.ts";

export const OPERATORS: Readonly<Record<Operator, (a: Value, b: Value, meter: Meter) => Value>> = {
  "==": equals,
  "!=": (a, b, meter) => !equals(a, b, meter),
  "<": (a, b, meter) => compare(a, b, meter) < 0,
  "<=": (a, b, meter) => compare(a, b, meter) <= 0,
  ">": (a, b, meter) => compare(a, b, meter) > 0,
  ">=": (a, b, meter) => compare(a, b, meter) >= 0,
  in: (a, b, meter) =>
    is("map", b) ? Object.hasOwn(b, keyOf(a)) : expect("list", b, 'What follows "in"').some((x) => equals(a, x, meter)),
  "+": add,
  "-": subtract,
  "*": arithmetic("*", (a, b) => a * b),
  "/": arithmetic("/", (a, b) => a / b),
  "%": arithmetic("%", (a, b) => a % b),
};

function compare(a: Value, b: Value, meter: Meter): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  if (typeof a === "string" && typeof b === "string") {
    meter.spendOnText(Math.min(a.length, b.length));
    return a < b ? -1 : Number(a > b);
  }
  if (typeof a === "boolean" && typeof b === "boolean") return Number(a) - Number(b);
  if (a instanceof Date && b instanceof Date) return a.getTime() - b.getTime();
  if (a instanceof Duration && b instanceof Duration) return a.ms - b.ms;
  throw new Error(`Cannot compare ${article(kindOf(a))} with ${article(kindOf(b))}.`);
}

function add(a: Value, b: Value, meter: Meter): Value {
  if (typeof a === "number" && typeof b === "number") return finite(a + b);
  if (typeof a === "string" && typeof b === "string") {
    meter.spendOnText(a.length + b.length);
    return a + b;
  }
  if (is("list", a) && is("list", b)) {
    meter.spend(a.length + b.length);
    return [...a, ...b];
  }
  if (a instanceof Date && b instanceof Duration) return timestampAt(a.getTime() + b.ms);
  if (a instanceof Duration && b instanceof Date) return timestampAt(a.ms + b.getTime());
  if (a instanceof Duration && b instanceof Duration) return new Duration(finite(a.ms + b.ms));
  throw mismatch(a, "+", b);
}

function subtract(a: Value, b: Value): Value {
  if (typeof a === "number" && typeof b === "number") return finite(a - b);
  if (a instanceof Date && b instanceof Date) return new Duration(a.getTime() - b.getTime());
  if (a instanceof Date && b instanceof Duration) return timestampAt(a.getTime() - b.ms);
  if (a instanceof Duration && b instanceof Duration) return new Duration(finite(a.ms - b.ms));
  throw mismatch(a, "-", b);
}

function arithmetic(operator: Operator, apply: (a: number, b: number) => number): (a: Value, b: Value) => number {
  return (a, b) => {
    if (typeof a !== "number" || typeof b !== "number") throw mismatch(a, operator, b);
    return finite(apply(a, b));
  };
}

function mismatch(a: Value, operator: Operator, b: Value): Error {
  return new Error(`Cannot work out ${kindOf(a)} ${operator} ${kindOf(b)}.`);
}

/** JSON has no infinity or NaN, and a comparison with NaN would quietly be false. */
export function finite(number: number): number {
  if (Number.isFinite(number)) return number;
  throw new Error("The result is not a number: a division by zero, or an overflow.");
}

export function timestampAt(ms: number): Date {
  const date = new Date(ms);
  if (Number.isNaN(date.getTime())) throw new Error("The timestamp is out of range.");
  return date;
}

/** Keys are strings, as in JSON, so `{1: "a"}` and `{"1": "a"}` are the same map. */
export function keyOf(value: Value): string {
  if (typeof value !== "object") return String(value);
  throw new Error(`A key must be a string, not ${article(kindOf(value))}.`);
}

/** `target[key]`. `text` is the target's source, for error messages. */
export function member(target: Value, key: Value, text: string): Value {
  if (is("map", target)) {
    const name = keyOf(key);
    if (Object.hasOwn(target, name)) return target[name] as Value;
  } else if (is("list", target) && typeof key === "number") {
    const item = target[key];
    if (item !== undefined) return item;
    throw new Error(`${text} has no item ${key}: its size is ${target.length}.`);
  }
  const kind = is("map", target) ? "" : ` is ${article(kindOf(target))}, so it`;
  throw new Error(`${text}${kind} has no field "${abbreviate(keyOf(key), 80)}".`);
}
