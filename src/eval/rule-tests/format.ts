// A rule test, as it is written in a file.
import type { Json, JsonObject } from "../../base/json.ts";
import { parsePeriod } from "../../base/period.ts";
import { parseTimestamp } from "../../rules/cel/time.ts";

/** `ownWords` is the part that `said` reads. A message with `sameRun` starts no run, like a reply to a confirmation. */
export type UserStep = { user: string; ownWords?: string; sameRun?: boolean; at?: string };
export type AssistantStep = { assistant: string; at?: string };

/** What came of a call that has neither a result nor an error. Only a `denied` one never started. */
export const OUTCOMES = ["denied", "pending", "unknown", "unusable"] as const;

export type CallStep = {
  tool: string;
  args?: JsonObject;
  result?: Json;
  error?: string;
  outcome?: (typeof OUTCOMES)[number];
  /** The tools and tags whose output came with this call's, as from a sub-agent. */
  exposed?: string[];
  /** The agent does not have the tool, and its name is not a slip. */
  undeclared?: boolean;
  at?: string;
};

export type Step = UserStep | AssistantStep | CallStep;

export type TestedCall = Pick<CallStep, "tool" | "undeclared"> & {
  /** Text is read as a model's is, so it may be broken JSON. */
  args?: JsonObject | string;
  by?: "model" | "runtime";
  /** The agent does not have the tool, but a gateway's client has brought it. */
  fromClient?: boolean;
};

/** With no `args`, it answers every read of the tool. */
export type FreshRead = Pick<CallStep, "tool" | "args" | "result" | "error">;

/** One rule must be among those that gave the verdict. A list must have them all. */
export type Rules = string | string[];

export type Outcome = "allowed" | "denied" | "held" | "invalid";

export type Expectation = "allowed" | "invalid" | { denied?: Rules; held?: Rules; warned?: Rules; message?: string };

export type RuleTest = {
  name: string;
  now?: string;
  context?: Json;
  given?: Step[];
  /** The other calls of the reply that holds `call`. Rules can read only the names of the later ones. */
  reply?: { before?: CallStep[]; after?: string[] };
  fresh?: FreshRead[];
  /** By rule: how much of its limit is used, in place of what the given calls add up to. */
  used?: Record<string, number>;
  /** By rule: what the reviewer says. */
  judge?: Record<string, "accept" | "reject">;
  call?: TestedCall;
  answer?: Json;
  expect: Expectation;
};

/** `rules` are those that deny or hold. */
export function expectationOf(
  outcome: Outcome,
  rules: readonly string[],
  warnings: readonly string[] = [],
): Expectation {
  const short = (ids: readonly string[]): Rules => (new Set(ids).size === 1 ? (ids[0] as string) : [...new Set(ids)]);
  const warned = warnings.length > 0 ? { warned: short(warnings) } : undefined;
  return outcome === "denied" || outcome === "held" ? { [outcome]: short(rules), ...warned } : (warned ?? outcome);
}

/** Reads a timestamp, or an age such as "10m ago". Throws if it is neither. */
export function timeOf(text: string | undefined, now: number): number {
  if (text === undefined) return now;
  const age = ageOf(text);
  return age === undefined ? parseTimestamp(text.trim()).getTime() : now - age;
}

export function ageOf(text: string): number | undefined {
  return parsePeriod(/^(.+) ago$/.exec(text.trim())?.[1] ?? "");
}
