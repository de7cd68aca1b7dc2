// Works out the rows that a thread's events add to the index, or change in it.
import { groupBy } from "../../base/group.ts";
import type { LogEvent } from "../../log/events.ts";
import type { Hit } from "../../log/hits.ts";
import { changesSummary, type RunSummary, summarize } from "../../log/summary.ts";
import { copySummary } from "../common.ts";
import { addsWords, wordsAfter } from "../words.ts";
import type { Database, HitRow, IndexRows, Value } from "./database.ts";
import { findRun, parseSummary, runRow, type Span } from "./rows.ts";
import { key } from "./schema.ts";

type RunState = { summary: RunSummary; spans: Span[]; words: string[] };

/** It keeps what it has read and written, so it serves only while nobody else writes the thread, and no write has failed. */
export class Indexer {
  readonly #db: Database;
  readonly #thread: Value;
  readonly #hasEarlier: boolean;
  /** `undefined` for a run that the thread does not have. */
  readonly #runs = new Map<string, RunState | undefined>();
  readonly #topmost = new Map<string, RunSummary | undefined>();
  /** Saves writing a hit again, as each further call of a tool would. */
  readonly #hits = new Set<string>();
  /** The run that started last, once one has started here. */
  #latest: RunState | undefined;

  /** `from` is the `seq` of the first event that it will be given. */
  constructor(db: Database, thread: Value, from: number) {
    this.#hasEarlier = from > 0;
    this.#db = db;
    this.#thread = thread;
  }

  async rowsFor(events: readonly LogEvent[], hitsIn: (events: readonly LogEvent[]) => Hit[]): Promise<IndexRows> {
    const changed = new Set<RunState>();
    for (const event of events) {
      if (event.type === "run.started") for (const each of await this.#start(event)) changed.add(each);
      else {
        if (this.#hasEarlier && !this.#runs.has(event.run)) await this.#load(event.run);
        const run = this.#runs.get(event.run);
        if (run && apply(run, event)) changed.add(run);
      }
    }
    const rows: IndexRows = { runs: [], words: [], hits: [] };
    for (const { summary, spans } of changed) rows.runs.push(runRow(summary, this.#thread, spans));
    for (const [id, said] of groupBy(events.filter(addsWords), (event) => event.run)) {
      const run = this.#runs.get(id);
      if (!run) continue;
      run.words = unlessSealed(() => wordsAfter(run.words, said), run.words);
      rows.words.push({ run: key(id), words: run.words.join(" ") });
    }
    for (const hit of unlessSealed(() => hitsIn(events), [])) {
      const name = JSON.stringify([hit.run, hit.action, hit.name, hit.subject]);
      if (this.#hits.has(name)) continue;
      this.#hits.add(name);
      const top = await this.#topmostOf(this.#runs.get(hit.run)?.summary);
      if (top) rows.hits.push(hitRow(hit, top));
    }
    return rows;
  }

  /** Gives the new run, after the one whose span it ends. */
  async #start(event: LogEvent): Promise<RunState[]> {
    const previous = this.#latest ?? (this.#hasEarlier ? await this.#load() : undefined);
    if (previous) previous.spans[0] = [previous.spans[0]?.[0] ?? 0, event.seq];
    const run: RunState = { summary: summarize(undefined, event) as RunSummary, spans: [[event.seq]], words: [] };
    this.#runs.set(event.run, run);
    this.#latest = run;
    return previous && previous.summary.id !== event.run ? [previous, run] : [run];
  }

  /** Reads one of the thread's runs, by default its latest. */
  async #load(id?: string): Promise<RunState | undefined> {
    const which = id === undefined ? "ORDER BY r.id DESC LIMIT 1" : "AND name = $2";
    const [row] = await this.#db.query<{ name: string; summary: string; spans: string; words: string | null }>(
      `SELECT name, summary, spans, (${this.#db.dialect.wordsOf("r.id")}) AS words
       FROM bylaw_runs r WHERE thread = $1 ${which}`,
      id === undefined ? [this.#thread] : [this.#thread, key(id)],
    );
    if (!row) return void (id !== undefined && this.#runs.set(id, undefined));
    const summary = parseSummary(this.#db, row);
    const run = this.#runs.get(summary.id) ?? {
      summary,
      spans: JSON.parse(row.spans),
      words: row.words ? row.words.split(" ") : [],
    };
    this.#runs.set(summary.id, run);
    return run;
  }

  /** `undefined` if one of the runs above it is gone. */
  async #topmostOf(run: RunSummary | undefined): Promise<RunSummary | undefined> {
    if (run?.parent === undefined) return run;
    if (!this.#topmost.has(run.parent))
      this.#topmost.set(run.parent, await this.#topmostOf(await findRun(this.#db, run.parent)));
    return this.#topmost.get(run.parent);
  }
}

/** A wrapper of the store may encrypt an event's fields into one. Its run is still stored and listed, with less to find it by. */
function unlessSealed<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch {
    return otherwise;
  }
}

/** True if the run's row has changed. */
function apply(run: RunState, event: LogEvent): boolean {
  const last = run.spans.at(-1) as Span;
  // Its first span is open until another run starts. Whatever comes after that is late, and needs a span of its own.
  const isLate = last[1] !== undefined;
  if (last[1] === event.seq) last[1]++;
  else if (isLate) run.spans.push([event.seq, event.seq + 1]);
  if (!changesSummary(event)) return isLate;
  run.summary = copySummary(summarize(run.summary, event) as RunSummary);
  return true;
}

function hitRow({ run, seq, at, action, name, subject, policy = "" }: Hit, top: RunSummary): HitRow {
  const isOwn = run === top.id;
  return {
    run: key(top.id),
    sub_run: isOwn ? null : key(run),
    name: key(name),
    action,
    subject: key(isOwn ? subject : `${run}\n${subject}`),
    policy: key(policy),
    agent: top.agent === undefined ? null : key(top.agent),
    at,
    seq,
  };
}
