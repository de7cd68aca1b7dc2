// The schemas of `GET /api/rules`.
import { about, fields, listOf } from "./schema-builder.ts";
import { digits, integer, named, text } from "./schema-parts.ts";

export const DEFAULT_RUNS = 200;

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
