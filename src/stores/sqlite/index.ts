import { BylawError } from "../../base/errors.ts";
import { sqlStore } from "../sql/store.ts";
import type { Store } from "../store.ts";
import { SqliteDatabase } from "./database.ts";

/** A store in one file, which the processes of one machine can share. Creates the file and its folder. */
export function sqlite(path: string): Store {
  if (typeof path !== "string" || path.trim() === "") {
    throw new BylawError("store_unavailable", 'sqlite() needs the path of a file, such as ".bylaw/runs.db".');
  }
  // As a path it would make a folder, whose name may hold a password, and a store that no other machine sees.
  const scheme = /^[a-z][\w+.-]+:\/\//i.exec(path)?.[0];
  if (scheme) {
    const cure =
      "Give the path of a SQLite file. For Postgres, give a postgres:// URL to --db, or to postgres() in code.";
    throw new BylawError("store_unavailable", `A ${scheme} URL is not a file. ${cure}`);
  }
  return sqlStore(new SqliteDatabase(path));
}
