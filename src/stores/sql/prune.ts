// Deletes old threads, in batches, so that runs in progress never wait long for the database.
import { setImmediate } from "node:timers/promises";
import type { Database, Value } from "./database.ts";
import { noteChange } from "./run-index.ts";

/** The newest go first. A gateway's run refers to earlier ones, so stopping halfway then leaves none without them. */
export async function prune(db: Database, before: number): Promise<number> {
  await db.migrate();
  const isIdle = (thread: string) => `${thread}.written_at < $1 AND ${thread}.held_until <= ${db.now}`;
  const isNeeded = (run: string) => `(${run}.status IN ('running', 'paused') OR ${run}.awaited > 0)`;
  const hasNeededRun = (test: string) => `EXISTS (
    SELECT 1 FROM bylaw_runs run LEFT JOIN bylaw_runs parent ON parent.name = run.parent
    WHERE ${test} AND (${isNeeded("run")} OR ${isNeeded("parent")}))`;
  const mayGo = (thread: string) =>
    `${isIdle(thread)} AND NOT ${hasNeededRun(`run.thread = ${thread}.id`)}
     AND NOT ${hasNeededRun(`run.name = ${thread}.belongs_to`)}`;
  // Idleness is repeated in the outer DELETE, since Postgres rechecks only that condition if a row changes concurrently.
  const sql = `
    DELETE FROM bylaw_threads WHERE ${isIdle("bylaw_threads")} AND id IN (
      SELECT t.id FROM bylaw_threads t WHERE t.id < $2 AND ${mayGo("t")} AND NOT EXISTS (
        SELECT 1 FROM bylaw_runs kin JOIN bylaw_threads other ON other.id = kin.thread
        WHERE kin.conversation IN (SELECT conversation FROM bylaw_runs WHERE thread = t.id OR name = t.belongs_to)
          AND kin.thread <> t.id AND NOT (${mayGo("other")})
      ) ORDER BY t.id DESC LIMIT 500
    ) RETURNING id, runs`;
  let deleted = 0;
  for (let below = Number.MAX_SAFE_INTEGER; ; ) {
    const threads = await db.query<{ id: Value; runs: number }>(sql, [before, below]);
    if (threads.length === 0) return deleted;
    await noteChange(db);
    for (const { runs } of threads) deleted += runs;
    below = Math.min(...threads.map(({ id }) => Number(id)));
    await setImmediate();
  }
}
