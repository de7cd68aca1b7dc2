// A duty never brings an effect about twice, and never lets a trigger go unmet in silence.
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, calls, decide, outcomes, restartable, spy } from "../run/support.ts";

const fails = () => Promise.reject(new Error("The connection dropped."));
const chargeAfterShip = { id: "charge", after: "ship", call: "charge", args: {} };
const failed = { status: "rejected", error: { code: "duty_failed", message: expect.stringContaining('"charge"') } };

describe("an owed effect that fails", () => {
  test("is made once", async () => {
    const tools = { ship: spy(), charge: spy(fails) };
    const result = await agent({ model: scripted([calls(call("ship"))]), tools, rules: [chargeAfterShip] }).run("Go");
    expect([result, tools.charge.ran.length]).toMatchObject([failed, 1]);
  });

  test.each([{}, { idempotent: true }, { readOnly: true }])("is made once by a sub-agent marked %j", async (marks) => {
    const refund = spy();
    const model = scripted(({ messages }) =>
      messages.length === 1 ? calls(call("refund")) : { error: { status: 529 } },
    );
    const charge = { ...agent({ model, tools: { refund } }).asTool({ description: "A clerk" }), ...marks };
    const rules = [{ ...chargeAfterShip, args: { input: "Charge." } }];
    const result = await agent({ model: scripted([calls(call("ship"))]), tools: { ship: spy(), charge }, rules }).run(
      "Go",
    );
    expect([result, refund.ran.length]).toMatchObject([failed, 1]);
  });

  test.each([
    ["the runtime could make it", chargeAfterShip],
    ["only the model can make it", { ...chargeAfterShip, args: undefined }],
  ])("in the model's hands is neither made nor asked for again, where %s", async (_, rule) => {
    const tools = { ship: spy(), charge: spy(fails, { idempotent: true }) };
    const model = scripted([calls(call("ship"), call("charge", { memo: "Thanks" })), "Sorry."]);
    const result = await agent({ model, tools, rules: [rule] }).run("Go");
    expect([result, tools.charge.ran.length]).toMatchObject([failed, 1]);
    expect(JSON.stringify(model.requests[1])).not.toContain("Before you answer");
    expect(model.requests[1].toolChoice).toBe("auto");
  });

  test("may still be corrected by the model", async () => {
    const tools = { ship: spy(), charge: spy(({ card }) => (card ? "ok" : fails())) };
    const model = scripted([calls(call("ship"), call("charge")), calls(call("charge", { card: 1 })), "Done."]);
    expect((await agent({ model, tools, rules: [chargeAfterShip] }).run("Go")).status).toBe("done");
  });

  test("is retried with the same generated defaults, if it is idempotent", async () => {
    const charge = spy(fails, { idempotent: true, input: z.object({ ref: z.number().default(Math.random) }) });
    await agent({
      model: scripted([calls(call("ship"))]),
      tools: { ship: spy(), charge },
      rules: [chargeAfterShip],
    }).run("Go");
    expect(charge.ran).toEqual(Array(3).fill(charge.ran[0]));
  });

  test("has a known result once an idempotent retry gives one", async () => {
    const results = [null, { total: 5 }];
    const tools = {
      ship: spy(),
      charge: spy(() => results.shift(), { idempotent: true, output: { type: "object" } }),
      log: spy(),
    };
    const rules = [
      chargeAfterShip,
      { id: "log", after: "charge", call: "log", args: {} },
      { id: "paid", on: "$answer", require: 'count("charge") == 1' },
    ];
    const result = await agent({ model: scripted([calls(call("ship")), "Done."]), tools, rules }).run("Go");
    expect([result.status, ...outcomes(result)]).toEqual(["done", "ok", "error", "ok", "ok"]);
  });
});

describe("a duty that is edited while its run is paused", () => {
  const rulesFor = (to) => [
    { id: "tell", after: "ship", call: "notify", args: { to } },
    { id: "ask", on: "pay", approve: true },
  ];
  const notices = async (...script) => {
    const tools = { ship: spy(), notify: spy(), pay: spy() };
    const open = restartable({ model: scripted([...script, "Done."]), tools });
    const result = await decide(open({ rules: rulesFor("new") }), await open({ rules: rulesFor("old") }).run("Go"));
    expect(result.status).toBe("done");
    return tools.notify.ran.map(({ to }) => to);
  };
  const [ship, pay] = [call("ship"), call("pay")];

  test("stays settled by the runtime's call", async () => {
    expect(await notices(calls(ship), calls(pay))).toEqual(["old"]);
  });

  test("stays settled for each of the triggers that shared the call", async () => {
    expect(await notices(calls(ship, ship), calls(pay))).toEqual(["old"]);
  });

  test("stays settled by the model's call in the reply that paused", async () => {
    expect(await notices(calls(ship, call("notify", { to: "old" }), pay))).toEqual(["old"]);
  });

  test("stays owed once the model has been told, even if its trigger is edited", async () => {
    const tools = { ship: spy(), notify: spy(), pay: spy() };
    const open = restartable({ model: scripted([calls(ship), calls(pay), "Done."]), tools, limits: { revisions: 0 } });
    const rules = (after, when?) => [{ id: "tell", after, when, call: "notify" }, rulesFor("")[1]];
    const result = await decide(open({ rules: rules("pay", false) }), await open({ rules: rules("ship") }).run("Go"));
    expect(result.error.code).toBe("duty_unmet");
  });

  test("follows the edit where nothing has been done about it", async () => {
    expect(await notices(calls(ship, pay))).toEqual(["new"]);
    expect(await notices(calls(ship), calls(pay), calls(ship))).toEqual(["old", "new"]);
  });
});

describe("a schema that changes a duty's arguments", () => {
  let refs = 0;
  const input = z.object({
    to: z.string().toLowerCase(),
    fee: z.number().transform((dollars) => dollars * 100),
    ref: z.int().default(() => refs++),
  });
  const notices = async (...script) => {
    const tools = { wire: spy(), notify: spy(undefined, { input }) };
    const rules = [{ id: "tell", after: "wire", call: "notify", args: { to: "OPS", fee: 100 } }];
    expect((await agent({ model: scripted([...script, "Done."]), tools, rules }).run("Go")).status).toBe("done");
    return tools.notify.ran.map(({ to, fee }) => `${to} ${fee}`);
  };
  const wire = call("wire");

  test("leaves one call for each trigger", async () => {
    expect(await notices(calls(wire), calls(wire), calls(wire))).toEqual(Array(3).fill("ops 10000"));
  });

  test.each(["OPS", "ops"])("lets the model settle it with %s", async (to) => {
    expect(await notices(calls(wire, call("notify", { to, fee: 100 })))).toEqual(["ops 10000"]);
  });

  test("does not take another call's output for the duty's input", async () => {
    expect(await notices(calls(wire, call("notify", { to: "OPS", fee: 1 })))).toEqual(["ops 100", "ops 10000"]);
  });

  test.each(["OPS", "ops"])("still knows the model's repeat of the runtime's call, with %s", async (to) => {
    expect(await notices(calls(wire), calls(call("notify", { to, fee: 100 })))).toEqual(["ops 10000"]);
  });
});

test.each([
  ["trigger.args.order", "done", [{ order: 8 }]],
  ["trigger.result.order", "rejected", []],
])("an effect with an unusable result triggers a duty that reads %s", async (order, status, ran) => {
  const tools = { refund: spy(() => "Oops", { output: { type: "object" } }), notify: spy() };
  const rules = [{ id: "tell", after: "refund", call: "notify", with: { order } }];
  const model = scripted([calls(call("refund", { order: 8 })), "Done."]);
  expect([(await agent({ model, tools, rules }).run("Go")).status, tools.notify.ran]).toEqual([status, ran]);
});

test("a call that the schema makes look like the owed one does not settle the duty", async () => {
  const inDollars = ({ amount, currency }) => ({ amount: currency === "JPY" ? amount / 150 : amount, currency: "USD" });
  const pay = spy(undefined, { input: z.object({ amount: z.number(), currency: z.string() }).transform(inDollars) });
  const model = scripted([calls(call("pay", { amount: 15_000, currency: "USD" })), "Done."]);
  const rules = [{ id: "pay", call: "pay", args: { currency: "JPY" } }];
  const result = await agent({ model, tools: { pay }, rules, limits: { revisions: 0 } }).run("Go");
  expect(result.error.code).toBe("duty_unmet");
});

test("a sub-agent that failed after acting fails the duties that follow it", async () => {
  const model = scripted([calls(call("pack")), { error: { status: 529 } }]);
  const ship = agent({ model, tools: { pack: spy() } }).asTool({ description: "Ships" });
  const tools = { ship, charge: spy() };
  const result = await agent({
    model: scripted([calls(call("ship", { input: "Go" }))]),
    tools,
    rules: [chargeAfterShip],
  }).run("Go");
  expect([result, tools.charge.ran]).toMatchObject([failed, []]);
});

test.each([
  ["succeeds", () => "ok", "done"],
  ["fails", fails, "rejected"],
])("the model's call with a nested default spelt out is the owed one, if it %s", async (_, run, status) => {
  const item = { type: "object", properties: { sku: { type: "string" }, count: { type: "number", default: 1 } } };
  const charge = spy(run, { input: { type: "object", properties: { items: { type: "array", items: item } } } });
  const model = scripted([calls(call("ship"), call("charge", { items: [{ sku: "A", count: 1 }] })), "Done."]);
  const rules = [{ ...chargeAfterShip, args: { items: [{ sku: "A" }] } }];
  const result = await agent({ model, tools: { ship: spy(), charge }, rules }).run("Go");
  expect([result.status, charge.ran.length]).toEqual([status, 1]);
});

test.each([
  ["plain", { type: "object" }],
  ["Zod", z.object({ amount: z.number() })],
])(
  "an owed call of the model's that a person corrects is not sent again as it was, under a %s schema",
  async (_, input) => {
    const tools = { ship: spy(), charge: spy(undefined, { input }) };
    const rules = [
      { ...chargeAfterShip, args: { amount: 90 } },
      { id: "ask", on: "charge", when: '!called("charge")', approve: true },
    ];
    const bot = agent({
      model: scripted([calls(call("ship"), call("charge", { amount: 90 })), "Done."]),
      tools,
      rules,
    });
    const result = await decide(bot, await bot.run("Go"), { approve: true, args: { amount: 80 } });
    expect([result, tools.charge.ran]).toMatchObject([failed, [{ amount: 80 }]]);
    expect(result.error.message).toContain("A person changed the arguments");
  },
);
