import type { Store } from "../stores/store.ts";

export function isPostgresUrl(location: string): boolean {
  return /^postgres(ql)?:\/\//.test(location);
}

/** The store at a Postgres URL or in a SQLite file. */
export async function openStore(location: string): Promise<Store> {
  if (isPostgresUrl(location)) return (await import("../stores/postgres/index.ts")).postgres(location);
  return (await import("../stores/sqlite/index.ts")).sqlite(location);
}
