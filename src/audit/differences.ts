// Compares what two policies made of the same calls and answers.
import type { Json } from "../base/json.ts";
import type { Breach } from "../log/events.ts";
import type { Check, Outcome } from "./outcomes.ts";

/** From the mildest to the strictest. */
const VERDICTS = ["allowed", "warned", "unjudged", "held", "undecided", "denied", "invalid"] as const;

export type Ruling = Partial<Breach> & { verdict: (typeof VERDICTS)[number] };

/** In the order of a report. The first three are for a call or an answer that is newly so. */
export const DIRECTIONS = ["allowed", "held", "denied", "other"] as const;

type Direction = (typeof DIRECTIONS)[number];

type Change = { direction: Direction; was: Ruling; now: Ruling };

/** `call` is a position in a log's conversation, or an id in a stored run. It is null for an answer. */
export type Difference = Change & {
  conversation: string | number;
  call: number | string | null;
  tool: string;
  content: Json;
};

type Keyed = Ruling & Pick<Outcome, "owed">;

const ALLOWED: Ruling = { verdict: "allowed" };

/** What becomes of a call that has this verdict. No reviewer is asked, so a `judge` rule stops nothing here. */
const FATES: Readonly<Record<Ruling["verdict"], Direction>> = {
  allowed: "allowed",
  warned: "allowed",
  unjudged: "allowed",
  held: "held",
  undecided: "other",
  denied: "denied",
  invalid: "denied",
};

/** Nothing if the same rules had the same to say. */
export function compare(before: Check, after: Check): Change | undefined {
  const [old, current] = [rulingsOf(before), rulingsOf(after)];
  const [was, now] = [decisive(old), decisive(current)];
  if (FATES[was.verdict] !== FATES[now.verdict]) return { direction: FATES[now.verdict], was, now };

  // The call's fate is the same, so each side gives the strictest ruling that the other lacks.
  const [[gone], [added]] = [onlyIn(old, current), onlyIn(current, old)];
  if (!gone && !added) return undefined;
  const isLetThrough = FATES[now.verdict] === "allowed";
  const losesReview = isLetThrough && gone?.verdict === "unjudged" && added?.verdict !== "unjudged";
  const direction = losesReview ? "allowed" : "other";
  return { direction, was: gone ?? (isLetThrough ? ALLOWED : was), now: added ?? (isLetThrough ? ALLOWED : now) };
}

/** Strictest first. A refusal stands alone, since what else the rules say of the call changes nothing. */
function rulingsOf({ invalid, outcomes }: Check): Keyed[] {
  const rulings = outcomes.flatMap(({ status, ...rest }): Keyed[] =>
    status === "passed" || status === "skipped" || status === "unreached" ? [] : [{ verdict: status, ...rest }],
  );
  if (invalid) rulings.push({ verdict: "invalid", message: invalid.message });
  const refusals = rulings.filter(({ verdict }) => FATES[verdict] === "denied");
  const strictness = ({ verdict }: Ruling): number => VERDICTS.indexOf(verdict);
  return (refusals.length > 0 ? refusals : rulings).sort((a, b) => strictness(b) - strictness(a));
}

function decisive(rulings: readonly Ruling[]): Ruling {
  return rulings.find(({ verdict }) => verdict !== "unjudged") ?? ALLOWED;
}

function onlyIn(rulings: readonly Keyed[], others: readonly Keyed[]): Keyed[] {
  const keys = new Set(others.map(keyOf));
  return rulings.filter((ruling) => !keys.has(keyOf(ruling)));
}

/** A reworded denial is the same verdict. But a judge's sentence, or who must approve, is what decides the call. */
function keyOf({ verdict, rule, message, owed }: Keyed): string {
  return JSON.stringify([verdict, rule, owed, verdict === "held" || verdict === "unjudged" ? message : undefined]);
}

/** The differences that have the same verdicts and rules, with the first few of them. */
export type Group = { direction: Direction; count: number; examples: [Difference, ...Difference[]] };

const EXAMPLES = 3;

/** Sums up any number of differences, in constant memory. */
export class Groups {
  total = 0;
  readonly #groups = new Map<string, Group>();

  add(difference: Difference): void {
    const { direction, was, now } = difference;
    const key = JSON.stringify([direction, was.verdict, was.rule, now.verdict, now.rule]);
    const group = this.#groups.get(key);
    this.total++;
    if (!group) this.#groups.set(key, { direction, count: 1, examples: [difference] });
    else if (group.count++ < EXAMPLES) group.examples.push(difference);
  }

  /** The largest first. */
  going(direction: Direction): Group[] {
    return [...this.#groups.values()]
      .filter((group) => group.direction === direction)
      .sort((a, b) => b.count - a.count);
  }
}
