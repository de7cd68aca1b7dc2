// Each message of a conversation is stored once, and each run's history can be rebuilt as its rules read it.
import { scripted } from "bylaw/testing";
import fc from "fast-check";
import OpenAI from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { storedHistory } from "../../src/run/continuation.ts";
import { Runner } from "../../src/run/runner.ts";
import { CLIENTS, declared, spec } from "./support.ts";
import { clerk, get, LOOK_FIRST, newStore, TOOLS, talkShop, turn } from "./talks.ts";

const { stock } = declared(spec("stock", { id: { type: "string" } }));
const OPTIONS = {
  tools: { ...declared(...TOOLS), stock: { ...stock, readOnly: true, run: () => 3 } },
  rules: [LOOK_FIRST, { id: "sure", on: "refund", confirm: "Sure?" }],
  redact: ["card"],
};

/** Servers on one store, of which a request goes to the one that `pick` names. */
async function servers(count: number, options = OPTIONS) {
  const store = newStore();
  const shops = await Promise.all(Array.from({ length: count }, () => talkShop({ ...options, store })));
  const connect = (api: string, pick: () => number) => {
    const clients = shops.map(({ url }) => CLIENTS[api]({ url, tools: TOOLS }));
    const [first] = clients;
    const ask = async (extra) => {
      const chosen = clients[pick() % count];
      chosen.history.splice(0, Infinity, ...first.history);
      return chosen.ask(extra).finally(() => first.history.splice(0, Infinity, ...chosen.history));
    };
    return { ...first, ask };
  };
  return { store, url: shops[0].url, connect };
}

const TEXTS = [
  "Hi",
  "yes",
  "get_order A",
  "refund A",
  "get_order B, stock B",
  "stock A",
  "4242 4242 4242 4242",
  "Fail",
];

/** What clients do to their history between turns. `starts` are the places of the user's messages. */
const CHANGES = {
  none: () => {},
  back: (history, starts) => history.splice(starts.at(-1) ?? 0),
  truncate: (history, starts) => history.splice(0, starts[1] ?? 0),
  rewrite: (history, starts) =>
    starts.length > 0 && history.splice(starts.at(-1), 1, { role: "user", content: "Changed" }),
};

test("the history that is rebuilt from the store is the one that the rules read", async () => {
  const start = vi.spyOn(Runner.prototype, "start");
  onTestFinished(() => start.mockRestore());
  const { url, connect } = await servers(2);
  const step = fc.record({
    text: fc.constantFrom(...TEXTS),
    change: fc.constantFrom("none", "none", "none", ...Object.keys(CHANGES)),
    server: fc.nat(1),
  });
  let rebuilt = 0;
  const holds = async (api: string, user: string | undefined, steps) => {
    start.mockClear();
    let next = 0;
    const client = connect(api, () => next++);
    for (const { text, change, server } of steps) {
      const starts = client.history.flatMap(({ role, content }, i) =>
        role === "user" && typeof content === "string" ? i : [],
      );
      CHANGES[change](client.history, starts);
      next = server;
      await turn(client, text, { user }).catch((error) => expect(error.message).toContain("bad_request"));
    }
    for (const [, { id, history, imported }] of start.mock.calls) {
      const { events } = await get(`${url}/api/runs/${id}`);
      expect(events[1].events).toEqual(storedHistory(history));
      if (imported?.continues.base) rebuilt++;
    }
  };
  const api = fc.constantFrom(...Object.keys(CLIENTS));
  const steps = fc.array(step, { minLength: 4, maxLength: 8 });
  const numRuns = Number(process.env.BYLAW_CASES ?? 6);
  await fc.assert(fc.asyncProperty(api, fc.constantFrom("ada", undefined), steps, holds), { seed: 17, numRuns });
  expect(rebuilt).toBeGreaterThan(numRuns);
});

test.each([
  { name: "on one server" },
  { name: "on two, with stored responses", api: "responses", count: 2 },
  { name: "where the client keeps only its last turns", change: (history) => history.splice(0, history.length - 16) },
  { name: "while others begin with the same words", hasOthers: true },
])("a later turn stores no more than an early one, $name", async ({ api = "chat", count = 1, change, hasOthers }) => {
  const { store, connect } = await servers(count, { rules: [LOOK_FIRST] });
  let requests = 0;
  const client = connect(api, () => Math.floor(requests++ / 3));
  await turn(client, "Hi", { user: "ada" });
  const message = "please ".repeat(100);
  for (let i = 10; i < 22; i++) {
    change?.(client.history);
    if (hasOthers)
      await turn(
        connect(api, () => 0),
        "Hi",
      );
    await turn(client, `get_order ${i} ${message}`, { user: "ada" });
  }
  const stored = [];
  for (const { id } of (await store.listRuns()).filter(({ user }) => user).reverse())
    stored.push(JSON.stringify([await store.read(id), await store.read(id.replace("gw_", "gateway-response:"))]));
  const size = (from: number) => stored.slice(from, from + 6).join("").length;
  expect(size(19) / size(7)).toBeLessThan(1.1);
  expect(stored.at(-1)).not.toContain(`get_order 18 ${message}`);
});

test("a response whose input was stored in parts can be gone on from, on another server", async () => {
  const shop = await talkShop();
  const client = CLIENTS.responses({ url: shop.url });
  await turn(client, "One");
  await turn(client, "Two");
  const { replies } = await turn(client, "Three");
  const { url, model } = await talkShop({ store: shop.store, model: scripted(clerk) });
  const { responses } = new OpenAI({ baseURL: `${url}/v1`, apiKey: "unused" });
  await responses.create({ model: "any", input: "Four", previous_response_id: replies[0].raw.id });
  const said = model.requests[0].messages.map((message) => message.text ?? message.parts[0].text);
  expect(said).toEqual(["One", "Re: One", "Two", "Re: Two", "Three", "Re: Three", "Four"]);
});
