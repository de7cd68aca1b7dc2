// The parts of a verdict that calls and answers have in common.
import type { Breach } from "../log/events.ts";
import type { Review } from "../review/reviewer.ts";
import type { Verdict } from "../rules/rulebook.ts";
import type { Journal } from "./journal.ts";

type Log = Pick<Journal, "record">;

export function logWarnings(log: Log, breaches: readonly Breach[], call?: string): void {
  for (const breach of breaches) {
    const message = `The rule "${breach.rule}" is broken, and only warns: ${breach.message}`;
    log.record({ type: "warning", code: "rule_breached", message, breach, ...(call && { call }) });
  }
}

/** Asks the reviewer about each `judge` rule in turn, and gives the first breach that is more than a warning. */
export async function applyJudges(
  log: Log,
  judges: Verdict["judges"],
  review: (sentence: string) => Promise<Review>,
  call?: string,
): Promise<Breach | undefined> {
  for (const { rule, sentence, message, warnOnly } of judges) {
    const verdict = await review(sentence);
    log.record({ type: "review", ...verdict, rule, ...(call && { call }) });
    if (verdict.acceptable) continue;
    const reason = verdict.error ? "The reviewer could not decide." : verdict.critique;
    const breach: Breach = { rule, message: [message ?? sentence, reason].filter(Boolean).join(" "), test: sentence };
    if (verdict.error) breach.error = verdict.error;
    if (!warnOnly) return breach;
    logWarnings(log, [breach], call);
  }
  return undefined;
}
