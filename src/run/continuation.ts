// Every request of a gateway conversation imports all of it again. So a run stores only how its history goes on from an
// earlier run's, and the whole is rebuilt where rules need it. This is part of the stored format.
import { createHash } from "node:crypto";
import { BylawError } from "../base/errors.ts";
import type { Continuation, HistoryImported, LogEvent } from "../log/events.ts";
import type { Store } from "../stores/store.ts";

/**
 * Attachments, and the evidence for verdicts, which is in the runs that gave them. A field that stored runs have already
 * cannot be added here, since their histories would then be rebuilt without it.
 */
const NOT_STORED = ["attachments", "policy", "passed", "skipped", "held", "lookups", "warnings"];

export function storedHistory(history: readonly LogEvent[]): LogEvent[] {
  return history.map(stored);
}

function stored(event: LogEvent): LogEvent {
  if (!NOT_STORED.some((field) => field in event)) return event;
  return Object.fromEntries(Object.entries(event).filter(([field]) => !NOT_STORED.includes(field))) as LogEvent;
}

export function importIn(log: readonly LogEvent[]): (LogEvent & HistoryImported) | undefined {
  return log.find((event) => event.type === "history.imported");
}

/**
 * What to store for a history that follows `run`. `added` is what people should read as new. `bases` gives the logs of
 * earlier runs: the first whose history is the start of this one is referred to, and with none, all is stored.
 */
export async function continuing(
  history: readonly LogEvent[],
  { run, added }: { run: string; added: readonly LogEvent[] },
  bases: AsyncIterable<readonly LogEvent[]>,
): Promise<HistoryImported> {
  const whole = storedHistory(history);
  const at = timeOf(whole);
  const texts = whole.map((event) => textOf(event, at));
  const base = await findBase(texts, bases);
  const events = storedHistory(added);
  const known = new Map<string, Continuation["rest"][number]>();
  for (const event of base?.own ?? []) known.set(textOf(stored(event), at), { seq: event.seq });
  for (const [index, event] of events.entries()) known.set(textOf(event, at), { index });
  const from = base?.length ?? 0;
  const rest = whole.slice(from).map((event, i) => known.get(texts[from + i] as string) ?? { event });
  const continues = { run, base: base?.run, rest, at, length: whole.length, hash: hashOf(texts) };
  return { type: "history.imported", events, continues };
}

async function findBase(
  texts: readonly string[],
  logs: AsyncIterable<readonly LogEvent[]>,
): Promise<{ run: string; length: number; own: LogEvent[] } | undefined> {
  for await (const log of logs) {
    const imported = importIn(log);
    if (!imported) continue;
    const { length, hash } = imported.continues ?? measure(imported.events);
    if (hash === hashOf(texts.slice(0, length))) return { run: imported.run, length, own: log.slice(imported.seq + 1) };
  }
  return undefined;
}

/** The whole history that a run imported, given its log. Throws `store_corrupt` unless it is exactly what was imported. */
export async function wholeHistory(store: Pick<Store, "read">, log: readonly LogEvent[]): Promise<readonly LogEvent[]> {
  const { run = "", events = [], continues } = importIn(log) ?? {};
  if (!continues) return events;
  const history: LogEvent[] = [];
  let base: readonly LogEvent[] = [];
  for (const next of await chainTo(store, log)) {
    const imported = importIn(next) as HistoryImported;
    const requestedAt = imported.continues?.at ?? timeOf(imported.events);
    for (const event of piecesOf(imported, base)) {
      if (event)
        history.push({ ...event, at: event.at === requestedAt ? continues.at : event.at, seq: history.length });
    }
    base = next;
  }
  if (measure(history).hash === continues.hash) return history;
  throw new BylawError("store_corrupt", `The conversation before ${run} is not as it was when that run began.`);
}

/** The logs of a run's bases, oldest first, and then its own. A gateway run's thread has the run's name. */
async function chainTo(store: Pick<Store, "read">, log: readonly LogEvent[]): Promise<(readonly LogEvent[])[]> {
  const chain = new Map([[log[0]?.run, log]]);
  for (let base = importIn(log)?.continues?.base; base !== undefined && !chain.has(base); ) {
    const earlier = await store.read(base);
    const imported = importIn(earlier);
    if (!imported) {
      const cause = `${log[0]?.run} continues ${base}, which is no longer in the store`;
      throw new BylawError("store_corrupt", `${cause}, so no rule can be put to it. It can still be cancelled.`);
    }
    chain.set(base, earlier);
    base = imported.continues?.base;
  }
  return [...chain.values()].reverse();
}

/** What a run's history has beyond its base's. */
function piecesOf(
  { events, continues }: HistoryImported,
  base: readonly LogEvent[],
): readonly (LogEvent | undefined)[] {
  if (!continues) return events;
  return continues.rest.map((piece) => {
    if ("event" in piece) return piece.event;
    const event = "index" in piece ? events[piece.index] : base[piece.seq];
    return event && stored(event);
  });
}

function measure(history: readonly LogEvent[]): Pick<Continuation, "length" | "hash"> {
  const at = timeOf(history);
  return { length: history.length, hash: hashOf(history.map((event) => textOf(event, at))) };
}

/** A history begins with a message, which has no time of its own, and so has the request's. */
function timeOf(history: readonly LogEvent[]): number {
  return history[0]?.at ?? 0;
}

/** An event without what differs from one request to the next: its place, and its time if that is the request's. */
function textOf(event: LogEvent, requestedAt: number): string {
  return JSON.stringify({ ...event, at: event.at === requestedAt ? undefined : event.at, seq: undefined });
}

function hashOf(texts: readonly string[]): string {
  return createHash("sha256").update(texts.join("")).digest("hex").slice(0, 32);
}
