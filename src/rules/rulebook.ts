// What the loop, the gateway and the audit ask of rules. Every answer is pure: it needs no model and no I/O.
import type { Json, JsonObject } from "../base/json.ts";
import type { Breach } from "../log/events.ts";
import type { History } from "../log/history.ts";

/** `now` is always in milliseconds since 1970. No method throws. */
export type Rulebook = {
  /** Reads only the calls before `call.position`. Those of them that are still pending count as unknown. */
  check(history: History, call: { tool: string; args: Json; position: number }, now: number): Verdict;
  /** `answer` is the text, or the parsed value where the agent has an `output` schema. */
  checkAnswer(history: History, answer: Json, now: number): Verdict;
  /** The calls that the latest run still owes, in the order that they fell due. */
  owed(history: History, now: number): Owed[];
  /** The answer that `outputFrom` gives, once all its fields resolve; else why not. Absent without `outputFrom`. */
  output?(history: History, now: number): { value: JsonObject } | { missing: string };
  /** The tools whose calls can change the verdict on a call of `tool`. */
  reads(tool: string): ReadonlySet<string> | "everything";
  /** Whether any guard is on `$answer`. */
  readonly guardsAnswers: boolean;
};

/** A call may run when it has no denial, every judge accepts it, and a person gives any approval. */
export type Verdict = {
  /** The first guard that failed. */
  denial?: Breach;
  /** Guards with `mode: warn` that failed. */
  warnings: Breach[];
  /** The `judge` rules that apply. None after a denial. */
  judges: { rule: string; sentence: string; message?: string; warnOnly: boolean }[];
  /**
   * The first `approve` rule that applies, with the shortest expiry of all that do. It is given beside a denial
   * too, for a call that is looked at before its turn.
   */
  approval?: { rule: string; message?: string; expiresMs?: number };
};

export type Owed = {
  rule: string;
  tool: string;
  /** The arguments that the duty fixes. */
  args: JsonObject;
  /** Whether the duty has `args` or `with`, and they give every required argument: the runtime can call. */
  complete: boolean;
  /** The id of the call that triggered the duty. */
  trigger?: string;
  message?: string;
  /** The duty's own expressions failed, so it can never be settled. */
  error?: string;
};
