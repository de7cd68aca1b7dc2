// CEL's standard functions, and those of its strings extension, over JSON values.
import { createRequire } from "node:module";
import type { RE2JS } from "re2js";
import { abbreviate } from "../../base/text.ts";
import type { Frame } from "../frame.ts";
import { type Builtin, builtin, HELPERS } from "../helpers.ts";
import { Duration, expect, formatTime, is, type Kind, keysOf, kindOf } from "../values.ts";
import { finite, timestampAt } from "./operators.ts";

const size = builtin({ takes: [["string", "list", "map"]], returns: "number" }, ({ meter }, value) => {
  if (typeof value !== "string") return (is("list", value) ? value : keysOf(value, meter)).length;
  meter.spendOnText(value.length);
  return value.replace(/[\u{10000}-\u{10ffff}]/gu, "_").length;
});

const matches = builtin({ takes: ["string", "string"], returns: "boolean" }, ({ meter }, text, source) => {
  meter.spend(source.length);
  const pattern = compilePattern(source);
  meter.spendOnText(text.length * pattern.programSize());
  return pattern.test(text);
});

/** What `type()` gives, and the names that it is compared with. JSON has one kind of number. */
export const TYPE_NAMES: Readonly<Record<string, Kind>> = {
  bool: "boolean",
  int: "number",
  uint: "number",
  double: "number",
  string: "string",
  list: "list",
  map: "map",
  null_type: "null",
};

export const FUNCTIONS: Readonly<Record<string, Builtin>> = {
  ...HELPERS,
  size,
  matches,
  dyn: builtin({ takes: ["any"], returns: "any" }, (_, value) => value),
  type: builtin({ takes: ["any"], returns: "string" }, (_, value) => kindOf(value)),
  double: builtin({ takes: [["number", "string"]], returns: "number" }, toNumber),
  int: builtin({ takes: [["number", "string", "timestamp"]], returns: "number" }, (frame, value) =>
    Math.trunc(value instanceof Date ? value.getTime() / 1000 : toNumber(frame, value)),
  ),
  string: builtin(
    { takes: [["string", "number", "boolean", "timestamp", "duration"]], returns: "string" },
    (_, value) => (typeof value === "object" ? formatTime(value) : String(value)),
  ),
  bool: builtin({ takes: [["boolean", "string"]], returns: "boolean" }, (_, value) => {
    if (!/^(true|false)$/i.test(String(value))) throw unreadable(String(value), "true or false");
    return String(value).toLowerCase() === "true";
  }),
  timestamp: builtin({ takes: [["string", "number", "timestamp"]], returns: "timestamp" }, (_, value) =>
    typeof value === "string" ? parseTimestamp(value) : value instanceof Date ? value : timestampAt(value * 1000),
  ),
  duration: builtin({ takes: ["string"], returns: "duration" }, (_, text) => parseDuration(text)),
};

export const METHODS: Readonly<Record<string, Builtin>> = {
  size,
  matches,
  contains: textTest((text, part) => text.includes(part)),
  startsWith: textTest((text, part) => text.startsWith(part)),
  endsWith: textTest((text, part) => text.endsWith(part)),
  lowerAscii: textChange((text) => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase())),
  upperAscii: textChange((text) => text.replace(/[a-z]+/g, (letters) => letters.toUpperCase())),
  trim: textChange((text) => text.trim()),
  indexOf: textSearch((text, part) => text.indexOf(part)),
  lastIndexOf: textSearch((text, part) => text.lastIndexOf(part)),
  substring: builtin(
    { takes: ["string", "number"], optional: "number", returns: "string" },
    (frame, text, start, end) => {
      const characters = charactersOf(frame, text);
      const stop = end ?? characters.length;
      if (start < 0 || start > stop || stop > characters.length) throw new Error("substring() is out of range.");
      return characters.slice(start, stop).join("");
    },
  ),
  split: builtin({ takes: ["string", "string"], returns: "list" }, (frame, text, separator) => {
    if (separator === "") return charactersOf(frame, text);
    frame.meter.spend(text.length / separator.length);
    return text.split(separator);
  }),
  join: builtin({ takes: ["list"], optional: "string", returns: "string" }, ({ meter }, list, separator = "") => {
    for (const item of list) meter.spendOnText(expect("string", item, "An item of join()").length + separator.length);
    return list.join(separator);
  }),
  getFullYear: datePart((date) => date.getUTCFullYear()),
  getMonth: datePart((date) => date.getUTCMonth()),
  getDate: datePart((date) => date.getUTCDate()),
  getDayOfMonth: datePart((date) => date.getUTCDate() - 1),
  getDayOfWeek: datePart((date) => date.getUTCDay()),
  getDayOfYear: datePart((date) => Math.floor((date.getTime() - Date.UTC(date.getUTCFullYear())) / 86_400_000)),
  getHours: timePart(3_600_000, (date) => date.getUTCHours()),
  getMinutes: timePart(60_000, (date) => date.getUTCMinutes()),
  getSeconds: timePart(1000, (date) => date.getUTCSeconds()),
  getMilliseconds: timePart(1, (date) => date.getUTCMilliseconds()),
};

export function builtinFor({ name, method }: { name: string; method: boolean }): Builtin | undefined {
  const table = method ? METHODS : FUNCTIONS;
  return Object.hasOwn(table, name) ? table[name] : undefined;
}

function textTest(test: (text: string, part: string) => boolean): Builtin {
  return builtin({ takes: ["string", "string"], returns: "boolean" }, ({ meter }, text, part) => {
    meter.spendOnText(text.length);
    return test(text, part);
  });
}

function textChange(change: (text: string) => string): Builtin {
  return builtin({ takes: ["string"], returns: "string" }, ({ meter }, text) => {
    meter.spendOnText(text.length);
    return change(text);
  });
}

/** CEL counts in code points, and JavaScript in UTF-16 units. */
function textSearch(search: (text: string, part: string) => number): Builtin {
  return builtin({ takes: ["string", "string"], returns: "number" }, (frame, text, part) => {
    frame.meter.spendOnText(text.length);
    const at = search(text, part);
    return at < 0 ? at : charactersOf(frame, text.slice(0, at)).length;
  });
}

function charactersOf({ meter }: Frame, text: string): string[] {
  meter.spend(text.length);
  return [...text];
}

function unreadable(text: string, expected: string): Error {
  return new Error(`${JSON.stringify(abbreviate(text, 40))} is not ${expected}.`);
}

function toNumber({ meter }: Frame, value: number | string): number {
  if (typeof value === "number") return value;
  meter.spendOnText(value.length);
  if (!/^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(value)) throw unreadable(value, "a number");
  if (/^[-+]?\d+$/.test(value) && !Number.isSafeInteger(Number(value))) throw unreadable(value, "exact as a number");
  return finite(Number(value));
}

const TIMESTAMP = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)(Z|[-+]\d\d:\d\d)?)?$/;

/** A time with no zone is in UTC, so that a verdict is the same on every machine. */
export function parseTimestamp(text: string): Date {
  const [, day = "", time = "00:00", zone = "Z"] = TIMESTAMP.exec(text) ?? [];
  const date = new Date(`${day}T${time}${zone}`);
  const isReal = !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day);
  if (!isReal) throw unreadable(text, 'a time such as "2024-05-15T15:00:00Z"');
  return date;
}

const UNIT_MS = { h: 3_600_000, ms: 1, m: 60_000, s: 1000, us: 1e-3, ns: 1e-6 };
const DURATION_PART = /(\d+(?:\.\d+)?)(h|ms|m|s|us|ns)/g;

export function parseDuration(text: string): Duration {
  const isWellFormed = text.length <= 64 && /^-?\d/.test(text) && /^-?$/.test(text.replace(DURATION_PART, ""));
  if (!isWellFormed) throw unreadable(text, 'a duration such as "90s", "5m" or "48h"');
  let ms = 0;
  for (const [, amount, unit] of text.matchAll(DURATION_PART)) {
    ms += Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
  }
  return new Duration(text.startsWith("-") ? -ms : ms);
}

function datePart(part: (date: Date) => number): Builtin {
  return builtin({ takes: ["timestamp"], optional: "string", returns: "number" }, (frame, date, zone) =>
    part(wallClock(frame, date, zone)),
  );
}

/** Of a duration, this gives the whole length in the unit. */
function timePart(unitMs: number, part: (date: Date) => number): Builtin {
  return builtin({ takes: [["timestamp", "duration"]], optional: "string", returns: "number" }, (frame, time, zone) =>
    time instanceof Duration ? Math.trunc(time.ms / unitMs) : part(wallClock(frame, time, zone)),
  );
}

/** A date whose UTC fields are what a clock in `zone` shows. A zone is a name or an offset, such as "+05:30". */
function wallClock({ meter }: Frame, date: Date, zone = "+00:00"): Date {
  meter.spend(100);
  const offset = /^[-+]/.test(zone) ? zone : (zoneFormat(zone).format(date).split("GMT")[1] ?? "");
  return new Date(date.getTime() - parseTimestamp(`1970-01-01T00:00${offset}`).getTime());
}

const zoneFormat = remembered((timeZone) => new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }));

const MAX_PATTERN = 2000;

/** RE2 runs in time linear in the text, whatever the pattern. */
export const compilePattern = remembered((source): RE2JS => {
  if (source.length > MAX_PATTERN) throw new Error(`A pattern may have at most ${MAX_PATTERN} characters.`);
  const re2: { RE2JS: typeof RE2JS } = createRequire(import.meta.url)("re2js");
  return re2.RE2JS.compile(source);
});

/** Keys can come from a model, so only so many are kept. */
function remembered<T>(make: (key: string) => T): (key: string) => T {
  const made = new Map<string, T>();
  return (key) => {
    const value = made.get(key) ?? make(key);
    if (made.size >= 256) made.clear();
    made.set(key, value);
    return value;
  };
}
