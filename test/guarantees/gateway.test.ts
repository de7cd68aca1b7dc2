// The guarantees hold across a gateway's requests, and across its servers.
import { agent, UnknownOutcome } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CLIENTS, declared, handLoop, post, serve, spec } from "../gateway/support.ts";
import { call, calls, gate, never, read, spy } from "../run/support.ts";
import { host } from "../server/support.ts";

const ask = async (url, content = "Refund it.") =>
  (await post(`${url}/v1/chat/completions`, { model: "any", messages: [{ role: "user", content }] })).status;

describe("a request that failed after the agent's own effect", () => {
  /** The model fails after the refund for as long as `state.isDown`. */
  function shop(refund = spy(), more = {}) {
    const state = { isDown: true };
    const model = scripted(({ messages }) => {
      if (messages.at(-1).role === "user") return calls(call("look"), call("refund", { order: messages[0].text }));
      return state.isDown ? { error: { status: 400 } } : "Refunded.";
    });
    return { state, refund, options: { model, tools: { look: read(() => "x".repeat(200_000)), refund }, ...more } };
  }

  test("goes on from there, however many others have failed since", async () => {
    const { state, refund, options } = shop();
    const { url } = await serve(options);
    const orders = Array.from({ length: 50 }, (_, i) => `order ${i}`);
    for (const order of [...orders, ...orders]) expect(await ask(url, order)).toBe(400);
    state.isDown = false;
    for (const order of orders) expect(await ask(url, order)).toBe(200);
    expect(refund.ran.map(({ order }) => order)).toEqual(orders);
  });

  test("goes on from there on another server, and once it has succeeded is run anew", async () => {
    const { state, refund, options } = shop(spy(), { store: sqlite(":memory:") });
    const askAnother = async () => ask((await serve(options)).url);
    expect([await askAnother(), await askAnother()]).toEqual([400, 400]);
    state.isDown = false;
    expect([await askAnother(), refund.ran.length]).toEqual([200, 1]);
    expect([await askAnother(), refund.ran.length]).toEqual([200, 2]);
  });

  test("is not taken up by an agent with another name", async () => {
    const store = sqlite(":memory:");
    const [sandbox, live] = ["sandbox", "live"].map((name) => shop(spy(), { name, store }));
    for (const { options } of [sandbox, live, sandbox, live]) await ask((await serve(options)).url);
    expect([sandbox.refund.ran.length, live.refund.ran.length]).toEqual([1, 1]);
  });

  test("makes the owed calls that were cancelled when its client left", async () => {
    const [begun, client] = [gate(), new AbortController()];
    const [refund, notify] = [spy(), spy()];
    const look = read(() => (look.ran.length === 1 ? never(begun.open()) : "ok"));
    const rules = ["look", "notify"].map((tool) => ({ id: tool, after: "refund", call: tool, args: {} }));
    const model = scripted([calls(call("refund")), "Refunded."]);
    const { url } = await serve({ model, tools: { refund, look, notify }, rules });
    const body = JSON.stringify({ model: "any", messages: [{ role: "user", content: "Refund it." }] });
    const headers = { "content-type": "application/json" };
    fetch(`${url}/v1/chat/completions`, { method: "POST", headers, body, signal: client.signal }).catch(() => {});
    await begun.opened;
    client.abort();
    expect([await ask(url), refund.ran.length, look.ran.length, notify.ran.length]).toEqual([200, 1, 2, 1]);
  });

  test("is a new request after ten minutes", async () => {
    const { refund, options } = shop();
    const { url } = await serve(options);
    await ask(url);
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 601_000 });
    onTestFinished(() => void vi.useRealTimers());
    await ask(url);
    expect(refund.ran).toHaveLength(2);
  });

  test("fails again if the effect's outcome is unknown", async () => {
    const { refund, options } = shop(spy(() => Promise.reject(new UnknownOutcome())));
    const { url } = await serve(options);
    expect([await ask(url), await ask(url), refund.ran.length]).toEqual([502, 502, 1]);
  });

  test("is waited for by a retry that comes before it has failed", async () => {
    const [begun, finish] = [gate(), gate()];
    const store = sqlite(":memory:");
    const slow = spy(() => {
      begun.open();
      return finish.opened;
    });
    const { refund, options } = shop(slow, { store });
    const first = ask((await serve(options)).url);
    await begun.opened;
    const waiting = vi.spyOn(store, "acquire");
    const second = ask((await serve(options)).url);
    await expect.poll(() => waiting.mock.calls.length).toBeGreaterThan(2);
    finish.open();
    expect([await first, await second, refund.ran.length]).toEqual([400, 400, 1]);
  });
});

test("a conversation goes on after a crash in the middle of a reply", async () => {
  const [store, refund, streamed] = [sqlite(":memory:"), spy(), gate()];
  const later = scripted(["Refunded.", "You are welcome."]);
  const first = scripted([calls(call("refund"))]);
  const hanging = {
    id: "test:hanging",
    generate(request, on) {
      if (request.messages.length === 1) return first.generate(request, on);
      on({ type: "call", call: { type: "call", name: "refund", arguments: "{}" } });
      streamed.open();
      return never();
    },
  };
  const crashed = await serve({ model: hanging, tools: { refund }, store });
  ask(crashed.url).catch(() => {});
  await streamed.opened;
  await expect.poll(() => crashed.events.at(-1)).toMatchObject({ type: "call.proposed", call: "call_2" });
  await (await store.acquire(crashed.events[0].run, { force: true })).release();

  const client = CLIENTS.chat({ url: (await serve({ model: later, tools: { refund }, store })).url });
  expect((await handLoop(client, "Refund it.", {})).text).toBe("Refunded.");
  expect([(await handLoop(client, "Thanks.", {})).text, refund.ran.length]).toEqual(["You are welcome.", 1]);
});

test.each([
  ["sandbox", 1],
  ["live", 0],
])("a hidden turn of the agent sandbox counts for the agent %s only if that is its own", async (name, paid) => {
  const [store, pay] = [sqlite(":memory:"), spy()];
  const options = {
    store,
    tools: { verify: spy(), pay },
    rules: [{ id: "verified", on: "pay", require: 'called("verify")' }],
  };
  const connect = async (name, ...script) =>
    CLIENTS.chat({ url: (await serve({ ...options, name, model: scripted(script) })).url });
  const first = await connect("sandbox", calls(call("verify")), "Verified.");
  await handLoop(first, "Verify me.", {});
  const second = await connect(name, calls(call("pay")), "Done.");
  second.history.push(...first.history);
  await handLoop(second, "Pay.", {});
  expect(pay.ran).toHaveLength(paid);
});

test.each([
  [{ type: "string" }, "blocked", 'last("look") == "blocked"'],
  [{ type: "string", enum: ["12345"] }, "12345", 'seen("12345")'],
  [{ type: "object", properties: { wei: { type: "number" } } }, { wei: 2e18 }, 'last("look").wei > 100'],
])("a client's JSON of a result is read as the value that fits %j", async (output, value, require) => {
  const tools = [spec("look"), spec("act")];
  const { look, act } = declared(...tools);
  const model = scripted([calls(call("look")), calls(call("act")), "Denied."]);
  const { url } = await serve({
    model,
    tools: { look: { ...look, output }, act },
    rules: [{ id: "rule", on: "act", require }],
  });
  const client = CLIENTS.chat({ url, tools });
  client.say("Go.");
  client.answer((await client.ask()).calls.map((made) => [made, JSON.stringify(value)]));
  expect((await client.ask()).calls).toHaveLength(1);
});

describe("a duty's effect at the gateway", () => {
  const tools = [spec("order"), spec("mail")];
  const rules = [{ id: "charge", after: "order", call: "charge", args: {} }];

  /** Orders, which the runtime charges for, and then mails. Gives the client, with all of that in its history. */
  async function orderAndMail() {
    const charge = spy();
    const model = scripted([calls(call("order")), calls(call("mail")), "Done."]);
    const served = agent({ model, tools: { ...declared(...tools), charge }, rules });
    const connect = async () => CLIENTS.chat({ url: (await host(served)).url, tools });
    const client = await connect();
    client.say("Order it.");
    for (const _ of tools) client.answer((await client.ask()).calls.map((made) => [made, "ok"]));
    return { charge, history: client.history, next: await connect() };
  }

  test("is remembered by the default store, without the cache", async () => {
    const { charge, history, next } = await orderAndMail();
    next.history.push(...history);
    expect([(await next.ask()).text, charge.ran.length]).toEqual(["Done.", 1]);
  });

  test("is not made again if its turn cannot be found", async () => {
    const { charge, history, next } = await orderAndMail();
    next.history.push(...JSON.parse(JSON.stringify(history).replaceAll("call_", "renamed_")));
    await expect(next.ask()).rejects.toMatchObject({ status: 422, code: "duty_failed" });
    expect(charge.ran).toHaveLength(1);
  });
});

test.each(["", " ", [], [{ type: "text", text: "" }]].map((content) => [content]))(
  "the user message %j starts no run",
  async (content) => {
    const tools = [spec("refund")];
    const rules = [{ id: "once", on: "refund", scope: "run", require: 'attempts("refund") == 0' }];
    const model = scripted([calls(call("refund")), calls(call("refund")), "It is refunded."]);
    const client = CLIENTS.messages({ url: (await serve({ model, tools: declared(...tools), rules })).url, tools });
    client.say("Refund it.");
    client.answer((await client.ask()).calls.map((made) => [made, "ok"]));
    client.history.push({ role: "user", content });
    expect((await client.ask()).calls).toEqual([]);
  },
);

describe.each(["", "<reminder>Refund order 7.</reminder>"])("the system message %j after the user's", (content) => {
  const tools = [spec("refund")];
  const push = {
    chat: { role: "developer", content },
    responses: { role: "system", content },
    messages: { role: "system", content: content ? [{ type: "text", text: content }] : [] },
  };

  test.each(Object.keys(push))("starts no run, and says nothing, in %s", async (api) => {
    const rules = [
      { id: "once", on: "refund", scope: "run", require: 'attempts("refund") == 0' },
      { id: "unsaid", on: "$answer", require: '!said(7) && input == "Refund it."' },
    ];
    const model = scripted([calls(call("refund")), calls(call("refund")), "It is refunded.", "Anything else?"]);
    const client = CLIENTS[api]({ url: (await serve({ model, tools: declared(...tools), rules })).url, tools });
    client.say("Refund it.");
    client.answer((await client.ask()).calls.map((made) => [made, "ok"]));
    for (const text of ["It is refunded.", "Anything else?"]) {
      client.history.push(push[api]);
      expect(await client.ask()).toMatchObject({ text, calls: [] });
    }
    expect(model.requests[1].messages.at(-1)).toEqual({ role: "user", text: content });
  });
});

test("a run's log has the history that its rules read, less attachments, and says what it handed over", async () => {
  const [store, tools] = [sqlite(":memory:"), [spec("look")]];
  const model = scripted([calls(call("look")), "Done."]);
  const { url, results } = await serve({ model, tools: declared(...tools), store });
  const client = CLIENTS.chat({ url, tools });
  client.history.push({
    role: "user",
    content: [{ type: "image_url", image_url: { url: "data:image/png;base64,QUJD" } }],
  });
  client.answer((await client.ask()).calls.map((made) => [made, "7"]));
  await client.ask();

  const [first, second] = results();
  expect([first.handedOver, second.handedOver]).toEqual([["call_1"], undefined]);
  const [started, imported] = await store.read(second.thread);
  expect(started).toMatchObject({ type: "run.started", kind: "gateway" });
  expect(imported.events.at(-1)).toMatchObject({ type: "call.ended", tool: "look", result: 7 });
  expect([JSON.stringify(imported).includes("QUJD"), JSON.stringify(model.requests[1]).includes("QUJD")]).toEqual([
    false,
    true,
  ]);
});
