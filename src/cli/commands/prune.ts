import { withStore } from "../database.ts";
import { EXIT, usageError } from "../exit.ts";
import { plural } from "../format.ts";
import { json, out } from "../terminal.ts";

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

export async function prune(options: { olderThan: string; db?: string; json?: boolean }): Promise<number> {
  const [, count, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z])$/.exec(options.olderThan) ?? [];
  const age = Number(count) * (UNIT_MS[unit] ?? Number.NaN);
  if (Number.isNaN(age)) throw usageError("--older-than needs a number and a unit (s, m, h, d or w), such as 30d.");
  const deleted = await withStore(options.db, (store) => store.prune(Math.max(0, Math.floor(Date.now() - age))));
  out.line(
    options.json ? json({ deleted }) : `Deleted ${plural(deleted, "run")}. Threads with an unfinished run were kept.`,
  );
  return EXIT.done;
}
