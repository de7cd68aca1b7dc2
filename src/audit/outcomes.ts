// What each rule made of one call or answer, read from the checker's verdict.
import { equal, type Json } from "../base/json.ts";
import { type Duties, describeUnmet } from "../check/duties.ts";
import type { Remarks } from "../check/ports.ts";
import type { Breach } from "../log/events.ts";
import type { Quorum } from "../log/result.ts";
import { describeNeed } from "../log/signatures.ts";
import type { Thread } from "../log/thread.ts";
import type { Guard } from "../rules/guards.ts";

/**
 * - `skipped`: its `when` was false.
 * - `unreached`: another rule had denied already.
 * - `undecided`: it needs a result of `fresh()` that the log lacks.
 * - `unjudged`: it needs the reviewer, who was not asked.
 */
export type Status = "skipped" | "unreached" | "passed" | "held" | "warned" | "denied" | "undecided" | "unjudged";

export type Outcome = Partial<Breach> & {
  rule: string;
  status: Status;
  /** For an unmet duty: the tool, and the position of the call that triggered the duty. */
  owed?: { call: number | null; tool: string };
  /** For an approval: who must give it. */
  quorum?: Quorum;
  /** For a rule that is undecided or unjudged: whether it could at most warn. */
  warnOnly?: boolean;
};

/** One call or answer, and the outcome of every rule on it. */
export type Check = {
  /** The call's position in its conversation, from 0. Null for an answer, whose `tool` is `$answer`. */
  call: number | null;
  tool: string;
  /** The call's arguments, or the answer's text. */
  content: Json;
  /** Set if it reached no guard. */
  invalid?: { cause: "unknown_tool" | "schema"; message: string };
  outcomes: Outcome[];
};

/** A breach. For an unmet duty, `call` is the trigger and `tool` is the one owed. */
export type Finding = Breach & Pick<Check, "call" | "tool">;

export function findingsIn({ call, tool, outcomes }: Check): Finding[] {
  const breaches = outcomes.filter(({ status }) => status === "denied" || status === "warned");
  return breaches.map(({ status: _status, owed, message = "", ...breach }) => {
    return { call, tool, ...owed, message, ...breach };
  });
}

const LACKING = { judge: "unjudged", fact: "undecided" } as const;

/** `guards` are all those on the call or answer, in the order that it meets them. */
export function guardOutcomes(guards: readonly Guard[], verdict: Remarks & { breach?: Breach }): Outcome[] {
  const { examined, warnings, undecided, breach } = verdict;
  const denier = guards.findIndex(({ id }) => id === breach?.rule);
  const outcomes = guards.map((guard, i): Outcome => {
    const { id: rule, warnOnly } = guard;
    const warning = warnings.find((each) => each.rule === rule);
    const open = undecided.find((each) => each.rule === rule);
    const applies = examined.find((each) => each.guard === guard)?.applies;
    if (breach && i === denier) return { status: "denied", ...breach };
    if (warning) return { status: "warned", ...warning };
    if (open) return { rule, status: LACKING[open.lacks], message: open.message, warnOnly };
    if (applies === false) return { rule, status: "skipped" };
    if (!applies || (breach && i > denier)) return { rule, status: "unreached" };
    if (guard.kind === "confirm") return { rule, status: "held", message: "It needs the user's confirmation." };
    if (guard.kind !== "approve") return { rule, status: "passed" };
    const { quorum = { count: 1 } } = guard;
    return { rule, status: "held", message: `It needs the approval of ${describeNeed(quorum)}.`, quorum };
  });
  // The denial comes after the warnings, as in a run.
  return outcomes.sort((a, b) => Number(a.status === "denied") - Number(b.status === "denied"));
}

/** At an answer: an outcome for each call that is still owed, and for each trigger whose calls were all made. */
export function dutyOutcomes({ owed, undecided, unlogged }: Duties, thread: Thread): Outcome[] {
  const isOwed = (tool: string, args: Json): boolean =>
    owed.some((each) => each.tool === tool && equal(each.args, args));
  const met = unlogged().filter(({ tool, calls }) => calls.length > 0 && !calls.some((args) => isOwed(tool, args)));
  return [
    ...met.map(({ rule }): Outcome => ({ rule, status: "passed" })),
    ...undecided.map((open): Outcome => ({ status: "undecided", ...open })),
    ...owed.map((each): Outcome => {
      const { rule, tool, trigger, error } = each;
      const call = trigger === undefined ? null : thread.call(trigger).position;
      return { rule, status: "denied", message: describeUnmet(each), error, owed: { call, tool } };
    }),
  ];
}
