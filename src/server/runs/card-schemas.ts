// The schemas of `GET /api/cards` and `GET /api/runs/{id}/evidence`.
import type { Json } from "../../base/json.ts";
import type { Turn } from "../../log/conversation.ts";
import type { Reservation, Warning } from "../../log/events.ts";
import type { CallEvidence } from "../../log/evidence.ts";
import type { QuestionState } from "../../log/question-state.ts";
import type { RuleEvidence } from "../../log/readings.ts";
import type { Question } from "../../log/steps.ts";
import type { RunSummary } from "../../log/summary.ts";
import type { WrittenRule } from "../../rules/written-rules.ts";
import { about, fields, listOf } from "./schema-builder.ts";
import { named, object, text } from "./schema-parts.ts";

/** `message` is the rule's own, with its values filled in. A `judge` rule's `critique` is the reviewer's. */
export type RuleReport = RuleEvidence & { written: WrittenRule; message?: string; error?: string; critique?: string };

/** A result that the rules read, cut short: an earlier call's or, if it `isFresh`, that of a call of `fresh()`. */
export type Fact = { tool: string; args: Json; result?: Json; error?: string; at?: number; isFresh?: true };

/** What other calls had `used` at the check and, for a call that waits, what they have used `now`. */
export type LimitUse = Omit<Reservation, "agent"> & { description?: string; used: number; now?: number };

export type CallGrounds = {
  verdict: CallEvidence["verdict"];
  /** The version of the rules, and when they were checked. */
  policy: string | null;
  checkedAt: number | null;
  /** False if the log does not say what the rules saw: it is from an earlier release, or the call is an allowed read. */
  hasReadings: boolean;
  early?: true;
  held: RuleReport[];
  warned: RuleReport[];
  passed: RuleReport[];
  skipped: RuleReport[];
  /** What the runtime adds to the rules' messages. In an older log, those messages too. */
  note?: string;
  /** About the call, and those of a sub-agent's run that mean that a rule may not be holding. */
  warnings: Warning[];
  facts: Fact[];
  limits: LimitUse[];
  /** The duty for which the runtime made the call. */
  duty?: string;
  subAgent?: { run: string; name?: string };
};

export type RunCards = {
  run: RunSummary;
  /** Every question that the run has asked. */
  questions: Question[];
  /** How the latest of them stand, by their ids. */
  states: Record<string, QuestionState>;
  /** For each open question, by its id. A sub-agent's call has none once that run has been erased. */
  grounds: Record<string, CallGrounds>;
  /** The latest turns, without the calls that wait. */
  turns: Turn[];
  hasEarlierTurns: boolean;
  /** The start of the user's message that led to the run's calls. */
  request?: string;
  context?: Json;
  /** Those that mean that a rule may not be holding. */
  warnings: Warning[];
};

/** A run that is in none of the lists is not in the store. */
export type CardList = { cards: RunCards[]; unread: string[]; failed: string[] };

export const MOST_CARDS = 10;

export const cardsQuery = fields({ runs: about(`The ids of up to ${MOST_CARDS} runs, with commas between.`, text) });

export const cardList = named(
  "CardList",
  fields({
    cards: about(
      "For each run that is in the store: its `questions` and their `states`, the `grounds` of the open ones, and its latest `turns`.",
      listOf(object()),
    ),
    unread: about("The runs to ask for again, since the others were long.", listOf(text)),
    failed: about("The runs that could not be read. The server reports why.", listOf(text)),
  }),
);

export const evidenceQuery = fields({ call: about("The call's id, such as `call_2` or `call_1/call_2`.", text) });

export const callGrounds = named(
  "CallGrounds",
  about(
    "The rules that `held`, `warned`, `passed` and were `skipped`, the `facts` that they read, and `limits`.",
    object(),
  ),
);
