import { fileURLToPath } from "node:url";
import type { AgentOptions } from "bylaw";
import { postgres } from "bylaw/postgres";
import { server } from "bylaw/server";
import { connect } from "bylaw/temporal";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { receiver } from "../notify/support.ts";
import { bylaw } from "./support/cli.ts";
import { notifying } from "./support/notifying.mjs";
import { type PostgresServer, sql, startPostgres } from "./support/postgres.ts";
import { startTemporal, type TemporalServer } from "./support/temporal.ts";

let database: PostgresServer;
let temporal: TemporalServer;
beforeAll(async () => {
  [database, temporal] = await Promise.all([startPostgres(), startTemporal()]);
});
afterAll(() => Promise.all([database?.stop(), temporal?.stop()]));

function bank(db: string, notify?: AgentOptions["notify"]) {
  const bot = notifying({ notify, store: postgres(db) });
  onTestFinished(() => bot.close());
  return bot;
}

test("two senders share one outbox: each notification fails once, and is then delivered once", async () => {
  const db = await database.createDatabase();
  const hook = await receiver();
  const attemptsAt = (id: string) => hook.attempts.filter((each) => each.id === id).length;
  hook.answer = (response) => response.writeHead(attemptsAt(hook.attempts.at(-1)?.id ?? "") === 1 ? 503 : 204).end();
  const bots = [bank(db, hook.notify), bank(db, hook.notify)];
  const servers = bots.map((bot, i) => server(bot, { url: `https://${i}.example.com`, onError: () => {} }));
  onTestFinished(async () => void (await Promise.all(servers.map((each) => each.close()))));
  await Promise.all(Array.from({ length: 20 }, (_, i) => bots[i % 2].run("pay")));

  await hook.got(40);
  await vi.waitUntil(async () => (await sql(db, "SELECT 1 FROM bylaw_outbox")).length === 0, { timeout: 10_000 });
  expect([...new Set(hook.attempts.map(({ id }) => id))].map(attemptsAt)).toEqual(Array(20).fill(2));
  expect(new Set(hook.attempts.map(({ data }) => new URL(data.link).origin)).size).toBe(2);
});

test("a Temporal worker announces a wait and its lapse, and what a client without notify has decided", async () => {
  const db = await database.createDatabase();
  const hook = await receiver();
  const { address } = temporal;
  vi.stubEnv("NOTIFY", JSON.stringify({ ...hook.notify, serverUrl: "https://example.com" }));
  const file = fileURLToPath(new URL("support/notifying.mjs", import.meta.url));
  const worker = bylaw(["worker", file, "--db", db, "--temporal", address], "");
  vi.unstubAllEnvs();
  onTestFinished(() => void worker.process.kill("SIGKILL"));
  await worker.says("Ready");
  const bot = bank(db);
  const client = await connect(bot, { address });
  onTestFinished(() => client.close());

  const left = await client.start("bid");
  const denied = await client.start("pay");
  await vi.waitUntil(() => hook.attempts.some(({ data }) => data.run === denied.id), { timeout: 40_000 });
  const api = server(bot, { temporal: client });
  onTestFinished(() => api.close());
  const { cards } = await (await api.fetch(new Request(`http://127.0.0.1/api/cards?runs=${denied.id}`))).json();
  expect(Object.values(cards[0].grounds)).toMatchObject([{ hasReadings: true, held: [{ saw: expect.anything() }] }]);
  await client.decide(denied.id, { call_1: { deny: "No." } });

  const told = await hook.got(4);
  const about = (run: string) => told.filter(({ data }) => data.run === run).map(({ type }) => type);
  expect(about(left.id).sort()).toEqual(["call.lapsed", "call.waiting"]);
  expect(about(denied.id).sort()).toEqual(["call.decided", "call.waiting"]);
  expect(told[0].data.link).toBe(`https://example.com/?agent=bank#/inbox?run=${told[0].data.run}&call=call_1`);
});
