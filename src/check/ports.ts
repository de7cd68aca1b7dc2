// What the checker needs from outside. The loop, the gateway, audit and replay differ only in these.
import type { Breach, ReviewVerdict } from "../log/events.ts";
import type { Question } from "../review/reviewer.ts";
import type { Guard } from "../rules/guards.ts";

export type Ports = {
  /** Milliseconds since 1970. */
  now(): number;
  /** Without one, `judge` rules and principles are left undecided. */
  judge?: Judge;
  /** False where no person can be asked, so that a call that needs approval is denied. */
  canAskPerson?: boolean;
};

/** `rule` is absent for the principles. Gives nothing to leave the question undecided, and `error` if it failed. */
export type Judge = (
  question: Question & { rule?: string },
) => Promise<(ReviewVerdict & { error?: string }) | undefined>;

/** What every verdict has, whatever its outcome. */
export type Remarks = {
  /** The time that the rules read as `now`. */
  at: number;
  /** Breaches of rules with `mode: warn`. */
  warnings: Breach[];
  /** The `judge` rules, and the principles, that were left undecided. */
  undecided: { rule?: string; message: string }[];
};

/** Asks about each `judge` rule in turn, and gives the first breach that is more than a warning. Adds to `remarks`. */
export async function askJudges(
  guards: readonly Guard[],
  subject: { call: NonNullable<Question["call"]> } | { draft: string },
  judge: Judge | undefined,
  remarks: Remarks,
): Promise<Breach | undefined> {
  for (const { id: rule, judge: sentence = "", message = sentence, warnOnly } of guards) {
    const verdict = await judge?.({ ...subject, principles: [sentence], rule });
    if (!verdict) remarks.undecided.push({ rule, message: sentence });
    if (!verdict || verdict.acceptable) continue;
    const reason = verdict.error ? "The reviewer could not decide." : verdict.critique;
    const breach: Breach = { rule, message: [message, reason].filter(Boolean).join(" "), test: sentence };
    if (verdict.error) breach.error = verdict.error;
    if (!warnOnly) return breach;
    remarks.warnings.push(breach);
  }
  return undefined;
}
