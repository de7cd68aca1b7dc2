// Finds the fewest demands that cannot be met together, and says why.
import { type Demand, formulaOf } from "./demands.ts";
import { type Knowledge, mayHold } from "./formula.ts";

/** `last` is the last of `demands`, where a warning points. `reason` is a sentence with no full stop. */
export type Conflict = { demands: readonly Demand[]; last: Demand; reason: string };

/** `name` is the tool's. `whyNever` says why a tool or a group is never called, if that is so. */
export type Circumstances = Pick<Knowledge, "schema"> & { name?: string; whyNever?(label: string): string | undefined };

const inWords = new Intl.ListFormat("en-GB");

/** The conflict that takes the least knowledge to see, if there is one. */
export function findConflict(demands: readonly Demand[], circumstances: Circumstances = {}): Conflict | undefined {
  const { name, schema, whyNever } = circumstances;
  const missing = new Set<string>();
  const canBeCalled = (label: string): boolean => {
    const why = whyNever?.(label);
    if (why !== undefined) missing.add(why);
    return why === undefined;
  };
  const clash = (some: readonly Demand[], knowledge: Knowledge): boolean => !mayHold(formulaOf(some), knowledge);
  const [nothing, everything] = [{}, { schema, canBeCalled }];
  if (!clash(demands, everything)) return undefined;
  const knowledge = [nothing, { schema }].find((each) => clash(demands, each)) ?? everything;

  let needed = demands;
  for (const demand of demands.toReversed()) {
    const others = needed.filter((each) => each !== demand);
    if (clash(others, knowledge)) needed = others;
  }
  const last = needed.at(-1) as Demand;
  const texts = needed.toReversed().map(({ text, rule }) => (rule === last.rule ? text : `${text} in "${rule}"`));
  const because = (reason: string): Conflict => ({ demands: needed, last, reason });
  // Once more, to name only the calls that these demands need.
  missing.clear();
  if (clash(needed, knowledge) && missing.size > 0) {
    const verb = texts.length > 1 ? "need" : "needs";
    return because(`${inWords.format(texts)} ${verb} an earlier call of ${[...missing].join(", or of ")}`);
  }
  if (last.formula === false) return because(`no call meets ${last.text}`);
  const others = [...texts.slice(1), ...(knowledge === nothing ? [] : [`the schema of ${name}`])];
  return because(`${last.text} contradicts ${inWords.format(others) || "itself"}`);
}
