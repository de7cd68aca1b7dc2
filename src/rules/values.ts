// The values that rules compute with, and the meter that bounds the work.
import { isObject, type Json } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";

export class Duration {
  readonly ms: number;

  constructor(ms: number) {
    this.ms = ms;
  }
}

export type Value = null | boolean | number | string | Date | Duration | readonly Value[] | ValueMap;
export type ValueMap = { readonly [key: string]: Value };

type Kinds = {
  null: null;
  boolean: boolean;
  number: number;
  string: string;
  timestamp: Date;
  duration: Duration;
  list: readonly Value[];
  map: ValueMap;
};
export type Kind = keyof Kinds;
export type OfKind<K extends Kind> = Kinds[K];

export function kindOf(value: Value): Kind {
  if (typeof value !== "object") return typeof value as Kind;
  if (value === null) return "null";
  if (Array.isArray(value)) return "list";
  if (value instanceof Date) return "timestamp";
  return value instanceof Duration ? "duration" : "map";
}

export function is<K extends Kind>(kind: K, value: Value): value is Kinds[K] {
  return kindOf(value) === kind;
}

/** Returns `value`, or throws if it is of another kind. `what` names it in the error. */
export function expect<K extends Kind>(kind: K, value: Value, what: string): Kinds[K] {
  if (is(kind, value)) return value;
  throw new Error(`${what} must be ${article(kind)}, not ${article(kindOf(value))}.`);
}

export function article(kind: Kind): string {
  return kind === "null" ? "null" : `a ${kind}`;
}

export function formatError(text: string, expected: string): Error {
  return new Error(`${JSON.stringify(abbreviate(text, 40))} is not ${expected}.`);
}

/** A step is about one operator, one list item or 16 characters. */
const MAX_STEPS = 5_000_000;

/** Unlike other errors, this one is never ignored by `&&`, `||`, `all` or `exists`. */
export class StepLimitError extends Error {
  constructor() {
    super(`The rule took more than ${MAX_STEPS.toLocaleString("en")} steps. Look for a loop inside a loop.`);
  }
}

export class Meter {
  #left = MAX_STEPS;
  #paid: Set<string> | undefined;

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0) throw new StepLimitError();
  }

  /** Charges cached work once per evaluation, even on a cache hit, so that a verdict never depends on the cache. */
  spendOnce(key: string, steps: number): void {
    this.#paid ??= new Set();
    if (!this.#paid.has(key)) this.spend(steps);
    this.#paid.add(key);
  }

  spendOnText(length: number): void {
    this.spend(1 + length / 16);
  }
}

/** Deep equality. Values of different kinds are unequal. */
export function equals(a: Value, b: Value, meter: Meter): boolean {
  if (typeof a === "string" && typeof b === "string" && a.length === b.length) meter.spendOnText(a.length);
  else meter.spend(1);
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  if (is("list", a)) {
    return is("list", b) && a.length === b.length && a.every((item, i) => equals(item, b[i] as Value, meter));
  }
  if (a instanceof Date) return b instanceof Date && a.getTime() === b.getTime();
  if (a instanceof Duration) return b instanceof Duration && a.ms === b.ms;
  return is("map", b) && keysOf(a, meter).length === keysOf(b, meter).length && matcher(b, meter)(a);
}

/** A test of whether a value has each of `fields`. It runs for every call or object that a look-up passes. */
export function matcher(fields: ValueMap, meter: Meter): (value: Value) => boolean {
  const wanted = Object.entries(fields);
  const steps = wanted.reduce((sum, [, field]) => sum + (typeof field === "string" ? field.length / 16 : 0) + 1, 1);
  return (value) => {
    meter.spend(steps);
    if (!isObject(value)) return wanted.length === 0;
    for (const [key, field] of wanted) {
      const actual = (value as ValueMap)[key] as Value;
      if (
        actual !== field &&
        (typeof field !== "object" || !Object.hasOwn(value, key) || !equals(actual, field, meter))
      )
        return false;
    }
    return true;
  };
}

export function keysOf(map: ValueMap, meter: Meter): string[] {
  const keys = Object.keys(map);
  meter.spend(keys.length * 4);
  return keys;
}

export function formatTime(value: Date | Duration): string {
  return value instanceof Date ? value.toISOString().replace(".000Z", "Z") : `${value.ms / 1000}s`;
}

/** A deep copy, with timestamps and durations as text. */
export function asJson(value: Value, meter: Meter): Json {
  meter.spendOnText(typeof value === "string" ? value.length : 0);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Date || value instanceof Duration) return formatTime(value);
  if (is("list", value)) return value.map((item) => asJson(item, meter));
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, asJson(each, meter)]));
}

/** A copy of a few hundred characters for people to read, with "…" where something is left out. */
export function preview(value: unknown, room = { left: 400 }): Json {
  room.left -= 8;
  if (value instanceof Date || value instanceof Duration) return formatTime(value);
  if (typeof value === "string") {
    const shown = abbreviate(value, Math.max(room.left, 40));
    room.left -= shown.length;
    return shown;
  }
  if (typeof value !== "object" || value === null) return (value ?? null) as Json;
  const entries: [string, Json][] = [];
  for (const [key, each] of isObject(value) ? Object.entries(value) : (value as unknown[]).entries()) {
    if (room.left <= 0) {
      entries.push(["…", "…"]);
      break;
    }
    entries.push([typeof key === "string" ? String(preview(key, room)) : "", preview(each, room)]);
  }
  return isObject(value) ? Object.fromEntries(entries) : entries.map(([, each]) => each);
}
