// Reads how much of each limit is used, for `bylaw limits` and the inspector.
import { groupBy } from "../base/group.ts";
import type { Limit } from "../rules/limit.ts";
import type { LimitCounts, LimitEntry } from "../stores/store.ts";

export type LimitRule = Limit & { rule: string };

/** The entries of one count, newest first. `per` is absent if the rule has none, or the entries' threads are gone. */
export type CountEntries = { per?: string; entries: LimitEntry[] };

/** The latest `most` entries of a rule, or of its count for `per`, by count. */
export async function latestEntries(
  counts: LimitCounts,
  { agent, rule, windowMs }: LimitRule,
  most: number,
  per?: string,
): Promise<CountEntries[]> {
  const latest = await counts.entries({ agent, rule, windowMs, per }, most);
  return [...groupBy(latest, (entry) => entry.per)].map(([per, entries]) => ({ per, entries }));
}

/** All that a count has used. Gives nothing for entries whose threads are gone, since nothing says which counts they are in. */
export async function usedBy(counts: LimitCounts, limit: LimitRule, per?: string): Promise<number | undefined> {
  const { agent, rule, windowMs } = limit;
  return per !== undefined || limit.per.length === 0 ? counts.used({ agent, rule, windowMs, per }) : undefined;
}
