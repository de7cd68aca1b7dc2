// What one visit to the inbox has on its page. Back returns to the same visit, and a link to the inbox begins another.
import { useLayoutEffect, useState } from "preact/hooks";
import type { RunList } from "../../src/server/api.ts";
import type { Query } from "../route.ts";

export const PAGE = 20;

export type Visit = {
  /** How many of the oldest waiting runs it shows. */
  size: number;
  /** Those runs, as they were last listed. */
  list?: RunList;
  /** The runs that have cards on the page, in order. One keeps its place when it stops waiting. */
  runs: string[];
  /** The runs that have made room for others, the latest first. */
  finished: string[];
  /** The questions that it has shown open, each as its run's id and its own. */
  seen: Set<string>;
  /** The card that is being read, and how far it is from the top of the window. */
  place?: { id: string; top: number };
  /** The call whose card a link has led to. Back does not go there again. */
  followed?: string;
};

const visits = new Map<string, Visit>();

export function useVisit(query: Query): Visit {
  const [key] = useState<string>(() => history.state?.visit ?? `${performance.timeOrigin} ${visits.size}`);
  const visit = visits.get(key) ?? { size: PAGE, runs: [], finished: [], seen: new Set() };
  visits.set(key, visit);
  useLayoutEffect(() => history.replaceState({ visit: key }, ""), [query]);
  return visit;
}
