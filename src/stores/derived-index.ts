// An index that costs a writer nothing, because each answer is worked out from summaries and events when it is asked for.
import { groupBy } from "../base/group.ts";
import type { LogEvent } from "../log/events.ts";
import { type Hit, hitsIn } from "../log/hits.ts";
import { awaitedIn, conversationOf, type RunSummary } from "../log/summary.ts";
import { copySummary, DEFAULT_LIMIT, hasFields, hasText } from "./common.ts";
import type { FoundRun, HitCount, HitFilter, Period, RunFilter, RunIndex } from "./store.ts";
import { hasTerms, termsOf, wordsAfter } from "./words.ts";

/** What the index needs of a run's events. */
export type Digest = { hits: Hit[]; words: string[] };

export type RunSource = Pick<RunIndex, "read" | "revision"> & {
  /** The runs to look among, newest first. It may give more than the filter asks for. */
  runs(filter: RunFilter): Promise<RunSummary[]>;
  /** By run id. */
  digests(runs: readonly RunSummary[]): Promise<Map<string, Digest>>;
};

export function digestOf(events: readonly LogEvent[]): Digest {
  return { hits: hitsIn(events), words: wordsAfter([], events) };
}

export function derivedIndex(source: RunSource): RunIndex {
  return {
    read: (run) => source.read(run),
    revision: () => source.revision(),
    find: (filter) => find(source, filter),
    async countHits({ agent, rule: only, fromRun, ...period }) {
      const runs = await source.runs({});
      const last = runs.findIndex((run) => run.id === fromRun);
      const own = (last < 0 ? runs : runs.slice(0, last + 1)).filter((run) => hasFields(run, { agent }));
      const counts = new Map<string, HitCount>();
      for (const { name: rule, action, policy, at } of [...(await hitsUnder(source, own, runs)).values()].flat()) {
        if (action === "called" || rule !== (only ?? rule) || !isWithin(at, period)) continue;
        const key = JSON.stringify([rule, action, policy]);
        const { count = 0, last = at } = counts.get(key) ?? {};
        counts.set(key, { rule, action, policy, count: count + 1, last: Math.max(last, at) });
      }
      return [...counts.values()];
    },
    async countWaiting(agent) {
      const runs = await source.runs({ agent, waiting: true });
      return runs.filter((run) => hasFields(run, { agent })).flatMap(awaitedIn).length;
    },
  };
}

async function find(source: RunSource, filter: RunFilter): Promise<FoundRun[]> {
  const { search, words, hit, tool, limit = DEFAULT_LIMIT } = filter;
  const all = await source.runs(filter);
  const latest = filter.latest ? latestOf(all) : undefined;
  let runs: FoundRun[] = inOrder(all, filter).filter((run) => matches(run, filter) && (latest?.has(run) ?? true));
  if (search !== undefined) {
    const hasWords = await wordTest(source, runs, search);
    runs = runs.filter((run) => hasText(run, search) || hasWords(run));
  }
  if (words !== undefined) runs = runs.filter(await wordTest(source, runs, words));
  if (hit || tool !== undefined) {
    const hits = await hitsUnder(source, runs, all);
    const firstIn = (run: RunSummary, wanted: HitFilter) => hits.get(run.id)?.find((each) => isHit(each, wanted));
    if (tool !== undefined) runs = runs.filter((run) => firstIn(run, { name: tool, actions: ["called"] }));
    if (hit) {
      runs = runs.flatMap((run) => {
        const first = firstIn(run, hit);
        return first ? { ...run, hit: { run: first.run, seq: first.seq } } : [];
      });
    }
  }
  return runs.slice(0, limit).map(copySummary);
}

/** The runs between the filter's bounds. There are none if a bound names no run. */
function inOrder(runs: readonly RunSummary[], { before, after }: RunFilter): RunSummary[] {
  const placeOf = (id: string) => runs.findIndex((run) => run.id === id);
  const start = before === undefined ? -1 : placeOf(before);
  const end = after ? placeOf(after) : runs.length;
  if ((before !== undefined && start < 0) || end < 0) return [];
  const between = runs.slice(start + 1, end);
  return after === undefined ? between : between.reverse();
}

function matches(run: RunSummary, filter: RunFilter): boolean {
  const { error, conversation, user, flagged, waiting } = filter;
  return (
    (conversation === undefined || conversationOf(run) === conversation) &&
    hasFields(run, filter) &&
    (error === undefined || run.error?.code === error) &&
    (user === undefined || run.user === user) &&
    (!flagged || Boolean(run.denials || run.warnings)) &&
    (!waiting || awaitedIn(run).length > 0)
  );
}

function latestOf(runs: readonly RunSummary[]): Set<RunSummary> {
  const newest = new Map(runs.toReversed().map((run) => [conversationOf(run), run]));
  return new Set([...newest.values()].filter((run) => run.parent === undefined));
}

async function wordTest(source: RunSource, runs: readonly RunSummary[], query: string) {
  const [digests, terms] = [await source.digests(runs), termsOf(query)];
  return (run: RunSummary) => hasTerms(digests.get(run.id)?.words ?? [], terms);
}

/** For each of `runs` that is no sub-agent's, its hits and those of the runs below it, earliest first. */
async function hitsUnder(source: RunSource, runs: readonly RunSummary[], all: readonly RunSummary[]) {
  const children = groupBy(all, (run) => run.parent);
  const familyOf = (run: RunSummary): RunSummary[] => [run, ...(children.get(run.id) ?? []).flatMap(familyOf)];
  const families = new Map(runs.filter((run) => run.parent === undefined).map((run) => [run.id, familyOf(run)]));
  const digests = await source.digests([...families.values()].flat());
  const hitsOf = (family: RunSummary[]) => family.flatMap((run) => digests.get(run.id)?.hits ?? []);
  return new Map([...families].map(([id, family]) => [id, hitsOf(family).sort((a, b) => a.at - b.at)]));
}

function isHit({ name, action, policy, at }: Hit, wanted: HitFilter): boolean {
  const isOfVersion = wanted.policies?.includes(policy ?? null) ?? true;
  return name === wanted.name && wanted.actions.includes(action) && isOfVersion && isWithin(at, wanted);
}

function isWithin(at: number, { since = -Infinity, until = Infinity }: Period): boolean {
  return since <= at && at < until;
}
