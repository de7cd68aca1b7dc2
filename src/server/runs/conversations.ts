// Reads a conversation backwards from one of its runs, so that the cost is that of the turns shown, however many precede them.
import { addResults, type Entry, type Passage, passageOf, type Turn, type TurnRun } from "../../log/conversation.ts";
import type { LogEvent } from "../../log/events.ts";
import { awaitedIn, conversationOf, isUnfinished, type RunSummary } from "../../log/summary.ts";
import { importIn } from "../../run/continuation.ts";
import { readRun } from "../../stores/list.ts";
import { indexOf } from "../../stores/scan.ts";
import type { Store } from "../../stores/store.ts";

/** A page ends early once it has read or kept this much, as characters of JSON, or has read this many runs. */
const MOST_READ = 3_000_000;
const MOST_KEPT = 300_000;
const MOST_RUNS = 40;
/** How many runs are shown after one that a link points at. */
const RUNS_AFTER = 8;

/** Oldest first. The first turn may lack its start, which the page before then has. */
export type Turns = {
  turns: Turn[];
  /** Present if there is more before these. It is the first turn's `id`. */
  earlier?: string;
  /** The turns before these have been pruned or erased. */
  isHeadless?: true;
};

/** One of a passage's parts. `isOwn` says that the run itself took place in it. */
type Part = { run: RunSummary; index: number; entries: Entry[]; isOwn: boolean };

type Step = { run: RunSummary; events: LogEvent[]; hasPrevious: boolean };

/** The last `limit` turns that led to `run`, its own included. `parts` leaves out that run's parts from this one on. */
export async function readTurns(store: Store, run: RunSummary, limit: number, parts = Infinity): Promise<Turns> {
  const taken: Part[] = [];
  const used = { turns: 0, runs: 0, read: 0, kept: 0 };
  const isFull = (): boolean => used.turns >= limit || used.kept >= MOST_KEPT;
  const page = (rest: Omit<Turns, "turns">): Turns => ({ turns: turnsOf(taken.toReversed()), ...rest });
  const cut = (): Turns => page({ earlier: idOf(taken.at(-1) as Part) });
  let results: Passage["results"] = [];
  let isHeadless = false;

  for await (const step of stepsBack(store, run)) {
    const passage = passageOf(step.events);
    addResults(passage.parts.flat(), results);
    results = passage.results;
    for (const part of partsOf(step.run, passage).reverse()) {
      if (step.run === run && part.index >= parts) continue;
      if (isFull()) return cut();
      taken.push(part);
      used.turns += part.index > 0 ? 1 : 0;
      used.kept += JSON.stringify(part.entries).length;
    }
    used.runs++;
    used.read += JSON.stringify(step.events).length;
    const isSpent = isFull() || used.runs >= MOST_RUNS || used.read >= MOST_READ;
    if (step.hasPrevious && isSpent && taken.length > 0) return cut();
    isHeadless = step.hasPrevious;
  }
  return page(isHeadless ? { isHeadless } : {});
}

/** The run and the part that a turn's `id` names. */
export function placeOf(id: string): { run: string; part: number } {
  const [, part = "0", run = id] = /^(\d+):(.*)$/s.exec(id) ?? [];
  return { run, part: Number(part) };
}

function idOf({ run, index }: Part): string {
  return `${index}:${run.id}`;
}

/** Goes a few runs on from `run`, along the latest branch that leads through it. */
export async function runAfter(store: Store, run: RunSummary): Promise<RunSummary> {
  const later = await indexOf(store).find({ conversation: conversationOf(run), after: run.id, limit: RUNS_AFTER });
  const reached = [run];
  for (const next of later) {
    const previous = next.kind === "gateway" ? continuedBy(await readRun(store, next)) : run.id;
    if (reached.some(({ id }) => id === previous)) reached.push(next);
  }
  return reached.at(-1) as RunSummary;
}

/** Puts each request before `last` that did not lead to it on the turn after which it was made. */
export async function addAbandoned(store: Store, last: RunSummary, turns: readonly Turn[]): Promise<void> {
  const shown = new Map(turns.flatMap((turn) => turn.runs.map((run) => [run.id, turn] as const)));
  const query = { conversation: conversationOf(last), before: last.id, limit: 2 * MOST_RUNS };
  const others: TurnRun[] = [];
  for (const run of await indexOf(store).find(query)) {
    const turn = shown.get(run.id);
    if (!turn) others.unshift(briefly(run));
    else if (others.length > 0) turn.abandoned = [...others.splice(0), ...(turn.abandoned ?? [])];
  }
}

/** A gateway run names the one that it continues, since a client may go back. Other runs follow each other in time. */
async function* stepsBack(store: Store, last: RunSummary): AsyncGenerator<Step, void> {
  if (last.kind !== "gateway") {
    const before = await indexOf(store).find({ conversation: conversationOf(last), before: last.id, limit: MOST_RUNS });
    for (const [i, run] of [last, ...before].entries()) {
      yield { run, events: await readRun(store, run), hasPrevious: i < before.length };
    }
    return;
  }
  for (let run: RunSummary | undefined = last; run; ) {
    const events = await readRun(store, run);
    const previous = continuedBy(events);
    yield { run, events, hasPrevious: previous !== undefined };
    run = previous === undefined ? undefined : await store.findRun(previous);
  }
}

function continuedBy(events: readonly LogEvent[]): string | undefined {
  return importIn(events)?.continues?.run;
}

function partsOf(run: RunSummary, { parts }: Passage): Part[] {
  return parts
    .map((entries, index) => ({ run, index, entries, isOwn: index === parts.length - 1 }))
    .filter(
      ({ entries, isOwn }) => entries.length > 0 || (isOwn && (run.kind === "gateway" || isUnfinished(run.status))),
    );
}

function turnsOf(parts: readonly Part[]): Turn[] {
  const turns: Turn[] = [];
  for (const part of parts) {
    if (part.index > 0 || turns.length === 0) turns.push({ id: idOf(part), runs: [], entries: [] });
    const turn = turns.at(-1) as Turn;
    turn.entries.push(...part.entries);
    if (part.isOwn) turn.runs.push(briefly(part.run));
  }
  return turns;
}

/** Leaves out what has no bound on its size. */
function briefly(run: RunSummary): TurnRun {
  const { pending: _pending, undecided: _undecided, unknown: _unknown, error: _error, ...rest } = run;
  return { ...rest, waiting: awaitedIn(run).length };
}
