// Builds the one statement that stores a batch. It has only the parts that the batch needs, since each must be planned.
import { type Batch, type IndexRows, Params, RUN_COLUMNS, UPDATE_RUN, type Value } from "../sql/database.ts";
import { LEASE_MS } from "../store.ts";

export const NOW = "extract(epoch FROM clock_timestamp()) * 1000";

/** A connection counts its changes in a row of its own, unless two server processes have ids that differ by a multiple of this. */
const SLOTS = 1021;

export type Statement = { sql: string; values: readonly Value[] };

/** Every other part reads the row of `gate`, so nothing is written unless the thread is as the writer expects. */
export function appending(batch: Batch): Statement {
  const { thread, holder, from, events, started, at, index, releases, entries, notifications } = batch;
  const params = new Params();
  const [start, rows] = [params.add(from), (values: readonly unknown[]) => params.add(JSON.stringify(values))];
  const parts = [
    `gate AS (
      UPDATE bylaw_threads SET events = events + ${params.add(events.length)}, runs = runs + ${params.add(started)},
        written_at = ${params.add(at)}, held_until = ${NOW} + ${LEASE_MS}
      WHERE id = ${params.add(thread)} AND holder = ${params.add(holder)} AND events = ${start}
      RETURNING id)`,
    `events AS (
      INSERT INTO bylaw_events (thread, seq, event) SELECT id, ${start} + n - 1, event
      FROM gate, unnest(${params.add(events)}::text[]) WITH ORDINALITY AS added (event, n))`,
    ...indexParts(index, UPDATE_RUN.append, params),
  ];
  if (releases.length + entries.length > 0)
    parts.push(`released AS (
      UPDATE bylaw_limits SET released = 1 FROM gate WHERE call_key = ANY (${params.add(releases)}::text[])
    ), reserved AS (
      INSERT INTO bylaw_limits (counter, n, at, amount, total, call_key, agent, rule, run, seq)
      SELECT counter, n, at, amount, total, call_key, agent, rule, run, seq
      FROM gate, json_populate_recordset(NULL::bylaw_limits, ${rows(entries)}))`);
  if (notifications.length > 0)
    parts.push(`queued AS (
      INSERT INTO bylaw_outbox (id, thread, seq, receiver) SELECT added.id, gate.id, seq, receiver
      FROM gate, json_populate_recordset(NULL::bylaw_outbox, ${rows(notifications)}) AS added
      ON CONFLICT DO NOTHING)`);
  return { sql: `WITH ${parts.join(", ")} ${lastPart(index)}`, values: params.values };
}

export function backfilling(from: Value, to: Value, index: IndexRows): Statement {
  const params = new Params();
  const gate = `gate AS (UPDATE bylaw_backfill SET thread = ${params.add(to)} WHERE thread = ${params.add(from)} RETURNING 1)`;
  return {
    sql: `WITH ${[gate, ...indexParts(index, UPDATE_RUN.backfill, params)].join(", ")} ${lastPart(index)}`,
    values: params.values,
  };
}

function indexParts({ runs, words, hits }: IndexRows, updateRun: string, params: Params): string[] {
  const rows = (values: readonly unknown[]) => params.add(JSON.stringify(values));
  // The table does not show the rows that this same statement adds.
  const idOf = (name: string) =>
    `COALESCE((SELECT id FROM bylaw_runs WHERE name = ${name}), ${runs.length > 0 ? `(SELECT id FROM runs WHERE name = ${name})` : "NULL"})`;
  const parts: string[] = [];
  if (runs.length > 0)
    parts.push(`runs AS (
      INSERT INTO bylaw_runs (${RUN_COLUMNS.join(", ")}) SELECT ${RUN_COLUMNS.join(", ")}
      FROM gate, json_populate_recordset(NULL::bylaw_runs, ${rows(runs)})
      ${updateRun} RETURNING id, name)`);
  if (words.length > 0)
    parts.push(`words AS (
      INSERT INTO bylaw_words (run, words) SELECT ${idOf("w.run")}, array_to_tsvector(string_to_array(w.words, ' '))
      FROM gate, json_to_recordset(${rows(words)}) AS w (run text, words text)
      ON CONFLICT (run) DO UPDATE SET words = excluded.words)`);
  if (hits.length > 0)
    parts.push(`hits AS (
      INSERT INTO bylaw_hits (run, sub_run, name, action, subject, policy, agent, at, seq)
      SELECT * FROM (
        SELECT ${idOf("h.run")} AS run, ${idOf("h.sub_run")}, h.name, action, subject, policy, agent, at, seq
        FROM gate, json_to_recordset(${rows(hits)}) AS h (
          run text, sub_run text, name text, action text, subject text, policy text, agent text, at float8, seq int
        )
      ) AS added WHERE run IS NOT NULL
      ON CONFLICT DO NOTHING)`);
  return parts;
}

/**
 * Gives a row if the batch was stored. Postgres runs this before the parts that it does not read, so a writer that
 * waits for a slot holds only its own thread, and no two can wait for each other.
 */
function lastPart({ runs, hits }: IndexRows): string {
  if (runs.length + hits.length === 0) return "SELECT 1 FROM gate";
  return `INSERT INTO bylaw_changes AS c (slot, count) SELECT 1 + pg_backend_pid() % ${SLOTS}, 1 FROM gate
    ON CONFLICT (slot) DO UPDATE SET count = c.count + 1 RETURNING 1`;
}
