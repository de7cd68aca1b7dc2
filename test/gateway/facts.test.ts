// fresh(), limits and groups of tools, where the client runs the tools.
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { PAID, refund, SECRET, shopTools } from "../rules/shop.ts";
import { calls, spy } from "../run/support.ts";
import { CLIENTS, call, declared, FORMS, handLoop, serve, spec } from "./support.ts";

const REFUND = spec("refund", { order: { type: "string" }, amount: { type: "number" } });
const GET = spec("get_order", { id: { type: "string" } });
const paid = { id: "paid", on: "refund", require: PAID, message: "Not paid." };
const once = { id: "once", on: "refund", limit: { per: "args.order", max: 1 } };
const lastResult = (model, request) => model.requests[request].messages.at(-1).text;
const ordersIn = ({ received }) => received.map(([name, { order, id }]) => `${name} ${order ?? id}`);

test.each(FORMS)("$name: a rule reads with the agent's own code, and the client sees none of it", async (form) => {
  const { get_order } = shopTools({ A: SECRET });
  const model = scripted([calls(refund("A")), calls(refund("B")), "Done."]);
  const { url } = await serve({ model, rules: [paid], tools: { get_order, ...declared(REFUND) } });
  const done = await handLoop(form.connect({ url, tools: [REFUND, GET] }), "Go.", {});
  expect(ordersIn(done)).toEqual(["refund B"]);
  expect(JSON.stringify([done.replies, model.requests])).not.toContain(SECRET);
});

test("with no code, the client's latest result of that very call stands in, and a denial names the call", async () => {
  const look = (id) => calls(call("get_order", { id }));
  const model = scripted([calls(refund("A")), look("B"), calls(refund("A")), look("A"), calls(refund("A")), "Done."]);
  const tools = declared(REFUND, GET);
  tools.get_order.readOnly = true;
  const { url } = await serve({ model, rules: [paid], tools });
  const done = await handLoop(CLIENTS.chat({ url, tools: [REFUND, GET] }), "Go.", {
    get_order: () => ({ status: "paid" }),
  });
  expect(ordersIn(done)).toEqual(["get_order B", "get_order A", "refund A"]);
  expect(lastResult(model, 1)).toMatch(
    /^Denied, not run: Not paid. Call get_order with {"id":"A"} first. Make that call/,
  );
  expect(model.requests[1].toolChoice).toEqual([{ name: "get_order", args: { id: "A" } }]);
});

test("no read is made while an earlier effect of the reply is with the client", async () => {
  const model = scripted([calls(refund("A"), refund("A")), "Done."]);
  const { url } = await serve({
    model,
    rules: [paid],
    tools: { get_order: shopTools().get_order, ...declared(REFUND) },
  });
  expect(ordersIn(await handLoop(CLIENTS.chat({ url, tools: [REFUND] }), "Go.", {}))).toEqual(["refund A"]);
  expect(lastResult(model, 1)).toContain("has to wait for the result of refund");
});

test("what a duty's read decided holds on another server", async () => {
  const [store, orders] = [sqlite(":memory:"), {}];
  const when = 'fresh("get_order", {"id": "A"}).status != "paid"';
  const options = {
    name: "shop",
    store,
    tools: { get_order: shopTools(orders).get_order, mail: spy(), ...declared(REFUND) },
  };
  const rules = [{ id: "tell", when, call: "mail", args: {} }];
  const open = async (step) => (await serve({ ...options, rules, model: scripted([step]) })).url;
  const first = CLIENTS.chat({ url: await open(calls(refund())), tools: [REFUND] });
  first.say("Go.");
  first.answer([[(await first.ask()).calls[0], "{}"]]);
  orders.A = "refunded";
  const second = CLIENTS.chat({ url: await open("Done."), tools: [REFUND] });
  second.history.push(...first.history);
  expect([(await second.ask()).text, options.tools.mail.ran]).toEqual(["Done.", []]);
});

test("a call counts when it is handed over, across conversations and servers, and not again as history", async () => {
  const store = sqlite(":memory:");
  const rules = [once, { id: "all", on: "refund", limit: { max: 4 } }];
  const converse = async (...replies) => {
    const { url } = await serve({
      name: "shop",
      model: scripted([...replies, "Done."]),
      store,
      rules,
      tools: declared(REFUND),
    });
    return ordersIn(await handLoop(CLIENTS.chat({ url, tools: [REFUND] }), "Go.", {}));
  };
  expect(await converse(calls(refund("A"), refund("A"), refund("B")), calls(refund("C")))).toHaveLength(3);
  expect(await converse(calls(refund("B"), refund("D"), refund("E")))).toEqual(["refund D"]);
});

test("a call is released if the request fails before the client is sent it", async () => {
  const store = sqlite(":memory:");
  const acquire = store.acquire;
  const stop = new AbortController();
  // The client leaves while the reservation is being stored.
  store.acquire = async (...args) => {
    const lease = await acquire(...args);
    const append = async (events, options) => {
      await lease.append(events, options);
      if (events[0].reserves) stop.abort();
    };
    return { append, renew: () => lease.renew(), release: () => lease.release() };
  };
  const model = scripted(() => calls(refund("A")));
  const { app, results } = await serve({ model, store, rules: [once], tools: declared(REFUND) });
  const body = JSON.stringify({
    model: "any",
    messages: [{ role: "user", content: "Go." }],
    tools: [{ type: "function", function: REFUND }],
  });
  const send = (signal?) =>
    app.fetch(new Request("http://127.0.0.1/v1/chat/completions", { method: "POST", body, signal }));
  await send(stop.signal);
  expect((await (await send()).json()).choices[0].message.tool_calls).toHaveLength(1);
  expect(results().map(({ status }) => status)).toEqual(["aborted", "done"]);
});

test("$effects has the tools that the agent does not declare, and a declared tool keeps its tags", async () => {
  const tools = declared(GET);
  Object.assign(tools.get_order, { readOnly: true, tags: ["untrusted"] });
  const rules = [{ id: "a", on: "$effects", require: 'attempts("$effects") < 1 || !exposed("tag:untrusted")' }];
  const look = calls(call("get_order", { id: "A" }));
  const model = scripted([calls(refund("A")), look, look, calls(refund("B")), "Done."]);
  const { url } = await serve({ model, rules, tools });
  const client = CLIENTS.chat({ url, tools: [REFUND, GET] });
  const ask = client.ask;
  client.ask = () => ask({ parallel_tool_calls: false });
  expect(ordersIn(await handLoop(client, "Go.", {}))).toEqual(["refund A", "get_order A", "get_order A"]);
});

test("a hidden tool is not offered, and a request that declares its name is refused", async () => {
  const model = scripted(["Done."]);
  const { url } = await serve({ model, tools: { ...declared(REFUND), risk: spy(undefined, { hidden: true }) } });
  await handLoop(CLIENTS.chat({ url, tools: [REFUND] }), "Go.", {});
  expect(model.requests[0].tools.map(({ name }) => name)).toEqual(["refund"]);
  await expect(handLoop(CLIENTS.chat({ url, tools: [spec("risk")] }), "Go.", {})).rejects.toMatchObject({
    status: 400,
  });
});
