// The route is in the URL's fragment, so the server has only one page to serve.
import { Cell } from "./cell.ts";

export type Query = Readonly<Record<string, string | undefined>>;

/** `#/page?query`. */
export type Route = { page: string; query: Query };

export const route = new Cell(current());
addEventListener("popstate", () => route.set(current()));
// A link to where the page already is must bring its step back into view, and Firefox sends no `popstate` for one.
addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a")?.href === location.href) route.set(current());
});

function current(): Route {
  const [, page, query] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { page: page || "runs", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** `path` with those parameters that have a value. */
export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export function href(page: "runs" | "conversations" | "inbox" | "rules" | "chat", query?: Query): string {
  return withQuery(`#/${page}`, query);
}

/** Goes to `target`, without adding to the browser's history. */
export function replaceRoute(target: string): void {
  history.replaceState(null, "", target);
  route.set(current());
}

/** The agent is in the page's own query, as in `/?agent=billing#/inbox`, so that every link within the page keeps it. */
export function chosenAgent(): string | undefined {
  return new URLSearchParams(location.search).get("agent") || undefined;
}

/** The address of an agent's page. Following it loads the inspector afresh, so nothing of another agent's stays. */
export function agentHref(agent: string | undefined, fragment: string): string {
  return withQuery(location.pathname, { agent }) + fragment;
}
