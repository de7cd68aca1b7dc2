// Finding the store, and a run in it.
import { existsSync } from "node:fs";
import { isPostgresUrl, openStore } from "../agent-file/store.ts";
import type { RunSummary } from "../log/summary.ts";
import type { Store } from "../stores/store.ts";
import { usageError } from "./exit.ts";

export const DEFAULT_DB = ".bylaw/runs.db";

/** Opens the store, calls `work` and closes it. A missing SQLite file reads as empty, and is not created. */
export async function withStore<T>(db: string | undefined, work: (store: Store) => Promise<T>): Promise<T> {
  const store = await openExisting(db);
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}

/** A Postgres URL is taken at its word. */
export function exists(db = DEFAULT_DB): boolean {
  return isPostgresUrl(db) || existsSync(db);
}

async function openExisting(db = DEFAULT_DB): Promise<Store> {
  if (exists(db)) return openStore(db);
  return (await import("../stores/memory.ts")).memory();
}

export async function findRun(store: Store, id: string, db = DEFAULT_DB): Promise<RunSummary> {
  const run = await store.findRun(id);
  if (run) return run;
  throw usageError(
    `There is no run "${id}" in ${withoutPassword(db)}. List them with "bylaw runs", or name another store with --db.`,
  );
}

/** The arguments that make a later command use the same store. */
export function dbArguments(db: string | undefined): string[] {
  return db === undefined || db === process.env.BYLAW_DB ? [] : ["--db", withoutPassword(db)];
}

export function withoutPassword(db: string): string {
  return isPostgresUrl(db)
    ? db.replace(/^(\w+:\/\/[^:/@]*):[^/]*@/, "$1@").replace(/(?<=[?&])password=[^&]*&?/, "")
    : db;
}
