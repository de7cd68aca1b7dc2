// The schemas of `GET /api/runs`.
import { RULE_ACTIONS } from "../../log/hits.ts";
import { period, scanned } from "./rule-schemas.ts";
import { about, fields, listOf, oneOf, optional } from "./schema-builder.ts";
import { digits, forOperators, integer, named, text } from "./schema-parts.ts";
import { status, summary } from "./schemas.ts";

export const DEFAULT_PAGE = 100;

const only = (description: string) => optional(about(`${description} (operators).`, text));
const onlyIf = (description: string) => optional(about(`${description} (operators).`, oneOf("true")));

/** These say more of what `rule` did, and mean nothing without it. */
export const ruleFilters = {
  action: optional(about("With `rule`: what it did.", oneOf(...RULE_ACTIONS))),
  subAgent: optional(about("With `rule`: whose it is, as `/api/rules` gives it. The agent's own by default.", text)),
  version: optional(about("With `rule`: one of the versions that `/api/rules` gives.", text)),
  ...period,
};

export const operatorFilters = {
  words: only("Words, or their starts, in the messages, the answer, the id, the thread or `user`"),
  rule: only("Only runs in which this rule acted, in a sub-agent's run too"),
  ...ruleFilters,
  tool: only("Only runs with a call of this tool"),
  error: only("Only runs that ended with this error code"),
  conversation: only("Only this conversation's runs"),
  user: only("Only the gateway's runs for this `user`"),
  flagged: onlyIf("Only runs with a denial or a warning"),
  waiting: onlyIf("Only runs with calls that wait for a person"),
  latest: onlyIf("Only the latest run of each conversation"),
  order: optional(about("`newest` first by default (operators).", oneOf("newest", "oldest"))),
  after: only("With `order=oldest`: the `next` of the page before"),
};

export const listQuery = fields({
  search: optional(
    about("Text in the id, the thread or the start of the input. `words` is faster, and reads more.", text),
  ),
  status: optional(about("Only runs in this state.", status)),
  thread: optional(about("Only this thread's runs.", text)),
  ...operatorFilters,
  limit: about("The most runs on a page.", digits(1, 1000, DEFAULT_PAGE)),
  before: optional(about("The `next` of the page before.", text)),
});

const step = about(
  "The first step that matched `rule` or `tool`. It may be in a sub-agent's run.",
  fields({ run: text, seq: integer }),
);
const title = only("With `latest`: the message that its conversation opened with, after any greeting");
const listed = named("RunSummary", fields({ ...summary, hit: optional(forOperators(step)), title }));
const next = optional(
  about("The next page's `before`, or its `after` with `order=oldest`. Absent on the last page.", text),
);
export const runList = named("RunList", fields({ runs: listOf(listed), next, scanned }));
