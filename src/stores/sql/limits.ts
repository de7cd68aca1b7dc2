// The counts of `limit` rules, as a ledger of numbered entries.
//
// Each entry holds the running total of its count, so the sum of a window is the difference of two rows, however many
// lie between them. An entry is numbered after the last one that its writer saw. Of two writers that saw the same one,
// the primary key refuses the second, which looks again. So no lock is ever held between statements.
import { createHash } from "node:crypto";
import { fromBillionths, toBillionths } from "../../base/decimal.ts";
import type { CallStarted, Counter } from "../../log/events.ts";
import { checkRoom, counterName, onePerCount, windowStart } from "../common.ts";
import type { LimitCounts } from "../store.ts";
import type { Database, LimitRow } from "./database.ts";
import { key } from "./schema.ts";

export type Reserves = NonNullable<CallStarted["reserves"]>;
type Row = Pick<LimitRow, "counter" | "n" | "at" | "amount" | "total"> & { role: "last" | "first" | "excluded" };

const COLUMNS = "counter, n, at, amount, total FROM bylaw_limits";

/** One statement, so that all its rows are from one moment. */
const READ_COUNT = `
  SELECT * FROM (SELECT 'last' AS role, ${COLUMNS} WHERE counter = $1 ORDER BY n DESC LIMIT 1) AS newest
  UNION ALL SELECT * FROM (SELECT 'first', ${COLUMNS} WHERE counter = $1 AND at > $2 ORDER BY at, n LIMIT 1) AS oldest
  UNION ALL SELECT 'excluded', ${COLUMNS} WHERE counter = $1 AND at > $2 AND released = 1
  UNION ALL SELECT 'excluded', ${COLUMNS} WHERE call_key = $3 AND released = 0`;

export function limitCounts(db: Database): LimitCounts {
  return {
    async used(counter, except = "") {
      await db.migrate();
      return fromBillionths((await readCount(db, counter, except, await db.time())).used);
    },
    async entries(counter, limit) {
      await db.migrate();
      const [test, names] =
        counter.per === undefined
          ? ["agent = $3 AND rule = $4", [key(counter.agent), key(counter.rule)]]
          : ["counter = $3", [counterId(counter)]];
      const rows = await db.query<LimitRow>(
        `SELECT * FROM bylaw_limits WHERE ${test} AND at > $1 AND released = 0 ORDER BY at DESC, n DESC LIMIT $2`,
        [windowStart(counter, await db.time()), limit, ...names],
      );
      return rows.map(({ call_key, per, amount, at }) => ({
        key: call_key,
        per: per === null ? undefined : JSON.parse(per),
        amount: fromBillionths(BigInt(amount)),
        at,
      }));
    },
    async release({ agent, rule }, call) {
      await db.migrate();
      const sql = `
        UPDATE bylaw_limits SET released = 1
        WHERE call_key = $1 AND agent = $2 AND rule = $3 AND released = 0 RETURNING n`;
      return (await db.query(sql, [key(call), key(agent), key(rule)])).length > 0;
    },
  };
}

/** The entries to add for a call, in the same order for every writer. Throws `limit_reached` if one has no room. */
export async function nextEntries(db: Database, { key: call, limits }: Reserves): Promise<LimitRow[]> {
  const now = await db.time();
  const counted = new Set(onePerCount(limits));
  const rows: LimitRow[] = [];
  for (const limit of limits) {
    const { used, last } = await readCount(db, limit, call, now);
    checkRoom(limit, used);
    if (!counted.delete(limit)) continue;
    const amount = toBillionths(limit.amount);
    rows.push({
      counter: counterId(limit),
      n: Number(last?.n ?? 0) + 1,
      // Times must rise with the numbers, even if the clock is set back.
      at: Math.max(now, last?.at ?? 0),
      amount: String(amount),
      total: String(BigInt(last?.total ?? 0) + amount),
      call_key: key(call),
      agent: key(limit.agent),
      rule: key(limit.rule),
      per: limit.per === undefined ? null : JSON.stringify(limit.per),
    });
  }
  return rows.sort((a, b) => (a.counter < b.counter ? -1 : 1));
}

async function readCount(db: Database, counter: Counter, except: string, now: number) {
  const [id, since] = [counterId(counter), windowStart(counter, now)];
  const rows = await db.query<Row>(READ_COUNT, [id, since, key(except)]);
  const [last, first] = ["last", "first"].map((role) => rows.find((row) => row.role === role));
  let used = first && last ? BigInt(last.total) - BigInt(first.total) + BigInt(first.amount) : 0n;
  for (const row of rows)
    if (row.role === "excluded" && row.counter === id && row.at > since) used -= BigInt(row.amount);
  return { used, last };
}

function counterId(counter: Counter): string {
  return createHash("sha256").update(counterName(counter)).digest("base64url").slice(0, 22);
}

/** The latest reservation that this process has queued for each count, in any store. */
const queues = new Map<string, Promise<unknown>>();

/** Runs this process's reservations of one count in turn, since all but one of a crowd would have to look again. */
export async function inTurn(db: Database, { limits }: Reserves, reserve: () => Promise<void>): Promise<void> {
  const names = limits.map((limit) => db.place + counterName(limit));
  const turn = Promise.allSettled(names.map((name) => queues.get(name))).then(reserve);
  for (const name of names) queues.set(name, turn);
  try {
    await turn;
  } finally {
    for (const name of names) if (queues.get(name) === turn) queues.delete(name);
  }
}
