// The schemas of `GET /api/runs`.
import { about, fields, listOf, optional } from "./schema-builder.ts";
import { digits, named, text } from "./schema-parts.ts";
import { status, summary } from "./schemas.ts";

export const DEFAULT_PAGE = 100;

export const listQuery = fields({
  search: optional(about("Text in the id, the thread or the start of the input.", text)),
  status: optional(about("Only runs in this state.", status)),
  thread: optional(about("Only this thread's runs.", text)),
  limit: about("The most runs on a page.", digits(1, 1000, DEFAULT_PAGE)),
  before: optional(about("The `next` of the page before.", text)),
});

const next = optional(about("The next page's `before`.", text));
export const runList = named("RunList", fields({ runs: listOf(named("RunSummary", fields(summary))), next }));
