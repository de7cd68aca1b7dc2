import { sqlStore } from "../sql/store.ts";
import type { Store } from "../store.ts";
import { PostgresDatabase } from "./database.ts";

/** A store that many machines can share. It connects, and creates its `bylaw_` tables, on first use. */
export function postgres(url: string): Store {
  return sqlStore(new PostgresDatabase(url));
}
