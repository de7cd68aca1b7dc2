// The cards of runs, read many to a request. They are kept, so that Back draws the inbox at once and as it was.
import { useEffect, useMemo } from "preact/hooks";
import { messageOf } from "../../src/base/errors.ts";
import type { CardList, RunCards } from "../../src/server/runs/card-schemas.ts";
import { isOnline, request } from "../api/client.ts";
import { type Loaded, useRevision } from "../api/poll.ts";
import { Cell, useCell } from "../cell.ts";
import { withQuery } from "../route.ts";

/** `revision` is the store's from before it was read. A run that `isGone` has been pruned or erased. */
export type Cached = Loaded<RunCards> & { revision?: string; isGone?: true };

const RUNS_A_REQUEST = 10;
const MOST_KEPT = 1500;

const UNREADABLE = "The server could not read this run. Its log says why.";

const kept = new Map<string, Cell<Cached>>();
/** By run, with the revision at which it was asked for. */
const wanted = new Map<string, { cell: Cell<Cached>; revision: string }>();
let isReading = false;

/** Reads the run's cards if there are none yet, or `version` has changed and they are outdated. */
export function useCards(run: string, version: unknown, isOutdated: (cached: Cached & { data: RunCards }) => boolean) {
  const cell = useMemo(() => cellOf(run), [run]);
  useCell(cell);
  const revision = useRevision();
  const online = useCell(isOnline);
  const { data, error } = cell.value;
  const read = (): void => want(run, cell, revision);
  useEffect(() => {
    if (!data || error || isOutdated({ ...cell.value, data })) read();
  }, [run, version]);
  // A read that has failed is made again only once something has changed, so that an idle tab stays idle.
  useEffect(() => {
    if (error && online) read();
  }, [revision, online]);
  return { ...cell.value, read };
}

/** What is known of the run, without asking. */
export function cachedCards(run: string): Cached {
  return kept.get(run)?.value ?? {};
}

function cellOf(run: string): Cell<Cached> {
  const cell = kept.get(run) ?? new Cell<Cached>({});
  kept.delete(run);
  kept.set(run, cell);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value as string);
  return cell;
}

function want(run: string, cell: Cell<Cached>, revision: string): void {
  wanted.set(run, { cell, revision });
  if (isReading) return;
  isReading = true;
  queueMicrotask(async () => {
    while (wanted.size > 0) await readSome();
    isReading = false;
  });
}

async function readSome(): Promise<void> {
  const batch = [...wanted].slice(0, RUNS_A_REQUEST);
  for (const [run] of batch) wanted.delete(run);
  try {
    const runs = batch.map(([run]) => run).join(",");
    const { cards, unread, failed } = await request<CardList>(withQuery("cards", { runs }));
    for (const [run, { cell, revision }] of batch) {
      const found = cards.find((each) => each.run.id === run);
      // A card that is decided while it is shown keeps its grounds, so that the page does not move.
      if (found) cell.set({ data: { ...found, grounds: { ...cell.value.data?.grounds, ...found.grounds } }, revision });
      else if (failed.includes(run)) cell.set({ ...cell.value, error: UNREADABLE });
      else if (!unread.includes(run)) cell.set({ isGone: true });
      else if (!wanted.has(run)) wanted.set(run, { cell, revision });
    }
  } catch (error) {
    for (const [, { cell }] of batch) cell.set({ ...cell.value, error: messageOf(error) });
  }
}
