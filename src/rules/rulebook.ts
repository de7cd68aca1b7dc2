// An agent's compiled rules. Evaluating them is pure: it needs no model and no I/O.
import type { Json } from "../base/json.ts";
import type { History } from "../log/history.ts";
import type { Duty } from "./duties.ts";
import type { GuardReport } from "./guards.ts";

/** `value` is what the tool's schema made of the arguments, and `args` is its JSON form. */
export type PendingCall = { tool: string; args: Json; value?: unknown; position: number };

/** The answer that `outputFrom` gives, or why it gives none yet. */
export type BuiltAnswer = { value: Json } | { missing: string };

/** `now` is always in milliseconds since 1970. No method throws. */
export type Rulebook = {
  /** Reads only the calls before `call.position`. Those of them that are still pending count as unknown. */
  check(history: History, call: PendingCall, now: number): GuardReport;
  /** `answer` is the text, or the parsed value where the agent has an `output` schema. */
  checkAnswer(history: History, answer: Json, now: number): GuardReport;
  /** Absent without `outputFrom`. */
  output?(history: History, now: number): BuiltAnswer;
  /** The tools whose calls can change the verdict on a call of `tool`. */
  reads(tool: string): ReadonlySet<string> | "everything";
  readonly duties: readonly Duty[];
  readonly guardIds: readonly string[];
  /** Whether any guard is on `$answer`. */
  readonly guardsAnswers: boolean;
};
