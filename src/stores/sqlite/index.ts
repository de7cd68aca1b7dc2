import { BylawError } from "../../base/errors.ts";
import { sqlStore } from "../sql/store.ts";
import type { Store } from "../store.ts";
import { SqliteDatabase } from "./database.ts";

/** A store in one file, which the processes of one machine can share. Creates the file and its folder. */
export function sqlite(path: string): Store {
  if (typeof path !== "string" || path.trim() === "") {
    throw new BylawError("store_unavailable", 'sqlite() needs the path of a file, such as ".bylaw/runs.db".');
  }
  return sqlStore(new SqliteDatabase(path));
}
