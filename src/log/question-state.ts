// What an operator is told of a question before and after deciding it.
import type { JsonSchema } from "../base/json.ts";
import type { QuestionOutcome } from "./question-outcome.ts";
import type { Pending } from "./result.ts";
import type { Question } from "./steps.ts";

/** Why a call cannot run here. Another agent's takes no decision at all, and one whose tool has changed can be closed. */
export type Obstacle = { code: "wrong_agent" | "definition_changed"; message: string };

/** Decisions that are kept for the run count, and `pending` follows the rules in force. */
export type QuestionState = Pick<Question, "isOpen" | "decision"> & {
  pending: Pending;
  /** Once it has closed, unless the call was a sub-agent's and the store no longer has that run. */
  outcome?: QuestionOutcome;
  obstacle?: Obstacle;
  /** For an unknown outcome: the schema that the tool's result must fit. */
  output?: JsonSchema;
};

/** The checker's verdict on an edited call, as things stand. The call is checked again just before it runs. */
export type EditVerdict = {
  outcome: "allowed" | "held" | "denied" | "invalid";
  /** Why it is denied or invalid, or what the rules that hold it say. */
  message?: string;
  /** The rule that denies it, or those that would still hold it. */
  rules?: string[];
  /** For a denial: an earlier call that the rules read has yet to end, and may change it. */
  mayChange?: true;
  /** The messages of the broken rules that only warn. */
  warnings?: string[];
  /** The rules that are left until the call's turn: a `judge`, or one whose read must follow an earlier effect. */
  unchecked?: string[];
} & Partial<Pick<Pending, "kind" | "needs" | "question">>;
