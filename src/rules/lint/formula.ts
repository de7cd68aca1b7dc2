// What must be so for a condition to have a given result, and whether that can be.
//
// A formula may leave things out, but it adds nothing. So if it cannot hold, the condition never has that result.
import { intersect, isEmpty, type Range } from "./range.ts";

/** The expression `subject` has a value in `range`. `argument` is its place in `args`, if it is one of those. */
export type Bound = { subject: string; range: Range; argument?: readonly string[] };

/** A call of one of these tools or groups has succeeded. */
export type Prerequisite = { after: readonly string[] };

/** It is `false` only if it is so by constants alone, as with `require: false`, and never by a contradiction. */
export type Formula = boolean | Bound | Prerequisite | { all: readonly Formula[] } | { any: readonly Formula[] };

/** What is known besides the formula. */
export type Knowledge = {
  /** What the tool's schema says of the argument that is `subject`. */
  schema?(subject: string, argument: readonly string[]): Formula;
  canBeCalled?(label: string): boolean;
};

export function all(parts: readonly Formula[]): Formula {
  const open = parts.filter((part) => part !== true);
  return !open.includes(false) && (open.length > 1 ? { all: open } : (open[0] ?? true));
}

export function any(parts: readonly Formula[]): Formula {
  const open = parts.filter((part) => part !== false);
  return open.includes(true) || (open.length > 1 ? { any: open } : (open[0] ?? false));
}

/** One way for a formula to hold: a range for each subject. */
type Case = ReadonlyMap<string, Range>;

const ANYTHING: readonly Case[] = [new Map()];

/** A part that would make more cases than this is left out. That can hide a contradiction, but cannot make one. */
const MAX_CASES = 64;

/** False only if it is certain that the formula cannot hold. */
export function mayHold(whole: Formula, { schema, canBeCalled }: Knowledge): boolean {
  const known = new Map<Formula, readonly Case[]>();

  function casesOf(formula: Formula): readonly Case[] {
    const cases = known.get(formula) ?? listCases(formula);
    known.set(formula, cases);
    return cases;
  }

  function listCases(formula: Formula): readonly Case[] {
    if (typeof formula === "boolean") return formula ? ANYTHING : [];
    if ("after" in formula) return casesOf(!canBeCalled || formula.after.some(canBeCalled));
    if ("any" in formula) {
      const cases = formula.any.flatMap(casesOf);
      return cases.length > MAX_CASES ? ANYTHING : cases;
    }
    if ("all" in formula) {
      const narrowestFirst = formula.all.map(casesOf).sort((a, b) => a.length - b.length);
      return narrowestFirst.reduce(combine, ANYTHING);
    }
    const { subject, range, argument } = formula;
    const own = isEmpty(range) ? [] : [new Map([[subject, range]])];
    return schema && argument ? combine(own, casesOf(schema(subject, argument))) : own;
  }

  return casesOf(whole).length > 0;
}

function combine(cases: readonly Case[], others: readonly Case[]): readonly Case[] {
  const combined: Case[] = [];
  for (const one of cases) {
    combined.push(...others.flatMap((other) => merge(one, other) ?? []));
    if (combined.length > MAX_CASES) return cases;
  }
  return combined;
}

function merge(one: Case, other: Case): Case | undefined {
  const merged = new Map(one);
  for (const [subject, range] of other) {
    const earlier = one.get(subject);
    const both = earlier ? intersect(earlier, range) : range;
    if (isEmpty(both)) return undefined;
    merged.set(subject, both);
  }
  return merged;
}
