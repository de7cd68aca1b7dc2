// What a replay finds, and the parts of a verdict that calls and answers have in common.
import type { Json } from "../../base/json.ts";
import type { Breach, LogEvent } from "../../log/events.ts";
import type { Verdict } from "../../rules/rulebook.ts";

export type Ruling = Partial<Breach> & {
  /**
   * Of a call, of a duty, of an answer, and of several. `unjudged` needs a verdict of the reviewer that is not stored,
   * and `none` says that there was no such duty or answer.
   */
  verdict:
    | ("allowed" | "held" | "denied" | "invalid")
    | ("owed" | "failed")
    | ("accepted" | "rejected")
    | ("warned" | "unjudged" | "none");
};

export type Subject =
  | { subject: "call"; call: string; tool: string; args: Json }
  | { subject: "duty"; tool?: string; args?: Json }
  | { subject: "answer"; text: string };

export type Change = Subject & { was: Ruling; now: Ruling };

/** Collects what the steps of a replay find. */
export class Findings {
  readonly changes: Change[] = [];
  /** The reviewer's stored verdicts that were taken as they stand. */
  reused = 0;
  /** Why the stored run can say no more. */
  stopped: string | undefined;
  /** Why the model's next reply would not have been the stored one. Duties and built answers can still be told. */
  parted: string | undefined;

  add(subject: Subject, was: Ruling, now: Ruling): void {
    this.changes.push({ ...subject, was, now });
  }

  stop(reason: string): void {
    this.stopped ??= reason;
  }

  /** Completes a verdict with the reviewer's stored word on each `judge` rule. `events` are the subject's own. */
  judge({ denial, warnings, judges }: Verdict, events: readonly LogEvent[]): Judged {
    const judged: Judged = { denial, warnings: [...warnings], unjudged: [] };
    for (const { rule, sentence, message = sentence, warnOnly } of judges) {
      const review = this.reuse(events, rule);
      if (!review) judged.unjudged.push({ rule, message: sentence });
      if (!review || review.acceptable) continue;
      const breach = { rule, message: review.critique ?? message, test: sentence };
      if (!warnOnly) return { ...judged, denial: breach };
      judged.warnings.push(breach);
    }
    return judged;
  }

  /** The reviewer's latest verdict under a rule or, without one, under the principles. */
  reuse(events: readonly LogEvent[], rule?: string): Extract<LogEvent, { type: "review" }> | undefined {
    const review = events.filter((event) => event.type === "review").findLast((e) => e.rule === rule && !e.breach);
    if (review) this.reused++;
    return review;
  }

  /** Notes what does not stop the subject: warnings that came or went, and what only the reviewer could say. */
  addRemarks(subject: Subject, plain: Ruling, { warnings, unjudged }: Judged, events: readonly LogEvent[]): void {
    const stored = events.flatMap((event) => (event.type === "warning" && event.breach ? [event.breach] : []));
    for (const breach of onlyIn(warnings, stored)) this.add(subject, plain, { verdict: "warned", ...breach });
    for (const breach of onlyIn(stored, warnings)) this.add(subject, { verdict: "warned", ...breach }, plain);
    for (const need of unjudged) this.add(subject, plain, { verdict: "unjudged", ...need });
  }
}

export type Judged = { denial?: Breach; warnings: Breach[]; unjudged: Partial<Breach>[] };

function onlyIn(breaches: readonly Breach[], others: readonly Breach[]): Breach[] {
  const byRule = new Map(breaches.map((breach) => [breach.rule, breach]));
  for (const { rule } of others) byRule.delete(rule);
  return [...byRule.values()];
}
