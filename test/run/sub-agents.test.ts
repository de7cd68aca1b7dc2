import { agent } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { call, calls, collect, never, ofType, outcomes, shownText, spy, temporaryDb } from "./support.ts";

const described = { description: "A clerk" };
const approval = { id: "ask", on: "pay", approve: true };

function bossOf(clerk, options = {}) {
  const model = scripted(({ messages }) => (messages.length === 1 ? calls(call("clerk", { input: "x" })) : "Done."));
  return agent({ model, tools: { clerk: clerk.asTool(described) }, ...options });
}

test("a sub-agent keeps its own rules, and its events and usage reach the parent", async () => {
  const pay = spy();
  const model = scripted([calls(call("pay", { amount: 900 })), "Too much."]);
  const clerk = agent({
    model,
    tools: { pay },
    rules: [{ id: "cap", on: "pay", require: "args.amount < context.cap" }],
  });
  const boss = agent({
    model: scripted([calls(call("clerk", { input: "Pay 900" })), "Refused."]),
    tools: { clerk: clerk.asTool(described) },
  });
  const { events, result } = await collect(boss.stream("Go", { context: { cap: 100 } }));

  expect(result).toMatchObject({ calls: [{ outcome: "ok", result: "Too much." }], usage: { requests: 4, input: 40 } });
  expect(model.requests[0].messages).toEqual([{ role: "user", text: "Pay 900" }]);
  const inner = ofType(events, "call.event").map(({ event }) => event);
  expect(ofType(inner, "call.ended")).toMatchObject([{ outcome: "denied", breach: { rule: "cap" } }]);
  expect([pay.ran, shownText(events), ofType(events, "run.ended").length]).toEqual([[], "Refused.", 1]);
});

test("a pause in the second of two agents with one name is resumed there after a restart", async () => {
  const path = temporaryDb();
  const [first, second] = [spy(), spy()];
  const models = [scripted([calls(call("pay")), "One."]), scripted([calls(call("pay")), "Two."])];
  const model = scripted([calls(call("a", { input: "x" }), call("b", { input: "y" })), "Both paid."]);
  const open = () => {
    const a = agent({ name: "clerk", model: models[0], tools: { pay: first } }).asTool(described);
    const b = agent({ name: "clerk", model: models[1], tools: { pay: second }, rules: [approval] }).asTool(described);
    const boss = agent({ model, tools: { a, b }, store: sqlite(path) });
    onTestFinished(() => boss.close());
    return boss;
  };
  const paused = await open().run("Go");
  expect(paused).toMatchObject({
    pending: [{ call: "call_2/call_1", tool: "pay", rule: "ask" }],
    usage: { requests: 4 },
  });
  expect((await open().resume(paused.id)).pending).toEqual(paused.pending);

  const result = await open().resume(paused.id, { decisions: { "call_2/call_1": { approve: true } } });
  expect(result).toMatchObject({ text: "Both paid.", usage: { requests: 6 } });
  expect([first.ran.length, second.ran.length]).toEqual([1, 1]);
});

test("approvals of the delegation and within it, two levels down, are each asked once", async () => {
  const pay = spy();
  const clerk = agent({ model: scripted([calls(call("pay")), "Paid."]), tools: { pay }, rules: [approval] });
  const delegating = (inner, rules = []) =>
    agent({
      model: scripted([calls(call("pay", { input: "Pay" })), "Done."]),
      tools: { pay: inner.asTool(described) },
      rules,
    });
  const boss = delegating(delegating(clerk), [approval]);

  const asked = [];
  let result = await boss.run("Go");
  while (result.status === "paused") {
    asked.push(result.pending[0].call);
    result = await boss.resume(result.id, { decisions: { [asked.at(-1)]: { approve: true } } });
  }
  expect([asked, result.text, pay.ran.length]).toEqual([["call_1", "call_1/call_1/call_1"], "Done.", 1]);
});

test("a sub-agent's failure is the call's error, and says what it had done", async () => {
  const clerk = agent({ model: scripted([calls(call("pay")), { error: "Down" }]), tools: { pay: spy() } });
  const result = await agent({
    model: scripted([calls(call("clerk", { input: "x" })), "Sorry."]),
    tools: { clerk: clerk.asTool(described) },
  }).run("Go");
  expect(result.calls).toMatchObject([
    { outcome: "error", error: "The agent ended failed: Down Before that it had called: pay." },
  ]);
});

test("an abort reaches the sub-agent, whose unknown outcome becomes the parent's", async () => {
  const controller = new AbortController();
  const pay = spy(() => {
    controller.abort();
    return never();
  });
  const clerk = agent({ model: scripted([calls(call("pay"))]), tools: { pay } });
  const boss = agent({
    model: scripted([calls(call("clerk", { input: "x" }))]),
    tools: { clerk: clerk.asTool(described) },
  });
  const result = await boss.run("Go", { signal: controller.signal });
  expect([result.status, ...outcomes(result)]).toEqual(["aborted", "unknown"]);
});

test("cancelling a paused parent cancels its sub-agent", async () => {
  const store = sqlite(temporaryDb());
  const clerk = agent({ model: scripted([calls(call("pay"))]), tools: { pay: spy() }, rules: [approval] });
  const boss = agent({
    model: scripted([calls(call("clerk", { input: "x" }))]),
    tools: { clerk: clerk.asTool(described) },
    store,
  });
  onTestFinished(() => boss.close());
  expect(outcomes(await boss.cancel((await boss.run("Go")).id))).toEqual(["cancelled"]);
  expect((await store.listRuns()).map(({ status }) => status)).toEqual(["aborted", "aborted"]);
});

test("cancelling a paused parent does not hide what its sub-agent had done", async () => {
  const model = scripted([calls(call("book"), call("pay"))]);
  const clerk = agent({ model, tools: { book: spy(), pay: spy() }, rules: [approval] });
  const boss = bossOf(clerk);
  const result = await boss.cancel((await boss.run("Go")).id);
  expect(result.calls).toMatchObject([{ outcome: "error", error: expect.stringContaining("had called: book.") }]);
});

test("a sub-agent's answer that is JSON counts as its value, as any tool's text does", async () => {
  const result = await bossOf(agent({ model: scripted(['{ "left": 7 }']) })).run("Go");
  expect(result.calls[0].result).toEqual({ left: 7 });
});

test("a sub-agent that has ended on an unknown outcome is not run again", async () => {
  const pay = spy(() => {
    clerk.close();
    return never();
  });
  const clerk = agent({ model: scripted(() => calls(call("pay"))), tools: { pay } });
  const boss = bossOf(clerk);
  const { id, pending } = await boss.run("Go");
  expect(pending).toMatchObject([{ call: "call_1", kind: "unknown" }]);
  await expect(boss.resume(id, { decisions: { call_1: { retry: true } } })).rejects.toThrow("a result or an error");
  expect((await boss.resume(id, { decisions: { call_1: { result: "Paid." } } })).status).toBe("done");
  expect(pay.ran).toHaveLength(1);
});

test("a decision that met a sub-agent's changed tool can be given again", async () => {
  const store = sqlite(temporaryDb());
  onTestFinished(() => store.close());
  const model = scripted([calls(call("pay")), "Paid."]);
  const open = (pay) => bossOf(agent({ model, tools: { pay }, rules: [approval] }), { store });
  const [pay, changed] = [spy(), spy(undefined, { input: { type: "object", required: ["to"] } })];
  const { id } = await open(pay).run("Go");
  const decisions = { "call_1/call_1": { approve: true } };
  expect((await open(changed).resume(id, { decisions })).error.code).toBe("definition_changed");
  expect((await open(pay).resume(id, { decisions })).status).toBe("done");
  expect([pay.ran.length, changed.ran.length]).toEqual([1, 0]);
});
