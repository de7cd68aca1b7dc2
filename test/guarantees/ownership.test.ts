// Agents that share a store never go on with each other's runs.
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { runnerOf } from "../../src/run/agent.ts";
import { memory } from "../../src/stores/memory.ts";
import { call, calls, decide, spy } from "../run/support.ts";
import { host } from "../server/support.ts";

const ask = { id: "ask", on: "pay", approve: true };
const cap = (most) => ({ id: "cap", on: "pay", require: `attempts("pay") < ${most}` });

function shared() {
  const [store, pay] = [memory(), spy()];
  const model = scripted(({ messages }) => (messages.at(-1).role === "user" ? calls(call("pay")) : "Done."));
  return { store, pay, open: (options) => agent({ model, store, tools: { pay }, ...options }) };
}

describe.each([
  ["another name", { name: "a", rules: [ask] }, { name: "b", rules: [ask] }, "wrong_agent", "wrong_agent"],
  ["no name, for a run with one", { name: "a", rules: [ask] }, { rules: [ask] }, "wrong_agent", "wrong_agent"],
  ["no name and no guards", { rules: [ask] }, {}, "wrong_agent", "wrong_agent"],
  ["no name and a guard fewer", { rules: [ask, cap(1)] }, { rules: [ask] }, "done", "wrong_agent"],
  ["a name that it has been given since", { rules: [ask] }, { name: "a", rules: [ask] }, "done", "wrong_agent"],
  ["no name and an edited guard", { rules: [ask, cap(1)] }, { rules: [ask, cap(2)] }, "done", "done"],
  ["the same name and no rules", { name: "a", rules: [ask] }, { name: "a" }, "done", "done"],
])("an agent with %s", (_, first, second, byResume, byServer) => {
  const paid = (outcome) => (outcome === "done" ? 1 : 0);

  test(`resumes the run: ${byResume}`, async () => {
    const { open, pay, store } = shared();
    const paused = await open(first).run("Pay", { thread: "t" });
    const before = await store.read("t");
    const result = await decide(open(second), paused);
    expect([result.error?.code ?? result.status, pay.ran.length]).toEqual([byResume, paid(byResume)]);
    if (result.error) expect(await store.read("t")).toEqual(before);
  });

  test(`is asked to decide it on a server: ${byServer}`, async () => {
    const { open, pay } = shared();
    const { id } = await open(first).run("Pay", { thread: "t" });
    const { post } = await host(open(second));
    const { body } = await post(`/api/runs/${id}/decisions`, { decisions: { call_1: { approve: true } }, wait: true });
    expect([body.error?.code ?? body.status, pay.ran.length]).toEqual([byServer, paid(byServer)]);
  });
});

test("a server with no name recovers only runs of the same definition, and reports a near miss", async () => {
  const { open, store } = shared();
  const submit = (thread, rules, instructions?) => runnerOf(open({ rules, instructions })).submit("Pay", { thread });
  const own = await submit("own", [cap(1)]);
  const [edited, other] = [await submit("edited", [cap(0)]), await submit("other", [{ ...cap(0), id: "never" }])];
  const twin = await submit("twin", [cap(1)], "You are the other one.");
  const { reaches, errors } = await host(open({ rules: [cap(1)] }));
  await reaches(own.id, "done");
  expect(errors.splice(0)).toMatchObject(
    [twin, edited].map(({ id }) => ({ code: "wrong_agent", message: expect.stringContaining(id) })),
  );
  for (const { thread } of [edited, other, twin]) expect(await store.read(thread)).toHaveLength(1);
});

test("a parent with no name is also known by its sub-agents", async () => {
  const { open, pay } = shared();
  const parent = (rules) =>
    open({
      model: scripted([calls(call("clerk", { input: "Pay" }))]),
      tools: { clerk: open({ rules }).asTool({ description: "Pays" }) },
    });
  const result = await decide(parent([]), await parent([ask]).run("Go"));
  expect([result.error, pay.ran]).toMatchObject([
    { code: "wrong_agent", message: expect.stringContaining("clerk/ask") },
    [],
  ]);
});

test("a sub-agent's run waits for the sub-agent of its name", async () => {
  const { open, pay } = shared();
  const model = scripted([calls(call("clerk", { input: "Pay" })), "Done."]);
  const parent = (name) =>
    open({ model, tools: { clerk: open({ name, rules: [ask] }).asTool({ description: "Pays" }) } });
  const paused = await parent("strict").run("Go");
  expect([(await decide(parent("lax"), paused)).error?.code, pay.ran]).toEqual(["wrong_agent", []]);
  expect([(await decide(parent("strict"), paused)).status, pay.ran]).toEqual(["done", [{}]]);
});

test("a parent does not resume its sub-agent's run under its own rules", async () => {
  const { open, pay } = shared();
  const clerk = open({ rules: [ask] }).asTool({ description: "Pays" });
  const parent = open({
    model: scripted([calls(call("clerk", { input: "Pay" }))]),
    tools: { clerk, pay },
    rules: [cap(1)],
  });
  const { id } = await parent.run("Go");
  const result = await parent.resume(`${id}.call_1`, { decisions: { call_1: { approve: true } } });
  expect([result.error?.code, pay.ran]).toEqual(["wrong_agent", []]);
});
