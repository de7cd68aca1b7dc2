// CEL's standard functions, and those of its strings extension, over JSON values.
import { loadRe2 } from "../../base/packages.cjs";
import { type Builtin, builtin } from "../builtin.ts";
import { COMPUTATIONS } from "../computations.ts";
import type { Frame } from "../frame.ts";
import { HELPERS } from "../helpers.ts";
import { expect, finite, formatError, is, keysOf, kindOf, NumberType, toText, type Value } from "../values.ts";
import { memoize } from "./memoize.ts";
import { timestampAt } from "./operators.ts";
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

/** The names that the result of `type()` is compared with. */
export const TYPE_NAMES: Readonly<Record<string, Value>> = {
  bool: "boolean",
  int: new NumberType("int"),
  uint: new NumberType("uint"),
  double: new NumberType("double"),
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
  type: builtin({ takes: ["any"], returns: "string" }, (_, value) => typeOf(value)),
  double: builtin({ takes: [["number", "string"]], returns: "number" }, toNumber),
  int: builtin({ takes: [["number", "string", "timestamp"]], returns: "number" }, toInteger),
  string: builtin(
    { takes: [["string", "number", "boolean", "timestamp", "duration", "type"]], returns: "string" },
    (_, value) => toText(value),
  ),
  bool: builtin({ takes: [["boolean", "string"]], returns: "boolean" }, (_, value) => {
    if (/^(1|t|T|true|True|TRUE)$/.test(String(value))) return true;
    if (/^(0|f|F|false|False|FALSE)$/.test(String(value))) return false;
    throw formatError(String(value), "true or false");
  }),
  timestamp: builtin({ takes: [["string", "number", "timestamp"]], returns: "timestamp" }, (_, value) => {
    if (typeof value === "number") return timestampAt(Math.round(value * 1000));
    return typeof value === "string" ? parseTimestamp(value) : value;
  }),
  duration: builtin({ takes: [["string", "duration"]], returns: "duration" }, (_, value) =>
    typeof value === "string" ? parseDuration(value) : value,
  ),
};

export const METHODS: Readonly<Record<string, Builtin>> = {
  size,
  matches,
  contains: textTest((text, part) => text.includes(part)),
  startsWith: textTest((text, part) => text.startsWith(part)),
  endsWith: textTest((text, part) => text.endsWith(part)),
  lowerAscii: textChange((text) => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase())),
  upperAscii: textChange((text) => text.replace(/[a-z]+/g, (letters) => letters.toUpperCase())),
  // JavaScript's trim() differs from Unicode on U+0085 and U+FEFF. The lookbehind keeps the search linear.
  trim: textChange((text) => text.replace(/^\p{White_Space}+|(?<!\p{White_Space})\p{White_Space}+$/gu, "")),
  replace: COMPUTATIONS.replace,
  indexOf: textSearch((text, part) => text.indexOf(part)),
  lastIndexOf: textSearch((text, part) => text.lastIndexOf(part)),
  substring: builtin(
    { takes: ["string", "number"], optional: "number", returns: "string" },
    (frame, text, start, end) => {
      const characters = charactersOf(frame, text);
      const stop = end ?? characters.length;
      if (!Number.isInteger(start) || !Number.isInteger(stop)) throw new Error("substring() needs whole numbers.");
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

function toInteger(frame: Frame, value: number | string | Date): number {
  if (value instanceof Date) return Math.floor(value.getTime() / 1000);
  const whole = Math.trunc(toNumber(frame, value));
  if (typeof value === "string" && /[.e]/i.test(value)) throw formatError(value, "a whole number");
  if (!Number.isSafeInteger(whole)) throw new Error(`${value} is too large for int() to be exact.`);
  return whole;
}

function typeOf(value: Value): Value {
  if (typeof value !== "number") return kindOf(value);
  if (!Number.isSafeInteger(value)) return new NumberType("double");
  return value < 0 ? new NumberType("double", "int") : new NumberType("double", "int", "uint");
}

const MAX_PATTERN = 2000;

/** RE2 runs in time linear in the text, whatever the pattern. */
export const compilePattern = memoize((source) => {
  if (source.length > MAX_PATTERN) throw new Error(`A pattern may have at most ${MAX_PATTERN} characters.`);
  return loadRe2().RE2JS.compile(source);
});
