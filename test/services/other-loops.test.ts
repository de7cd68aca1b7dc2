// The gateway, a policy and the MCP proxy on one Postgres database.
import { policy } from "bylaw/policy";
import { postgres } from "bylaw/postgres";
import { scripted } from "bylaw/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { CLIENTS, call, declared, inbox, serve, spec } from "../gateway/support.ts";
import { LOOK_FIRST, TOOLS, talkShop, transcriptOf, turn } from "../gateway/talks.ts";
import { denial, shop } from "../mcp-proxy/support.ts";
import { type PostgresServer, startPostgres } from "./support/postgres.ts";

let server: PostgresServer;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server?.stop());

const REFUND = spec("refund", { order: { type: "string" } });
const ONCE = { id: "once", on: "refund", limit: { per: "args.order", max: 1 } };
const refunding = () =>
  scripted(({ messages }) => (messages.length === 1 ? { calls: [call("refund", { order: "A" })] } : "Done."));

test("a client that was sent away collects its confirmed and approved call from another server", async () => {
  const db = await server.createDatabase();
  const rules = [
    { id: "agrees", on: "refund", confirm: "Refund {{ args.order }}?" },
    { id: "sign-off", on: "refund", approve: true },
  ];
  const start = () => serve({ name: "shop", model: refunding(), tools: declared(REFUND), rules, store: postgres(db) });
  const [one, other] = [await start(), await start()];
  const client = CLIENTS.responses({ url: one.url, tools: [REFUND] });
  client.say("Refund A.");
  const { text, raw } = await client.ask();
  expect(text).toBe("Refund A?");

  const yes = { previous_response_id: raw.id, input: "yes" };
  const waiting = client.ask(yes).catch((error) => error);
  await inbox(other.url).next();
  await one.app.drain();
  expect((await waiting).status).toBe(503);
  await inbox(other.url).settle({ approve: true });
  const collected = await CLIENTS.responses({ url: other.url, tools: [REFUND] }).ask(yes);
  expect(collected.calls).toMatchObject([{ name: "refund", args: { order: "A" } }]);
});

test("a conversation is one transcript on two servers, and is pruned as a whole", async () => {
  const db = await server.createDatabase();
  const rules = [LOOK_FIRST, { id: "sure", on: "refund", confirm: "Sure?" }];
  const shops = [await talkShop({ store: postgres(db), rules }), await talkShop({ store: postgres(db), rules })];
  const history = [];
  for (const [i, text] of ["get_order A", "refund A", "yes"].entries()) {
    expect(await shops[0].store.prune(text === "yes" ? Date.now() + 1000 : 0)).toBe(0);
    const client = CLIENTS.chat({ url: shops[i % 2].url, tools: TOOLS });
    client.history.push(...history.splice(0));
    await turn(client, text, { user: "ada" });
    history.push(...client.history);
  }
  const results = (await transcriptOf(shops[1])).filter((line) => /^(get_order|refund):/.test(line));
  expect(results).toEqual(['get_order: {"id":"A","status":"paid"}', 'refund: "refunded A"']);
  expect(await shops[1].store.prune(Date.now() + 1000)).toBe(4);
});

test("one limit holds across a policy, the gateway and the MCP proxy", async () => {
  const db = await server.createDatabase();
  const options = () => ({ name: "shop", tools: declared(REFUND), rules: [ONCE], store: postgres(db) });
  const policies = [policy(options()), policy(options())];
  onTestFinished(() => Promise.all(policies.map((each) => each.close())));
  const check = async (order, i = 0) => (await policies[i % 2].check({ tool: "refund", args: { order } })).outcome;

  const outcomes = await Promise.all(Array.from({ length: 8 }, (_, i) => check("A", i)));
  expect(outcomes.filter((outcome) => outcome === "allowed")).toHaveLength(1);

  const client = CLIENTS.chat({ url: (await serve({ ...options(), model: refunding() })).url, tools: [REFUND] });
  client.say("Refund A.");
  expect((await client.ask()).calls).toEqual([]);

  const proxy = await shop([ONCE], {}, { store: postgres(db) });
  const mcp = await proxy.open();
  expect(await mcp.call("refund", { order: "A" })).toMatchObject(denial(""));
  await mcp.call("refund", { order: "B" });
  expect([proxy.effects, await check("B")]).toEqual([["refund B"], "denied"]);
});
