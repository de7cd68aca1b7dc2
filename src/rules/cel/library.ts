// CEL's standard functions, and those of its strings extension, over JSON values.
import { createRequire } from "node:module";
import type { RE2JS } from "re2js";
import type { Frame } from "../frame.ts";
import { type Builtin, builtin, HELPERS } from "../helpers.ts";
import { expect, formatError, formatTime, is, type Kind, keysOf, kindOf } from "../values.ts";
import { memoize } from "./memoize.ts";
import { finite, timestampAt } from "./operators.ts";
import { parseDuration, parseTimestamp, TIME_METHODS } from "./time.ts";

const size = builtin({ takes: [["string", "list", "map"]], returns: "number" }, ({ meter }, value) => {
  if (typeof value !== "string") return (is("list", value) ? value : keysOf(value, meter)).length;
  meter.spendOnText(value.length);
  return value.replace(/[\u{10000}-\u{10ffff}]/gu, "_").length;
});

const matches = builtin({ takes: ["string", "string"], returns: "boolean" }, ({ meter }, text, source) => {
  const pattern = compilePattern(source);
  meter.spendOnce(source, 1000 + 100 * (source.length + pattern.programSize()));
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
    if (!/^(true|false)$/i.test(String(value))) throw formatError(String(value), "true or false");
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
  ...TIME_METHODS,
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
    // A backward search can compare the whole part at every place.
    frame.meter.spendOnText(text.length * Math.ceil(part.length / 16));
    const at = search(text, part);
    return at < 0 ? at : charactersOf(frame, text.slice(0, at)).length;
  });
}

function charactersOf({ meter }: Frame, text: string): string[] {
  meter.spend(text.length);
  return [...text];
}

function toNumber({ meter }: Frame, value: number | string): number {
  if (typeof value === "number") return value;
  meter.spendOnText(value.length);
  if (!/^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(value)) throw formatError(value, "a number");
  if (/^[-+]?\d+$/.test(value) && !Number.isSafeInteger(Number(value))) throw formatError(value, "exact as a number");
  return finite(Number(value));
}

const MAX_PATTERN = 2000;

/** RE2 runs in time linear in the text, whatever the pattern. */
export const compilePattern = memoize((source): RE2JS => {
  if (source.length > MAX_PATTERN) throw new Error(`A pattern may have at most ${MAX_PATTERN} characters.`);
  const re2: { RE2JS: typeof RE2JS } = createRequire(import.meta.url)("re2js");
  return re2.RE2JS.compile(source);
});
