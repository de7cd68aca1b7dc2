import type { JsonObject } from "bylaw";
import { loadAgent } from "bylaw/agent-file";
import { type ScriptedReply, scripted } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";

const call = (tool: string, args: JsonObject = {}): ScriptedReply => ({ calls: [{ tool, args }] });
const refund = (order: number, amount: number) => call("refund", { order, amount });

/** `paid` has the arguments of each refund that started. */
async function shop(...script: (ScriptedReply | string)[]) {
  const model = scripted(script);
  const paid: unknown[] = [];
  const agent = await loadAgent("examples/refunds/agent.yaml", {
    model,
    onEvent: (event) => event.type === "call.started" && event.tool === "refund" && paid.push(event.args),
  });
  onTestFinished(async () => {
    await agent.close();
    model.assertDone();
  });
  const say = (text: string, thread = "first", customer = "ada") => agent.run(text, { thread, context: { customer } });
  return { agent, say, paid, sent: () => JSON.stringify(model.requests) };
}

test("a refund needs no look-up, and waits for the customer's yes", async () => {
  const { say, paid, sent } = await shop(refund(1042, 39), "Refunded.");
  const question = "Refund $39 on order 1042 to the card ending in 4242?";
  expect(await say("Refund order 1042.")).toMatchObject({ pending: [{ kind: "confirmation", question }] });
  expect(paid).toEqual([]);
  expect(await say("yes")).toMatchObject({ status: "done", text: "Refunded." });
  expect(paid).toEqual([{ order: 1042, amount: 39 }]);
  expect(sent()).not.toContain("get_payment");
});

test("any other reply declines, and goes to the model", async () => {
  const { say, paid, sent } = await shop(refund(1042, 39), "Nothing was refunded.");
  await say("Refund order 1042.");
  expect(await say("Wait, I will keep it.")).toMatchObject({ status: "done" });
  expect(paid).toEqual([]);
  expect(sent()).toContain("I will keep it.");
});

test.each([
  ["someone else's order", refund(2001, 10), "own-order", "This customer has no order 2001."],
  ["an order that does not exist", refund(7, 10), "own-order", "This customer has no order 7."],
  ["more than was paid", refund(1042, 40), "refund-what-was-paid", "This payment of $39 is paid."],
  ["an order that was charged back", refund(1044, 55), "refund-what-was-paid", "This payment of $55 is charged back."],
])("a refund of %s is denied, with the reason", async (_name, step, rule, reason) => {
  const { say, sent } = await shop(step, "I cannot.");
  expect(await say("Refund it.")).toMatchObject({ status: "done", calls: [{ outcome: "denied", rule }] });
  expect(sent()).toContain(reason);
});

test("the model learns nothing of another customer's payment", async () => {
  const { say, sent } = await shop(call("list_orders"), call("get_payment", { order: 2001 }), refund(2001, 10), "No.");
  const { calls } = await say("Refund order 2001.");
  expect(calls.map(({ outcome }) => outcome)).toEqual(["ok", "invalid", "denied"]);
  expect(sent()).not.toMatch(/\b(bob|Blender|1881)\b/);
});

test("the limits hold across conversations, and the cap is each customer's own", async () => {
  const { say, paid } = await shop(
    ...[refund(1043, 480), "Refunded."],
    ...[refund(1043, 1), refund(1042, 21), "I cannot."],
    ...[refund(2001, 90), "Refunded."],
  );
  await say("Refund order 1043.");
  await say("yes");
  expect((await say("Refund more.", "second")).calls.map(({ rule }) => rule)).toEqual(["refund-once", "daily-cap"]);
  await say("Refund order 2001.", "third", "bob");
  await say("yes", "third", "bob");
  expect(paid).toEqual([
    { order: 1043, amount: 480 },
    { order: 2001, amount: 90 },
  ]);
});

test("after untrusted text, the customer's yes is not enough", async () => {
  const { agent, say, paid } = await shop(call("read_delivery_note"), refund(1043, 480), "Refunded.");
  await say("Where is my parcel?");
  const held = await say("yes");
  expect(held).toMatchObject({ pending: [{ call: "call_2", kind: "approval", rule: "untrusted-text" }] });
  expect(paid).toEqual([]);
  await agent.resume(held.id, { decisions: { call_2: { approve: true } } });
  expect(paid).toEqual([{ order: 1043, amount: 480 }]);
});
