// The counts of `limit` rules over past calls. Unlike a store's, they take calls in any order of time, since many
// exports put the newest first. They are kept in a temporary database, since a log may have more than memory holds.
import type { Database } from "better-sqlite3";
import type { Reservation } from "../log/events.ts";
import { counterName, onePerCount } from "../stores/common.ts";

export type Counts = {
  /** How much is used in the fullest window that a call at the time `at` would be in. */
  used(limit: Reservation, at: number): number;
  add(limits: readonly Reservation[], at: number): void;
};

type Window = { name: string; at: number; width: number };

const SCHEMA = `
  PRAGMA journal_mode = OFF;
  CREATE TABLE entries (name TEXT, at INTEGER, amount REAL, PRIMARY KEY (name, at)) WITHOUT ROWID;
  BEGIN`;

const ADD = `
  INSERT INTO entries VALUES (:name, :at, :amount) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount`;

const USED_BEFORE = "SELECT total(amount) FROM entries WHERE name = :name AND at > :at - :width AND at <= :at";

/** The fullest of the windows that end at a later entry, and reach back to `at`. */
const USED_AROUND = `
  SELECT max(used) FROM (
    SELECT at, total(amount) OVER (ORDER BY at RANGE :width - 1 PRECEDING) AS used
    FROM entries WHERE name = :name AND at > :at - :width AND at < :at + :width
  ) WHERE at > :at`;

const HAS_LATER = "SELECT 1 FROM entries WHERE name = :name AND at > :at AND at < :at + :width LIMIT 1";

export async function openCounts(): Promise<Counts> {
  const { connect } = await import("../stores/sqlite/open.ts");
  // With no path, SQLite makes a file that nothing else can open, and that is gone when the process ends.
  return countsIn(connect("").exec(SCHEMA));
}

function countsIn(db: Database): Counts {
  const query = (sql: string) => db.prepare<Window, number>(sql).pluck();
  const [before, around, hasLater, add] = [query(USED_BEFORE), query(USED_AROUND), query(HAS_LATER), db.prepare(ADD)];
  return {
    used(limit, at) {
      const window = windowOf(limit, at);
      return Math.max(before.get(window) ?? 0, (hasLater.get(window) && around.get(window)) || 0);
    },
    add(limits, at) {
      for (const limit of onePerCount(limits)) add.run({ ...windowOf(limit, at), amount: limit.amount });
    },
  };
}

/** Time does not matter to a limit with no window, so all its calls go in one entry. */
function windowOf(limit: Reservation, at: number): Window {
  const { windowMs } = limit;
  return { name: counterName(limit), at: windowMs === undefined ? 0 : Math.floor(at), width: windowMs ?? 1 };
}
