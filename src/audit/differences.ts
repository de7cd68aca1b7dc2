// Compares what two policies made of the same calls and answers.
import type { Json } from "../base/json.ts";
import type { Breach } from "../log/events.ts";
import type { Check, Outcome } from "./outcomes.ts";

/** From the mildest to the strictest. */
const VERDICTS = ["allowed", "warned", "unjudged", "held", "undecided", "denied", "invalid"] as const;

export type Ruling = Partial<Breach> & { verdict: (typeof VERDICTS)[number] };

/** `call` is a position in a log's conversation, or an id in a stored run. It is null for an answer. */
export type Difference = {
  conversation: string | number;
  call: number | string | null;
  tool: string;
  content: Json;
  was: Ruling;
  now: Ruling;
};

/** Nothing if the same rules had the same to say. Each side gives its strictest ruling that the other lacks. */
export function compare(before: Check, after: Check): Pick<Difference, "was" | "now"> | undefined {
  const [old, current] = [rulingsOf(before), rulingsOf(after)];
  const [gone, added] = [onlyIn(old, current), onlyIn(current, old)];
  if (gone.length + added.length === 0) return undefined;
  const [was, now] = [gone[0] ?? standing(old), added[0] ?? standing(current)];
  // A call that is refused for the same reason either way has not changed.
  return isRefusal(was) && keyOf(was) === keyOf(now) ? undefined : { was, now };
}

type Keyed = Ruling & Pick<Outcome, "owed">;

/** Strictest first. A refusal stands alone, since what else the rules say of it changes nothing. */
function rulingsOf({ invalid, outcomes }: Check): Keyed[] {
  const rulings = outcomes.flatMap(({ status, ...rest }): Keyed[] =>
    status === "passed" || status === "skipped" || status === "unreached" ? [] : [{ verdict: status, ...rest }],
  );
  if (invalid) rulings.push({ verdict: "invalid", message: invalid.message });
  const refusals = rulings.filter(isRefusal);
  return (refusals.length > 0 ? refusals : rulings).sort((a, b) => strictness(b) - strictness(a));
}

/** What holds for the call, among rulings that both sides have. A warning stops nothing. */
function standing(rulings: readonly Keyed[]): Keyed {
  return rulings.find(({ verdict }) => verdict !== "warned") ?? { verdict: "allowed" };
}

function onlyIn(rulings: readonly Keyed[], others: readonly Keyed[]): Keyed[] {
  const keys = new Set(others.map(keyOf));
  return rulings.filter((ruling) => !keys.has(keyOf(ruling)));
}

/** A reworded denial is the same verdict. But a judge's sentence, or who must approve, is what decides the call. */
function keyOf({ verdict, rule, message, owed }: Keyed): string {
  return JSON.stringify([verdict, rule, owed, verdict === "held" || verdict === "unjudged" ? message : undefined]);
}

function isRefusal({ verdict }: Ruling): boolean {
  return verdict === "denied" || verdict === "invalid";
}

function strictness({ verdict }: Ruling): number {
  return VERDICTS.indexOf(verdict);
}

/** In the order of a report. */
export const DIRECTIONS = ["allowed", "held", "denied", "other"] as const;

type Direction = (typeof DIRECTIONS)[number];

function directionOf({ was, now }: Difference): Direction {
  if (isRefusal(now)) return isRefusal(was) ? "other" : "denied";
  if (now.verdict === "held") return was.verdict === "held" ? "other" : "held";
  const isLooser = was.verdict !== "warned" && strictness(now) < strictness(was);
  return isLooser && now.verdict !== "undecided" ? "allowed" : "other";
}

/** The differences that have the same verdicts and rules, with the first few of them. */
export type Group = { direction: Direction; count: number; examples: [Difference, ...Difference[]] };

const EXAMPLES = 3;

/** Sums up any number of differences, in constant memory. */
export class Groups {
  total = 0;
  readonly #groups = new Map<string, Group>();

  add(difference: Difference): void {
    const { was, now } = difference;
    const key = JSON.stringify([was.verdict, was.rule, now.verdict, now.rule]);
    const group = this.#groups.get(key);
    this.total++;
    if (!group) this.#groups.set(key, { direction: directionOf(difference), count: 1, examples: [difference] });
    else if (group.count++ < EXAMPLES) group.examples.push(difference);
  }

  /** The largest first. */
  going(direction: Direction): Group[] {
    return [...this.#groups.values()]
      .filter((group) => group.direction === direction)
      .sort((a, b) => b.count - a.count);
  }
}
