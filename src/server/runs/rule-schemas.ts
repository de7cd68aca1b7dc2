// The schemas of `GET /api/rules`.
import type { Period } from "../../stores/store.ts";
import { about, fields, listOf } from "./schema-builder.ts";
import { digits, integer, named, text } from "./schema-parts.ts";

export const DEFAULT_RUNS = 200;

const moment = digits(0, Number.MAX_SAFE_INTEGER);
export const period = {
  since: about("Only what rules did from this time on, in milliseconds since 1970.", moment),
  until: about("Only what rules did before this time.", moment),
};

/** The times in a query, which pass its check as text. */
export function periodOf({ since, until }: Period): Period {
  return { since: since && Number(since), until: until && Number(until) };
}

export const rulesQuery = fields({ runs: about("Over this many of the latest runs.", digits(1, 1000, DEFAULT_RUNS)) });

const ruleCount = fields({
  id: text,
  denied: about(
    "Calls and answers turned down. For `confirm` and `approve`: those that a person denied, or let lapse.",
    integer,
  ),
  warned: about("Breaches that `mode: warn` let through.", integer),
  held: about("Calls held for confirmation or approval.", integer),
  owed: about("Calls that the runtime made for a duty, or told the model to make.", integer),
});

export const ruleStats = named("RuleStats", fields({ runs: integer, rules: listOf(ruleCount) }));
