// A conversation's turns: the latest page, kept up to date, after those that were read before.
import { useMemo, useState } from "preact/hooks";
import type { Conversation, RunSummary } from "../../src/server/api.ts";
import { request } from "../api/client.ts";
import { type Loaded, useRead, useRevision } from "../api/poll.ts";
import { withQuery } from "../route.ts";

export type LoadedTurns = Loaded<Conversation> & { readEarlier(): Promise<void> };

/**
 * `name` and `run` must not change, so key the component by them. `listed` is the conversation's latest run, if a live list
 * has it. The turns are then read again only when that changes, and not whenever any run does.
 */
export function useTurns({ name, run, listed }: { name?: string; run?: string; listed?: RunSummary }): LoadedTurns {
  const revision = useRevision();
  const version = listed ? JSON.stringify(listed) : revision;
  const { data: latest, error } = useRead<Conversation>(withQuery("conversation", { name, run }), version);
  const kept = useMemo<{ all?: Conversation; latest?: Conversation }>(() => ({}), []);
  const [, setPages] = useState(0);
  if (latest && latest !== kept.latest) Object.assign(kept, { latest, all: joined(kept.all, latest) });

  async function readEarlier(): Promise<void> {
    const before = kept.all?.earlier;
    const { turns, earlier, isHeadless } = await request<Conversation>(withQuery("conversation", { before }));
    if (!kept.all || kept.all.earlier !== before) return;
    kept.all = { ...kept.all, turns: [...turns, ...kept.all.turns], earlier, isHeadless };
    setPages((pages) => pages + 1);
  }
  return { data: kept.all, error, readEarlier };
}

/** Keeps the turns that have slid out of the latest page, unless there may be a gap between them and it. */
function joined(all: Conversation | undefined, latest: Conversation): Conversation {
  const start = all?.turns.findIndex(({ id }) => id === latest.turns[0]?.id) ?? -1;
  if (!all || start < 0) return latest;
  const { earlier, isHeadless } = all;
  return { ...latest, turns: [...all.turns.slice(0, start), ...latest.turns], earlier, isHeadless };
}
