// The helpers that compute from their arguments alone.
import { round } from "../base/decimal.ts";
import { type Builtin, builtin } from "./builtin.ts";
import { compare } from "./cel/operators.ts";
import { Duration, exact, expect, finite, is, type Value } from "./values.ts";

const MAX_PLACES = 20;

export const COMPUTATIONS = {
  sum: builtin({ takes: ["list"], returns: "number" }, ({ meter }, list) => {
    meter.spend(list.length);
    let total = 0;
    for (const item of list) {
      const number = expect("number", item, "An item of sum()");
      total = exact(finite(total + number), total, number);
    }
    return total;
  }),
  range: builtin({ takes: ["number"], returns: "list" }, ({ meter }, length) => {
    if (!Number.isInteger(length)) throw new Error("range() needs a whole number.");
    meter.spend(Math.max(length, 0));
    return Array.from({ length }, (_, i) => i);
  }),
  abs: builtin({ takes: [["number", "duration"]], returns: "any" }, (_, value) =>
    typeof value === "number" ? Math.abs(value) : new Duration(value.ns < 0 ? -value.ns : value.ns),
  ),
  round: builtin({ takes: ["number"], optional: "number", returns: "number" }, ({ meter }, number, places = 0) => {
    if (!Number.isInteger(places) || places < 0 || places > MAX_PLACES) {
      throw new Error(`round() takes a whole number of decimal places, from 0 to ${MAX_PLACES}.`);
    }
    meter.spend(50);
    return round(number, places);
  }),
  min: extreme("min", -1),
  max: extreme("max", 1),
  // Pairing up only the shorter list would let the rest of the longer one go unchecked.
  zip: builtin({ takes: ["list", "list"], returns: "list" }, ({ meter }, a, b) => {
    if (a.length !== b.length) throw new Error(`zip() needs lists of one size, not ${a.length} and ${b.length}.`);
    meter.spend(a.length);
    return a.map((item, i) => [item, b[i] as Value]);
  }),
  replace: builtin(
    { takes: ["string", "string", "string"], optional: "number", returns: "string" },
    ({ meter }, text, part, by, most = -1) => {
      meter.spend(text.length / (part.length || 1));
      const pieces = part === "" ? ["", ...text, ""] : text.split(part);
      meter.spendOnText(text.length + pieces.length * by.length);
      const end = most < 0 ? pieces.length : most + 1;
      return [pieces.slice(0, end).join(by), ...pieces.slice(end)].join(part);
    },
  ),
} satisfies Record<string, Builtin>;

/** Takes one list, or two or more values. */
function extreme(name: string, sign: 1 | -1): Builtin {
  return {
    params: [undefined],
    required: 1,
    isVariadic: true,
    returns: "any",
    run({ meter }, ...given) {
      const [only = null] = given;
      const values = given.length === 1 && is("list", only) ? only : given;
      if (values.length === 0) throw new Error(`${name}() has no answer for an empty list.`);
      meter.spend(values.length);
      return values.reduce(
        (best, value) => (sign * compare(value, best, meter) > 0 ? value : best),
        values[0] as Value,
      );
    },
  };
}
