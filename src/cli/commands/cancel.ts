import { isUnfinished } from "../../log/summary.ts";
import { findRun, withStore } from "../database.ts";
import { EXIT } from "../exit.ts";
import { json, oneLine, out } from "../terminal.ts";

export async function cancel(id: string, options: { db?: string; json?: boolean }): Promise<number> {
  return EXIT.done;
}
