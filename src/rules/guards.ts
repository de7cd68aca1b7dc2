// Evaluates the guards on one call or answer.
import { messageOf } from "../base/errors.ts";
import { abbreviate } from "../base/text.ts";
import type { Breach, Reservation } from "../log/events.ts";
import type { Quorum } from "../log/result.ts";
import { type Advice, adviceOnError, adviceOnFailure } from "./advice.ts";
import type { GUARD_KINDS } from "./definition.ts";
import type { Uses } from "./expressions.ts";
import { Facts, Suspended, Undecided } from "./facts.ts";
import { Frame, type Moment, type Program, type Setting } from "./frame.ts";
import { describeLimit, hasRoom, type Limit, reservationFor } from "./limit.ts";
import type { Template } from "./template.ts";
import { expect } from "./values.ts";

export const ANSWER = "$answer";
export const EVERY_TOOL = "*";

/** `text` is the expression, and is absent for a function. */
export type Condition = { run: Program; text?: string };

export type Guard = Uses & {
  id: string;
  kind: (typeof GUARD_KINDS)[number];
  on: readonly string[];
  setting: Setting;
  when?: Condition;
  require?: Condition;
  limit?: Limit;
  judge?: string;
  confirm?: Template;
  /** For an `approve` that asks for a role or a count. */
  quorum?: Quorum;
  expiresMs?: number;
  message?: Template;
  warnOnly: boolean;
};

export function holds({ run }: Condition, frame: Frame): boolean {
  return expect("boolean", run(frame), "A condition");
}

/** A guard that needs a judge or a person, with its texts filled in. */
export type Referral = Pick<Guard, "id" | "kind" | "judge" | "quorum" | "expiresMs" | "warnOnly"> & {
  message?: string;
  question?: string;
};

/** A guard that was evaluated. `applies` is false if its `when` was, and `frame` has the values that it read. */
export type Examined = { guard: Guard; applies: boolean; frame: Frame } & Pick<Finding, "breach" | "referral">;

/** What the expressions say. `check/` goes on to ask the judges, and makes a verdict of it. */
export type GuardReport = {
  /** The first guard that failed. */
  denial?: Breach;
  /** Guards with `mode: warn` that failed. */
  warnings: Breach[];
  /** Guards that need a fact that cannot be had. */
  undecided: { rule: string; message: string; lacks: "fact" }[];
  /** What the call would add to its limits. */
  reservations: Reservation[];
  /** After a denial only approvals are listed, for a call that is checked ahead of its turn. */
  referrals: Referral[];
  examined: Examined[];
};

type GuardMoment = Moment & { facts: Facts };

type Finding = { breach?: Breach; undecided?: string; reservation?: Reservation; referral?: Referral };

const UNCHECKED = { text: "A value that it needs, in the arguments or from the caller, is missing or unusable." };
const PASSES: Finding = {};
const DOES_NOT_APPLY: Finding = {};
const WOULD_ASK = {
  confirm: "This call would need the user's confirmation.",
  approve: "This call would need a person's approval.",
};

/** `guards` are in the order that a call meets them. The report means nothing if `moment.facts` is left with a need. */
export function evaluateGuards(guards: readonly Guard[], moment: GuardMoment): GuardReport {
  const report: GuardReport = { warnings: [], undecided: [], reservations: [], referrals: [], examined: [] };
  for (const guard of guards) {
    const { id: rule, kind, warnOnly } = guard;
    const isDenied = report.denial !== undefined;
    if (isDenied && kind !== "approve" && !(kind === "require" && warnOnly)) continue;
    // Nothing more is fetched for a call that will not run.
    const own = isDenied ? { ...moment, facts: new Facts(moment.facts) } : moment;
    const frame = new Frame(own, guard.setting);
    const found = examine(guard, own, frame);
    if (moment.facts.need) break;
    const { breach, undecided, reservation, referral } = found;
    report.examined.push({ guard, applies: found !== DOES_NOT_APPLY, frame, breach, referral });
    if (breach && warnOnly) report.warnings.push(breach);
    else report.denial ??= breach;
    if (undecided !== undefined && !isDenied) report.undecided.push({ rule, message: undecided, lacks: "fact" });
    if (reservation) report.reservations.push(warnOnly ? { ...reservation, max: undefined } : reservation);
    if (referral && warnOnly && (kind === "confirm" || kind === "approve")) {
      report.warnings.push({ rule, message: referral.message ?? WOULD_ASK[kind] });
    } else if (referral) report.referrals.push(referral);
  }
  if (report.denial) report.referrals = report.referrals.filter(({ kind }) => kind === "approve");
  return report;
}

function examine(guard: Guard, moment: GuardMoment, frame: Frame): Finding {
  const { id, kind, when, require, limit, judge, confirm, quorum, expiresMs, warnOnly } = guard;
  let test = when?.text;
  try {
    if (when && !holds(when, frame)) return DOES_NOT_APPLY;
    test = limit ? describeLimit(limit) : confirm ? "the question to confirm" : require?.text;
    if (require) {
      if (holds(require, frame)) return PASSES;
      const advice = adviceOnFailure(frame, (other) => (when && !holds(when, other)) || holds(require, other));
      return { breach: breachOf(guard, test, frame, advice) };
    }
    if (limit) {
      const reservation = reservationFor(limit, frame);
      const used = frame.note("already used", moment.facts.used(reservation)) as number;
      return { reservation, breach: hasRoom(used, reservation) ? undefined : breachOf(guard, test, frame) };
    }
    const [question, message] = [confirm?.render(frame), guard.message?.render(new Frame(moment, guard.setting))];
    return { referral: { id, kind, judge, quorum, expiresMs, warnOnly, question, message } };
  } catch (error) {
    if (error instanceof Suspended || error instanceof Undecided) return { undecided: error.message };
    const advice = adviceOnError(error, frame);
    // The message of a limit or a confirmation says that it was reached or declined, which is not what happened.
    const unchecked = { ...guard, limit: undefined, message: undefined };
    const breach =
      limit || confirm ? breachOf(unchecked, test, frame, advice ?? UNCHECKED) : breachOf(guard, test, frame, advice);
    return { breach: { ...breach, error: abbreviate(messageOf(error), 500) } };
  }
}

function breachOf(guard: Guard, test: string | undefined, frame: Frame, advice?: Advice): Breach {
  const inMessage = new Frame(frame.moment, guard.setting);
  const stated = guard.message?.render(inMessage) || defaultMessage(guard);
  const message = advice ? `${stated.trimEnd()} ${advice.text}` : stated;
  const exposed = [...new Set(inMessage.toolsRead.flatMap(({ labels }) => labels))];
  return {
    rule: guard.id,
    message,
    test: test ?? "(a function)",
    saw: frame.saw(),
    ...(exposed.length > 0 && { exposed }),
    ...(advice?.lookup && { lookup: advice.lookup }),
  };
}

/** It gives no count, since other conversations' calls are not this one's business. */
export function defaultMessage({ id, require, limit }: Guard): string {
  if (!limit) return `The rule "${id}" ${require?.text ? `requires: ${require.text}` : "does not allow this"}.`;
  const { fixedMax, within } = limit;
  const size = fixedMax === undefined ? "" : ` (at most ${fixedMax}${within ? ` in ${within}` : ""})`;
  return `This call would go over the limit "${id}"${size}.`;
}
