// The schemas of `GET /api/rules`.
import type { JsonObject } from "../../base/json.ts";
import type { RuleAction } from "../../log/hits.ts";
import type { Period } from "../../stores/store.ts";
import { about, custom, fields, type Infer, listOf, optional } from "./schema-builder.ts";
import { digits, integer, named, object, text, time, yes } from "./schema-parts.ts";

export const DEFAULT_RUNS = 200;
export const UNKNOWN_VERSION = "unknown";

const moment = digits(0, Number.MAX_SAFE_INTEGER);
export const period = {
  since: about("Only what rules did from this time on, in milliseconds since 1970.", moment),
  until: about("Only what rules did before this time.", moment),
};

/** The times in a query, which pass its check as text. */
export function periodOf({ since, until }: Period): Period {
  return { since: since && Number(since), until: until && Number(until) };
}

export const scanned = optional(
  about("Set if the store has no index, so that only this many of its latest runs were read.", integer),
);

export const rulesQuery = fields({
  runs: about("Without `since` or `until`: over this many of the latest runs.", digits(1, 1000, DEFAULT_RUNS)),
  ...period,
});

const counts = {
  denied: about(
    "Calls and answers turned down. For `confirm` and `approve`: those that a person denied, or let lapse.",
    integer,
  ),
  warned: about("Breaches that `mode: warn` let through.", integer),
  held: about("Calls held for confirmation or approval.", integer),
  owed: about("Calls that a duty owed, whether the runtime or the model made them.", integer),
};

const version = fields({
  version: about(`A hash of its text, or "${UNKNOWN_VERSION}" for logs that name none.`, text),
  written: optional(about("The rule as it was written.", object<JsonObject>())),
  let: optional(about("The names under `let` that it uses.", object<JsonObject>())),
  last: optional(about("When it last acted, in milliseconds since 1970.", time)),
  ...counts,
});

const amount = custom<number>({ type: "number" });
const limitUse = fields({
  text: about("The limit in words.", text),
  within: optional(about("Its window. Without one it is for ever.", text)),
  nearest: about(
    "The fullest counts, as they are now. A `max` that is an expression has its value at the latest call.",
    listOf(fields({ per: optional(text), used: amount, max: optional(amount) })),
  ),
  amongLatest: optional(about("Set if `nearest` was chosen from only this many of the latest calls.", integer)),
});

const detail = fields({
  id: text,
  subAgent: optional(about("The name of the sub-agent whose rule it is, or else the tools that lead to it.", text)),
  removed: optional(about("It has acted, and is no longer in the definition.", yes)),
  ...counts,
  versions: about("The present one first, unless it is removed. Then those that acted, latest first.", listOf(version)),
  limit: optional(limitUse),
});

export const ruleStats = named(
  "RuleStats",
  fields({
    runs: optional(about("Without `since` or `until`: how many runs were counted.", integer)),
    scanned,
    rules: about("The agent's own rules.", listOf(fields({ id: text, ...counts }))),
    details: about("The same by version, then sub-agents' rules, then those that were removed.", listOf(detail)),
  }),
);

export type Counts = Record<RuleAction, number>;
export type LimitUse = Infer<typeof limitUse>;
export type RuleDetail = Infer<typeof detail>;
