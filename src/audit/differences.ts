// Compares what two policies made of the same calls and answers.
import type { Json } from "../base/json.ts";
import type { Breach } from "../log/events.ts";
import type { Check, Outcome } from "./outcomes.ts";

/** From the mildest to the strictest. */
const VERDICTS = ["allowed", "warned", "unjudged", "held", "undecided", "denied", "invalid"] as const;

export type Ruling = Partial<Breach> & { verdict: (typeof VERDICTS)[number] };

/** In the order of a report. A `looser` call is not let through, but less stands in its way. */
export const DIRECTIONS = ["allowed", "looser", "held", "denied", "other"] as const;

type Direction = (typeof DIRECTIONS)[number];

type Change = { direction: Direction; was: Ruling; now: Ruling };

/** `call` is a position in a log's conversation, or an id in a stored run. It is null for an answer. */
export type Difference = Change & {
  conversation: string | number;
  call: number | string | null;
  tool: string;
  content: Json;
};

type Keyed = Ruling & Pick<Outcome, "owed" | "quorum">;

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
  const [from, to] = [FATES[was.verdict], FATES[now.verdict]];
  if (from !== to) {
    if (from === "allowed" || to === "allowed" || to === "denied") return { direction: to, was, now };
    if (from === "denied") return { direction: "looser", was, now };
  }

  // It is let through, or refused, under both files, or else it waits or is undecided under both.
  const [gone, added] = [onlyIn(old, current), onlyIn(current, old)];
  const shown = (rulings: readonly Ruling[], decided: Ruling): Ruling =>
    rulings[0] ?? (to === "allowed" ? ALLOWED : decided);
  const dropped = gone.find((each) => isReview(each) && !added.some((other) => asksAsMuch(other, each)));
  if (dropped) return { direction: to === "allowed" ? "allowed" : "looser", was: dropped, now: shown(added, now) };
  if (from !== to) return { direction: to, was, now };
  if (gone.length + added.length === 0) return undefined;
  return { direction: "other", was: shown(gone, was), now: shown(added, now) };
}

/** Whether the call goes to a person or to the reviewer. */
function isReview({ verdict }: Ruling): boolean {
  return verdict === "held" || verdict === "unjudged";
}

/** Whether `now` can take the place of `was`: a judge for a judge, a confirmation for one, or approvers as hard to get. */
function asksAsMuch(now: Keyed, was: Keyed): boolean {
  if (now.verdict !== was.verdict) return false;
  if (!now.quorum || !was.quorum) return now.quorum === was.quorum;
  return now.quorum.count >= was.quorum.count && [undefined, now.quorum.role].includes(was.quorum.role);
}

/** Strictest first. A refusal stands alone, since what else the rules say of the call changes nothing. */
function rulingsOf({ invalid, outcomes }: Check): Keyed[] {
  const rulings = outcomes.flatMap(({ status, warnOnly, ...rest }): Keyed[] => {
    const isSilent = status === "passed" || status === "skipped" || status === "unreached";
    return isSilent || warnOnly ? [] : [{ verdict: status, ...rest }];
  });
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
