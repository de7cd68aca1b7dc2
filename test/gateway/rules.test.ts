import { scripted } from "bylaw/testing";
import { describe, expect, test, vi } from "vitest";
import { ACCEPT, CLIENTS, call, declared, FORMS, handLoop, reject, serve, spec } from "./support.ts";

const refund = spec("refund", { order: { type: "integer" } });
const balance = spec("balance");
const tools = [refund, balance];
const refunds = (...orders: number[]) => ({ calls: orders.map((order) => call("refund", { order })) });

describe.each(FORMS)("$name", (form) => {
  test("a judge's denial reaches the model, and not the client", async () => {
    const model = scripted([refunds(1), { reasoning: "Order 1 is barred.", ...refunds(2) }, "Refunded."]);
    const reviewer = scripted([reject("Order 1 was never mentioned."), ACCEPT]);
    const rules = [{ id: "asked", on: "refund", judge: "The user asked for this refund." }];
    const { url } = await serve({ model, reviewer, rules, tools: declared(refund) });

    const { received, replies } = await handLoop(form.connect({ url, tools }), "Refund order 2.", {});
    expect(received).toEqual([["refund", { order: 2 }]]);
    expect(JSON.stringify(replies)).not.toContain("Order 1");
    expect(JSON.stringify(model.requests[2]?.messages)).toContain("Order 1 was never mentioned.");
  });

  test("only a draft that keeps the principles and the answer guards is sent", async () => {
    const model = scripted([{ reasoning: "Kirk, say.", text: "see TICKET-4821." }, "A Kirk joke.", "A Dalek joke."]);
    const reviewer = scripted([reject("Kirk is from Star Trek."), ACCEPT]);
    const rules = [{ id: "no-tickets", on: "$answer", require: '!answer.matches("TICKET-[0-9]{4}")' }];
    const { url } = await serve({ model, reviewer, rules, principles: ["No Star Trek."] });

    const { text, replies } = await handLoop(form.connect({ url }), "A joke?", {});
    expect(text).toBe("A Dalek joke.");
    expect(JSON.stringify(replies)).not.toMatch(/Kirk|TICKET/);
  });

  test("a model that never complies gives a 422 that quotes no draft", async () => {
    const { url } = await serve({
      model: scripted(() => "A Kirk joke."),
      reviewer: scripted(() => reject("Kirk is from Star Trek.")),
      principles: ["No Star Trek."],
    });
    const error = await handLoop(form.connect({ url }), "A joke?", {}).catch((error) => error);
    expect(error).toMatchObject({ status: 422, message: expect.stringContaining("principle_broken") });
    expect(error.message).not.toContain("Kirk");
  });

  test("the agent's own tool runs once in the server, and later rules still read its result", async () => {
    const run = vi.fn(() => ({ refundable: [2] }));
    const model = scripted([
      { calls: [call("policy")] },
      { calls: [call("balance")] },
      refunds(1),
      refunds(2),
      "Done.",
    ]);
    const { url } = await serve({
      model,
      tools: { policy: { description: "Which orders may be refunded", run }, ...declared(refund) },
      rules: [{ id: "in-policy", on: "refund", require: 'args.order in last("policy").refundable' }],
    });

    const { received } = await handLoop(form.connect({ url, tools }), "Refund me.", {});
    expect(received.map(([name, args]) => [name, args.order])).toEqual([
      ["balance", undefined],
      ["refund", 2],
    ]);
    expect(run).toHaveBeenCalledOnce();
  });

  test("a call is not passed on the strength of a result that the client has yet to give", async () => {
    const model = scripted([refunds(1, 1), "Done."]);
    const rules = [{ id: "once", on: "refund", require: 'count("refund") == 0' }];
    const { url } = await serve({ model, rules, tools: declared(refund) });
    const { received } = await handLoop(form.connect({ url, tools }), "Refund me.", {});
    expect(received).toEqual([["refund", { order: 1 }]]);
  });
});

test("a duty on the agent's own tool is done after the client's result", async () => {
  const run = vi.fn();
  const { url } = await serve({
    model: scripted([refunds(7), "Done."]),
    tools: { record: { description: "Audit", input: refund.parameters, run }, ...declared(refund) },
    rules: [{ id: "audit", after: "refund", call: "record", with: { order: "trigger.args.order" } }],
  });
  await handLoop(CLIENTS.chat({ url, tools }), "Refund me.", {});
  expect(run.mock.calls.map(([args]) => args)).toEqual([{ order: 7 }]);
});

test("the agent's own effect waits for a client's call that comes before it", async () => {
  const order: string[] = [];
  const notify = call("notify");
  const { url } = await serve({
    model: scripted([{ calls: [call("refund", { order: 1 }), notify] }, { calls: [notify] }, "Done."]),
    tools: { notify: { description: "Tell the customer", run: () => order.push("notify") } },
  });
  await handLoop(CLIENTS.chat({ url, tools }), "Refund me.", { refund: () => order.push("refund") });
  expect(order).toEqual(["refund", "notify"]);
});

test("a call that never had its turn is not handed over unchecked", async () => {
  const hang = { description: "Never ends", timeoutMs: 1, run: () => new Promise(() => {}) };
  const { url } = await serve({
    model: scripted([{ calls: [call("hang"), call("refund", { order: 1 })] }]),
    tools: { hang, ...declared(refund) },
    rules: [{ id: "never", on: "refund", require: "false" }],
  });
  await expect(handLoop(CLIENTS.chat({ url, tools }), "Refund me.", {})).rejects.toMatchObject({
    status: 502,
    code: "outcome_unknown",
  });
});

test("a result that matches toolErrors satisfies no rule", async () => {
  const model = scripted([{ calls: [call("balance")] }, refunds(1), "I could not check."]);
  const rules = [{ id: "checked", on: "refund", require: 'called("balance")' }];
  const { url } = await serve({ model, rules, tools: declared(...tools) }, { toolErrors: /^"Error/ });
  const { received } = await handLoop(CLIENTS.chat({ url, tools }), "Refund me.", { balance: () => "Error: down" });
  expect(received).toEqual([["balance", {}]]);
});

test("a rule on every tool binds those that only the client knows", async () => {
  const rules = [{ id: "read-only", on: "*", require: 'tool == "balance"' }];
  const { url } = await serve({
    model: scripted([refunds(1), { calls: [call("balance")] }, "Done."]),
    rules,
    tools: declared(balance),
  });
  expect((await handLoop(CLIENTS.chat({ url, tools }), "Refund me.", {})).received).toEqual([["balance", {}]]);
});

test("a call must fit the agent's schema as well as the client's, and name a tool that the client declared", async () => {
  const model = scripted([refunds(500), { calls: [call("balance")] }, refunds(5), "Done."]);
  const { url } = await serve({ model, tools: declared(spec("refund", { order: { maximum: 99 } }), balance) });
  const { received } = await handLoop(CLIENTS.chat({ url, tools: [refund] }), "Refund me.", {});
  expect(received).toEqual([["refund", { order: 5 }]]);
});

test("an integer too large for a double is never rounded, either way", async () => {
  const order = "7301234567890123457";
  const model = scripted([
    { calls: [call("balance")] },
    { calls: [{ tool: "refund", raw: `{"order":${order}}` }] },
    "No.",
  ]);
  const client = CLIENTS.chat({ url: (await serve({ model })).url, tools });
  client.say("Refund me.");
  client.answer((await client.ask()).calls.map((made) => [made, `{"order":${order}}`]));
  expect(await client.ask()).toMatchObject({ text: "No.", calls: [] });
  expect(model.requests[1]?.messages.at(-1)).toMatchObject({ text: `{"order":${order}}` });
});

test("rules read the context of the caller's token", async () => {
  const rules = [{ id: "staff", on: "refund", require: 'context.caller == "desk"' }];
  const tokens = ["desk", "kiosk"].map((name) => ({ name, token: `${name}-secret`, role: "caller" as const }));
  const model = scripted(({ messages }) => (messages.length === 1 ? refunds(1) : "Done."));
  const { url } = await serve({ model, rules, tools: declared(refund) }, { tokens });
  const ask = (apiKey: string) => handLoop(CLIENTS.messages({ url, tools, apiKey }), "Refund me.", {});
  expect((await ask("desk-secret")).received).toHaveLength(1);
  expect((await ask("kiosk-secret")).received).toHaveLength(0);
});
