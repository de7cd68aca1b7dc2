// What a replay finds.
import type { Json } from "../../base/json.ts";
import type { Policy } from "../../check/policy.ts";
import type { Ports, Remarks } from "../../check/ports.ts";
import { storedReader } from "../../check/stored-reads.ts";
import type { Breach, LogEvent } from "../../log/events.ts";
import type { Thread } from "../../log/thread.ts";

/** A verdict, as it was stored or as it is today. */
export type Ruling = Partial<Breach> & {
  /**
   * The four groups are for a call, a duty, an answer, and any of them. `unjudged` needs a verdict of the reviewer that
   * is not stored, and `undecided` a read or a count. `none` says that there was no such duty or answer.
   */
  verdict:
    | ("allowed" | "held" | "denied" | "invalid")
    | ("owed" | "failed")
    | ("accepted" | "rejected")
    | ("warned" | "unjudged" | "undecided" | "none");
};

export type Subject =
  | { subject: "call"; call: string; tool: string; args: Json }
  | { subject: "duty"; tool?: string; args?: Json }
  | { subject: "answer"; text: string };

export type Change = Subject & { was: Ruling; now: Ruling };

/** Collects what the steps of a replay find. */
export class Findings {
  readonly changes: Change[] = [];
  /** How many of the reviewer's stored verdicts were used. */
  reused = 0;
  /** Why the rest of the stored run cannot be replayed. */
  stopped: string | undefined;
  /** Why the model's next reply would not have been the stored one. Duties and built answers can still be replayed. */
  diverged: string | undefined;

  add(subject: Subject, was: Ruling, now: Ruling): void {
    this.changes.push({ ...subject, was, now });
  }

  stop(reason: string): void {
    this.stopped ??= reason;
  }

  /** The checker's ports: the logged clock, and the latest verdicts, reads and counts among the subject's own `events`. */
  ports(at: number, events: readonly LogEvent[]): Ports {
    const reviews = events.filter((event) => event.type === "review").filter(({ breach }) => !breach);
    return {
      now: () => at,
      read: storedReader(events),
      used: async ({ rule, per, windowMs }) =>
        events
          .filter((event) => event.type === "limit.checked")
          .findLast((count) => count.rule === rule && count.per === per && count.windowMs === windowMs)?.used,
      judge: async ({ rule }) => {
        const review = reviews.findLast((each) => each.rule === rule);
        if (review) this.reused++;
        return review;
      },
    };
  }

  /** Notes what does not stop the subject: warnings that came or went, and what the log cannot decide. */
  addRemarks(subject: Subject, plain: Ruling, { warnings, undecided }: Remarks, events: readonly LogEvent[]): void {
    const stored = events.flatMap((event) => (event.type === "warning" && event.breach ? [event.breach] : []));
    for (const breach of onlyIn(warnings, stored)) this.add(subject, plain, { verdict: "warned", ...breach });
    for (const breach of onlyIn(stored, warnings)) this.add(subject, { verdict: "warned", ...breach }, plain);
    for (const { lacks, ...need } of undecided) {
      this.add(subject, plain, { verdict: lacks === "judge" ? "unjudged" : "undecided", ...need });
    }
  }
}

function onlyIn(breaches: readonly Breach[], others: readonly Breach[]): Breach[] {
  const byRule = new Map(breaches.map((breach) => [breach.rule, breach]));
  for (const { rule } of others) byRule.delete(rule);
  return [...byRule.values()];
}

/** What the steps of one replay share. `maxCalls` is today's `limits.calls`, and `dutyPorts` has the duties' stored reads. */
export type ReplayState = { policy: Policy; maxCalls: number; thread: Thread; findings: Findings; dutyPorts: Ports };
