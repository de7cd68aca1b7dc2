// The steps that a timeline is made of.
import type { Json } from "../base/json.ts";
import type { Breach, ErrorKind, LogEvent } from "./events.ts";
import type { Decision, Pending, Usage } from "./result.ts";

export type Logged<Type extends LogEvent["type"]> = Extract<LogEvent, { type: Type }>;

/** In milliseconds since the run started, leaving out pauses. It has no `end` while the step goes on. */
export type Interval = { start: number; end?: number };

/** One request for a person's decision. A call that pauses again asks a new question, with a new `id`. */
export type Question = {
  id: string;
  pending: Pending;
  /** `pending` as it stood last, if it takes several people. Then `decision` is the one that ended the wait. */
  latest?: Pending;
  isOpen: boolean;
  decision?: Decision;
};

/** `seq` and `at` are those of the step's first event. */
type StepBase = { seq: number; at: number; time: Interval; usage?: Usage };

export type CallStep = StepBase & {
  kind: "call";
  id: string;
  tool: string;
  /** As proposed, until an approver edits them or the call starts. */
  args: Json;
  /**
   * - `interrupted`: it was running when the process stopped.
   * - `dropped`: the reply that proposed it was discarded.
   * - `handedOver`: a client of the gateway runs it, so its result is not in this log.
   */
  state: "proposed" | "running" | "paused" | "ended" | "interrupted" | "dropped" | "handedOver";
  /** Absent if the timeline began later, at a resume. */
  proposal?: Logged<"call.proposed">;
  /** The latest of each. A call can be retried, and can end again when a person gives its result. */
  started?: Logged<"call.started">;
  ended?: Logged<"call.ended">;
  /** For a call that was handed over: how its client says that it ended. */
  reported?: Logged<"call.ended">;
  progress?: Json;
  /** Its own, and those of its sub-agent. */
  questions: Question[];
  /** The latest look at each of its limits. */
  limits: Logged<"limit.checked">[];
  /** The rule that denied it. If an approval was refused or lapsed, every rule that held it. */
  deniedBy: string[];
  /** The duties that it was made for, by the runtime or the model. */
  owedUnder: string[];
  /** It was started again after a crash. The try that was cut off is an earlier step. */
  isRepeat?: true;
  /** Every stored event that names it or a call of its sub-agent, from which its evidence is read. */
  events: LogEvent[];
};

export type DraftStep = StepBase & {
  kind: "draft";
  number: number;
  text: string;
  reviews: Logged<"review">[];
  /** Absent while it is being checked, or if the run ended with no verdict on it. */
  verdict?: "accepted" | "rejected";
  /** What the model was told about it, and what the model wrote next. */
  feedback?: string;
  next?: string;
};

export type Step =
  | CallStep
  | DraftStep
  | (StepBase & { kind: "model"; reply: Logged<"model.replied"> })
  | (StepBase & { kind: "judge"; review: Logged<"review"> })
  /** A call that `fresh()` made for a rule. */
  | (StepBase & { kind: "read"; read: Logged<"fact.read"> })
  /** What the user wrote in place of confirming. */
  | (StepBase & { kind: "user"; reply: Logged<"user.replied"> })
  /** The time before a resume: a pause, or else an interruption. */
  | (StepBase & { kind: "wait"; ms: number; isPause: boolean })
  | (StepBase & { kind: "notice"; event: Logged<"reply.dropped" | "note" | "warning" | "history.compacted"> });

/** Every rule that holds a call. Older logs name only one. */
export function rulesOf({ rule, rules }: Pending): string[] {
  return rules ?? (rule === undefined ? [] : [rule]);
}

/** The rules that hold a paused call itself. Its sub-agent's calls are held in that agent's own run. */
export function holdersOf({ call, pending }: Logged<"call.paused">): string[] {
  return pending.filter((each) => each.call === call).flatMap(rulesOf);
}

/** What is logged when a person denies a call that these rules held, or lets it lapse. */
export function breachOfHolders(rules: readonly string[], message: string): Breach {
  return { rule: rules[0] ?? "", ...(rules.length > 1 && { rules }), message };
}

/** Such as "450 of 500 used for ada, and this call adds 80". */
export function describeUse({ used, max, per, amount }: Logged<"limit.checked">): string {
  return `${used}${max === undefined ? "" : ` of ${max}`} used${per === undefined ? "" : ` for ${per}`}, and this call adds ${amount}`;
}

/** For the errors after which nobody may assume that nothing happened. */
export const EFFECT_WARNINGS: Partial<Record<ErrorKind, string>> = {
  unusable_result: "The effect did happen, but its result could not be used.",
  partial: "The effect may have happened in part.",
};
