// A store on any SQL database.
import { setImmediate } from "node:timers/promises";
import type { Store } from "../store.ts";
import type { Database } from "./database.ts";
import { acquire } from "./lease.ts";
import { limitCounts } from "./limits.ts";
import { findRun, listRuns, readEvents } from "./rows.ts";

/** Migrates an older format only when necessary, so that reading needs no write permission and changes nothing. */
export function sqlStore(db: Database): Store {
  return {
    async acquire(thread, { force = false } = {}) {
      await db.migrate();
      return acquire(db, thread, force);
    },
    read: (thread, from = 0) => readEvents(db, thread, from),
    findRun: (run) => findRun(db, run),
    async listRuns(query = {}) {
      if (query.request !== undefined || query.reply !== undefined) await db.migrate();
      return listRuns(db, query);
    },
    prune: (before) => prune(db, before),
    close: () => db.close(),
    limits: limitCounts(db),
  };
}

/** Deletes in batches, so that runs in progress never wait long for the database. */
async function prune(db: Database, before: number): Promise<number> {
  // Repeated in the outer DELETE, since Postgres rechecks only that condition if a row changes concurrently.
  const idle = `written_at < $1 AND held_until <= ${db.now}`;
  const sql = `
    DELETE FROM bylaw_threads WHERE ${idle} AND id IN (
      SELECT t.id FROM bylaw_threads t WHERE ${idle} AND NOT EXISTS (
        SELECT 1 FROM bylaw_runs run LEFT JOIN bylaw_runs parent ON parent.name = run.parent
        WHERE run.thread = t.id AND (run.status IN ('running', 'paused') OR parent.status IN ('running', 'paused'))
      ) LIMIT 500
    ) RETURNING runs`;
  let deleted = 0;
  for (;;) {
    const threads = await db.query<{ runs: number }>(sql, [before]);
    if (threads.length === 0) return deleted;
    for (const { runs } of threads) deleted += runs;
    await setImmediate();
  }
}
