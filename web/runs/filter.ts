// The list's filter, which is kept in the address.
import { href, type Query, route } from "../route.ts";

/** These say more of what `rule` did, and go when it does. */
const OF_RULE = ["action", "subAgent", "version", "since", "until"];
const FILTERS = ["search", "status", "thread", "conversation", "rule", ...OF_RULE, "tool", "error", "user", "flagged"];

export const NO_RULE: Query = Object.fromEntries(["rule", ...OF_RULE].map((name) => [name, undefined]));

/** The filter and the page, without what else an address has. */
export function filterIn(query: Query): Query {
  return Object.fromEntries([...FILTERS, "before"].flatMap((name) => (query[name] ? [[name, query[name]]] : [])));
}

/** A link to a run, or to one of its steps. From the list of runs it keeps the filter. */
export function runHref(run: string, step?: number): string {
  const { page, query } = route.value;
  return href("runs", { ...(page === "runs" && filterIn(query)), run, step: step?.toString() });
}
