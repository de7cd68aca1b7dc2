import { createHash } from "node:crypto";
import { copyFileSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import { agent, forget } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test } from "vitest";
import { CLIENTS, serve } from "../gateway/support.ts";
import { latch, shop } from "../mcp-proxy/support.ts";
import { call, calls, outcomes, spy } from "../run/support.ts";
import { scratch } from "../stores/support/scratch.ts";
import { filesWith } from "./support.ts";

function place(options?: object) {
  const path = scratch("runs.db");
  const store = sqlite(path, options);
  onTestFinished(() => store.close());
  return { path, store, holding: (text: string) => filesWith(dirname(path), text) };
}

const CAP = { id: "cap", on: "refund", limit: { per: "context.customer", max: 1 } };

function refunder(store, rules: object[] = [CAP]) {
  const model = scripted((request) => (request.messages.at(-1).role === "user" ? calls(call("refund")) : "Done."));
  const clerk = agent({ name: "clerk", model, tools: { refund: spy() }, rules, store });
  return (customer: string, more = {}) => clerk.run("Refund it.", { context: { customer }, owner: customer, ...more });
}

test("an owner's threads and sub-runs leave no byte in the files of a store that stays open", async () => {
  const { path, store, holding } = place();
  const echo = (request) => `About ${request.messages.findLast(({ role }) => role === "user").text}`;
  const helper = agent({ model: scripted(echo) });
  const model = scripted((request) => {
    const { role, text } = request.messages.at(-1);
    return role === "user" ? calls(call("ask", { input: text }), call("refund", { memo: text })) : echo(request);
  });
  const tools = { ask: helper.asTool({ description: "Asks" }), refund: spy() };
  const rules = [
    { ...CAP, limit: { ...CAP.limit, max: 99 } },
    { id: "sign", on: "refund", approve: true },
  ];
  const clerk = agent({ name: "clerk", model, tools, rules, store });
  // Summaries are rewritten at each pause, long texts take pages of their own, and the two people's rows share pages.
  for (let i = 0; i < 12; i++) {
    for (const who of ["zelda", "quincy"]) {
      const how = { thread: `${who}-${i % 3}`, owner: `${who}@example.com`, context: { customer: `${who}-id` } };
      const { id, pending } = await clerk.run(`${who} writes. `.repeat(i % 4 === 0 ? 900 : 1 + i), how);
      await clerk.resume(id, { decisions: { [pending[0].call]: { approve: true } } });
    }
  }
  const kept = await store.read("quincy-1");
  expect(holding("zelda")).not.toEqual([]);

  const other = sqlite(path);
  const forgotten = await forget(other, { owner: "zelda@example.com" });
  expect(forgotten).toMatchObject({ runs: 24, unfinished: [] });
  expect(forgotten.threads).toEqual(expect.arrayContaining(["zelda-0", "zelda-1", "zelda-2"]));
  expect(holding("zelda")).toEqual([]);
  expect(await store.read("quincy-1")).toEqual(kept);
  expect(await store.listRuns()).toHaveLength(24);
  await other.close();
});

test("no word that was erased or redacted is in the search index or its file, and other people's are still found", async () => {
  const { store, holding } = place();
  const model = scripted((request) => `Noted: ${request.messages.at(-1).text}`);
  const clerk = agent({ model, redact: ["card"], store });
  // The index stores a word less the start that it shares with the one before, so these begin like no other.
  await clerk.run("Жасмин pays with 4242424242424242", { owner: "ann" });
  for (let i = 0; i < 20; i++) await clerk.run(`水仙 writes ${i}`, { owner: "bo" });
  const found = async (words: string) => (await store.index.find({ words })).length;
  expect([await found("жасмин"), await found("4242"), holding("42424242")]).toEqual([1, 0, []]);
  expect(holding("жасмин")).not.toEqual([]);
  await forget(store, { owner: "ann" });
  expect([await found("жасмин"), holding("асмин"), await found("水仙")]).toEqual([0, [], 20]);
});

test("what was pruned earlier is scrubbed too, even if no thread is left to erase", async () => {
  const { store, holding } = place();
  await refunder(store)("zelda");
  await store.prune(Date.now() + 1000);
  expect(holding("zelda")).not.toEqual([]);
  expect(await forget(store, { owner: "zelda" })).toEqual({ threads: [], runs: 0, unfinished: [] });
  expect(holding("zelda")).toEqual([]);
});

test("a store in format 1 loses the copy that its gateway kept of a turn", async () => {
  const path = scratch("runs.db");
  copyFileSync("test/stores/fixtures/format-1-office.db", path);
  const store = sqlite(path);
  const { thread } = (await store.listRuns()).at(-1);
  expect(filesWith(dirname(path), "gateway-turn:")).not.toEqual([]);
  expect(await forget(store, { thread: [thread, "sub-agent"] })).toMatchObject({ runs: 3 });
  expect([filesWith(dirname(path), "gateway-turn:"), filesWith(dirname(path), thread)]).toEqual([[], []]);
  await store.close();
});

test("a response that was stored before format 4 goes with its request's thread", async () => {
  const path = scratch("runs.db");
  copyFileSync("test/stores/fixtures/format-2-office.db", path);
  const old = new Sqlite(path);
  const thread = old.prepare("SELECT name FROM bylaw_runs WHERE name LIKE 'gw%'").pluck().get() as string;
  old.prepare("INSERT INTO bylaw_threads (name) VALUES (?)").run(`gateway-response:${thread.slice(-16)}`);
  old.close();
  const store = sqlite(path);
  await forget(store, { thread });
  expect(filesWith(dirname(path), "gateway-response:")).toEqual([]);
  await store.close();
});

describe("a limit", () => {
  test("is not freed, and its entry no longer says whose it is", async () => {
    const { store, holding } = place();
    const refund = refunder(store);
    await refund("zelda");
    const listed = () => store.limits.entries({ agent: "clerk", rule: "cap" }, 9);
    expect(await listed()).toMatchObject([{ per: "zelda", amount: 1 }]);
    await forget(store, { owner: "zelda" });
    expect([await listed(), holding("zelda")]).toMatchObject([[{ per: undefined, amount: 1 }], []]);
    expect([outcomes(await refund("zelda")), outcomes(await refund("quincy"))]).toEqual([["denied"], ["ok"]]);
  });

  test("under a secret, cannot be found by hashing a guess", async () => {
    const guess = createHash("sha256").update('["clerk","cap","zelda"]').digest("base64url").slice(0, 22);
    const [plain, keyed] = [place(), place({ limitSecret: "pepper" })];
    for (const { store } of [plain, keyed]) await refunder(store)("zelda");
    expect([plain.holding(guess).length > 0, keyed.holding(guess), keyed.holding("pepper")]).toEqual([true, [], []]);
    expect(outcomes(await refunder(sqlite(keyed.path, { limitSecret: "pepper\r\n" }))("zelda"))).toEqual(["denied"]);
  });

  test.each([
    ["pepper", undefined],
    ["pepper", "salt"],
    [undefined, "pepper"],
  ])("counted under the secret %s lets nothing through under %s", async (first, second) => {
    const { path, store } = place({ limitSecret: first });
    await refunder(store)("zelda");
    const result = await refunder(sqlite(path, { limitSecret: second }))("zelda");
    expect(outcomes(result)).not.toContain("ok");
    expect(result).toMatchObject({
      status: "failed",
      error: { code: "store_incompatible", message: expect.stringContaining("BYLAW_LIMIT_SECRET") },
    });
  });
});

describe("unfinished runs", () => {
  test("a paused one is erased, named, and can no longer be approved", async () => {
    const { store } = place();
    const { id } = await refunder(store, [{ id: "sign", on: "refund", approve: true }])("zelda", { thread: "t" });
    expect(await forget(store, { thread: "t" })).toEqual({ threads: ["t"], runs: 1, unfinished: [id] });
    const resuming = agent({ name: "clerk", model: scripted([]), store }).resume(id);
    await expect(resuming).rejects.toMatchObject({ code: "run_not_found" });
  });

  test("one in progress stops the whole erasure", async () => {
    const { store } = place();
    await refunder(store)("zelda");
    const [started, finish] = [latch(), latch()];
    const tools = { refund: spy(() => Promise.resolve(started.open()).then(() => finish.opened)) };
    const model = scripted([calls(call("refund")), "Done."]);
    const running = agent({ model, tools, store }).run("Again.", { owner: "zelda" });
    await started.opened;
    await expect(forget(store, { owner: "zelda" })).rejects.toMatchObject({ code: "thread_busy" });
    finish.open();
    expect(await running).toMatchObject({ status: "done" });
    expect(await store.listRuns()).toHaveLength(2);
  });

  test("a sub-agent's thread is refused, since its parent would do its work again", async () => {
    const { store } = place();
    const tools = { ask: agent({ model: scripted(["Paid."]) }).asTool({ description: "Asks" }) };
    const model = scripted([calls(call("ask", { input: "Pay." })), "Done."]);
    const { id } = await agent({ model, tools, store }).run("Go.", { thread: "top" });
    await expect(forget(store, { thread: `${id}.call_1` })).rejects.toThrow(/sub-agent's thread.*"top"/);
    expect(await store.listRuns()).toHaveLength(2);
  });
});

test("a reader that keeps the WAL alive is reported, and a second try scrubs it", async () => {
  const { path, store, holding } = place();
  await refunder(store)("zelda");
  const reader = new Sqlite(path);
  reader.exec("BEGIN; SELECT count(*) FROM bylaw_events");
  await expect(forget(store, { owner: "zelda" })).rejects.toThrow(/Another program is reading.*Try again/);
  reader.close();
  await forget(store, { owner: "zelda" });
  expect(holding("zelda")).toEqual([]);
});

test.each([
  [{}, /either "thread" or "owner"/],
  [{ thread: "a", owner: "b" }, /either "thread" or "owner"/],
  [{ owner: "" }, /owner.*a name/],
  [{ threads: ["a"] }, /Did you mean "thread"/],
])("%j is refused", async (options, message) => {
  await expect(forget(place().store, options)).rejects.toThrow(message);
});

describe("a running server", () => {
  const tokens = ["zelda", "quincy"].map((name) => ({ name, token: `${name}-token`, role: "caller" as const }));

  test("no longer serves a forgotten response, and still serves other people's", async () => {
    const { path, store, holding } = place();
    const model = scripted(() => "Noted.");
    const { url } = await serve({ model, store }, { tokens });
    const ask = (who: string, input: string, previous_response_id?: string) =>
      new OpenAI({ baseURL: `${url}/v1`, apiKey: `${who}-token` }).responses.create({
        model: "any",
        input,
        previous_response_id,
      });
    const [hers, his] = [await ask("zelda", "I live in Elm Street."), await ask("quincy", "I live in Oak Lane.")];
    await ask("zelda", "Where do I live?", hers.id);

    await forget(sqlite(path), { owner: "zelda" });
    expect(holding("Elm Street")).toEqual([]);
    model.requests.length = 0;
    await expect(ask("zelda", "Where?", hers.id)).rejects.toMatchObject({ code: "previous_response_not_found" });
    await ask("quincy", "Where?", his.id);
    expect(JSON.stringify(model.requests)).toMatch(/^(?!.*Elm Street).*Oak Lane/);
  });

  test("does not put a forgotten turn before the model when its client goes on", async () => {
    const { path, store, holding } = place();
    const model = scripted([calls(call("address")), "Found it.", "Yes.", "No."]);
    const { url } = await serve({ model, store, tools: { address: spy(() => "Elm Street") } }, { tokens });
    const client = CLIENTS.chat({ url, apiKey: "zelda-token" });
    const sent = async (text: string) => {
      client.say(text);
      await client.ask();
      return JSON.stringify(model.requests.at(-1));
    };
    await sent("Look me up.");
    expect(await sent("Do you know it?")).toContain("Elm Street");
    await forget(sqlite(path), { owner: "zelda" });
    expect(await sent("And now?")).not.toContain("Elm Street");
    expect(holding("Elm Street")).toEqual([]);
  });

  test("an MCP thread takes with it the calls that were made while it was paused", async () => {
    const { store, holding } = place();
    const served = await shop([{ id: "sign", on: "refund", approve: true }], {}, { store });
    const { call } = await served.open();
    const refunding = call("refund", { order: "first-order" });
    const { id, decide } = await served.paused();
    await call("get_order", { order: "second-order" });
    await decide({ approve: true });
    await refunding;
    const { thread } = await store.findRun(id);
    expect((await forget(store, { thread })).threads).toEqual([thread, `${thread}+${id}`]);
    expect(holding("-order")).toEqual([]);
  });
});
