import { parsePeriod } from "../../base/period.ts";
import { plural } from "../../base/text.ts";
import { withStore } from "../database.ts";
import { EXIT, usageError } from "../exit.ts";
import { json, out } from "../terminal.ts";

export async function prune(options: { olderThan: string; db?: string; json?: boolean }): Promise<number> {
  const age = parsePeriod(options.olderThan);
  if (age === undefined) throw usageError("--older-than needs a number and a unit (s, m, h, d or w), such as 30d.");
  const deleted = await withStore(options.db, (store) => store.prune(Math.max(0, Math.floor(Date.now() - age))));
  out.line(
    options.json ? json({ deleted }) : `Deleted ${plural(deleted, "run")}. Threads with an unfinished run were kept.`,
  );
  return EXIT.done;
}
