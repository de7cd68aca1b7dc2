// Who is nearest to the cap of a `limit` rule.
import { describeLimit } from "../../rules/limit.ts";
import { type LimitRule, latestEntries, usedBy } from "../../run/limit-counts.ts";
import type { LimitCounts } from "../../stores/store.ts";
import type { LimitUse } from "./rule-schemas.ts";

/** A rule may have a count for each of a million customers, so only those in its latest entries are compared. */
const MOST_ENTRIES = 300;
/** For all the limits of one request, which share it evenly. */
const ENTRIES_IN_ALL = 900;
const MOST_COUNTS = 5;

type Count = LimitUse["nearest"][number];

/** `limits` is how many the request reads. */
export async function useOf(counts: LimitCounts, limit: LimitRule, limits: number): Promise<LimitUse> {
  const most = Math.min(MOST_ENTRIES, Math.ceil(ENTRIES_IN_ALL / limits));
  // A rule with no `per` has one count, which any entry leads to.
  const latest = await latestEntries(counts, limit, limit.per.length > 0 ? most : 1);
  const candidates = latest
    .filter(({ per }) => per !== undefined || limit.per.length === 0)
    .map(({ per, entries }) => ({
      per,
      used: entries.reduce((sum, { amount }) => sum + amount, 0),
      max: limit.fixedMax ?? entries[0]?.max,
    }));
  const nearest: Count[] = [];
  for (const count of candidates.sort(byShare).slice(0, MOST_COUNTS)) {
    nearest.push({ ...count, used: (await usedBy(counts, limit, count.per)) ?? count.used });
  }
  const isCut = limit.per.length > 0 && latest.flatMap(({ entries }) => entries).length === most;
  return {
    text: describeLimit(limit),
    within: limit.within,
    nearest: nearest.sort(byShare),
    amongLatest: isCut ? most : undefined,
  };
}

/** The fullest first. */
function byShare(a: Count, b: Count): number {
  const share = ({ used, max }: Count): number => (max ? used / max : 0);
  return share(b) - share(a) || b.used - a.used;
}
