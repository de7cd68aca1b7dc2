// Stands in for the index of a store that has none, by reading its latest runs.

import { groupBy } from "../base/group.ts";
import { fingerprint } from "../base/hash.ts";
import { type Hit, hitsOf, type RuleAction } from "../log/hits.ts";
import { awaitedIn, conversationOf, type RunSummary } from "../log/summary.ts";
import { DEFAULT_LIMIT } from "./common.ts";
import { readRun } from "./list.ts";
import type { FoundRun, Period, RunIndex, Store } from "./store.ts";

const MOST_RUNS = 1000;

export function indexOf(store: Store): RunIndex {
  return store.index ?? scanning(store);
}

function scanning(store: Store): RunIndex {
  const hitsIn = async (run: RunSummary, { since = 0, until = Infinity }: Period): Promise<Hit[]> => {
    const hits = groupBy(
      (await readRun(store, run)).flatMap(hitsOf),
      (hit) => `${hit.action} ${hit.name} ${hit.subject}`,
    );
    return [...hits.values()].map(([first]) => first as Hit).filter(({ at }) => since <= at && at < until);
  };
  return {
    async find({ hit, error, conversation, user, flagged, waiting, latest, after, limit = DEFAULT_LIMIT, ...query }) {
      let runs = await store.listRuns({ ...query, limit: MOST_RUNS });
      if (latest) runs = [...groupBy(runs, conversationOf).values()].map(([run]) => run as RunSummary);
      if (after !== undefined) runs = runs.reverse().slice(runs.findIndex(({ id }) => id === after) + 1);
      const found: FoundRun[] = [];
      for (const run of runs) {
        if ((error && run.error?.code !== error) || (user && run.user !== user)) continue;
        if (conversation !== undefined && conversationOf(run) !== conversation) continue;
        if ((flagged && !run.denials && !run.warnings) || (waiting && awaitedIn(run).length === 0)) continue;
        const matches = ({ name, action, policy }: Hit) =>
          name === hit?.name && hit.actions.includes(action) && (hit.policies?.includes(policy ?? null) ?? true);
        const first = hit && (await hitsIn(run, hit)).find(matches);
        if (first) found.push({ ...run, hit: { run: first.run, seq: first.seq } });
        else if (!hit) found.push(run);
      }
      return found.slice(0, limit);
    },
    async countHits({ agent, ...period }) {
      const hits: Hit[] = [];
      for (const run of await store.listRuns({ agent, limit: MOST_RUNS })) hits.push(...(await hitsIn(run, period)));
      const groups = groupBy(
        hits.filter(({ action }) => action !== "called"),
        (hit) => `${hit.action} ${hit.name} ${hit.policy}`,
      );
      return [...groups.values()].map((group) => {
        const { name: rule, action, policy } = group[0] as Hit;
        return {
          rule,
          action: action as RuleAction,
          policy,
          count: group.length,
          last: Math.max(...group.map(({ at }) => at)),
        };
      });
    },
    countWaiting: async (agent) => (await store.listRuns({ agent, limit: MOST_RUNS })).flatMap(awaitedIn).length,
    revision: async () => fingerprint(await store.listRuns({ limit: MOST_RUNS })),
  };
}
