import { agent, UnknownOutcome } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { call, calls, gate, lastMessage, never, outcomes, read, restartable, spy } from "./support.ts";

const approval = { id: "ask", on: "pay", approve: true };
const yes = { approve: true };

function skipAhead(ms) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms });
  onTestFinished(() => void vi.useRealTimers());
}

describe("approval", () => {
  test("a pause lists every call that needs one, and they are decided in any order", async () => {
    const tools = { log_visit: spy(), pay: spy() };
    const model = scripted([calls(call("log_visit"), call("pay", { to: "A" }), call("pay", { to: "B" })), "Paid A."]);
    const open = restartable({ model, tools, rules: [approval] });
    const { id, pending } = await open().run("Pay");
    expect(pending).toEqual(
      ["A", "B"].map((to, i) => ({
        call: `call_${i + 2}`,
        tool: "pay",
        args: { to },
        kind: "approval",
        rule: "ask",
        rules: ["ask"],
      })),
    );

    const half = await open().resume(id, { decisions: { call_3: { deny: "Not B.", by: "ops" } } });
    expect(half.pending).toEqual([pending[0]]);
    const result = await open().resume(id, { decisions: { call_2: yes } });
    expect(outcomes(result)).toEqual(["ok", "ok", "denied"]);
    expect(result.calls[2].decision).toEqual({ deny: "Not B.", by: "ops" });
    expect([tools.log_visit.ran.length, tools.pay.ran]).toEqual([1, [{ to: "A" }]]);
    expect(lastMessage(model).text).toBe("Denied, not run: A person denied this call. Not B.");
  });

  test("an approved call still waits for the undecided one before it", async () => {
    const pay = spy();
    const bot = agent({
      model: scripted([calls(call("pay", { n: 1 }), call("pay", { n: 2 })), "ok"]),
      tools: { pay },
      rules: [approval],
    });
    const { id } = await bot.run("Pay");
    expect((await bot.resume(id, { decisions: { call_2: yes } })).pending).toMatchObject([{ call: "call_1" }]);
    expect(pay.ran).toEqual([]);
    await bot.resume(id, { decisions: { call_1: yes } });
    expect(pay.ran).toEqual([{ n: 1 }, { n: 2 }]);
  });

  test("it is used once: a second decision conflicts, and the same call again asks again", async () => {
    const pay = spy();
    const bot = agent({ model: scripted([calls(call("pay")), calls(call("pay"))]), tools: { pay }, rules: [approval] });
    const { id } = await bot.run("Pay");
    expect((await bot.resume(id, { decisions: { call_1: yes } })).pending).toMatchObject([{ call: "call_2" }]);
    expect((await bot.resume(id, { decisions: { call_1: yes } })).error.code).toBe("already_decided");
    expect(pay.ran).toHaveLength(1);
  });

  test.each([
    [{ amount: 40 }, "ok", /^A person changed the arguments to \{"amount":40\}\. The call ran with those/],
    [{ amount: 900 }, "denied", /changed the arguments.*Denied/],
    [{ amount: "lots" }, "invalid", /changed the arguments.*Invalid/],
  ])("edited arguments %j are checked again, and the model is told", async (args, outcome, told) => {
    const pay = spy(undefined, { input: z.object({ amount: z.number() }) });
    const model = scripted([calls(call("pay", { amount: 90 })), "ok"]);
    const bot = agent({
      model,
      tools: { pay },
      rules: [approval, { id: "cap", on: "pay", require: "args.amount < 100" }],
    });
    const result = await bot.resume((await bot.run("Pay")).id, { decisions: { call_1: { approve: true, args } } });
    expect(result.calls).toMatchObject([{ args, outcome }]);
    expect(pay.ran).toEqual(outcome === "ok" ? [args] : []);
    expect(lastMessage(model).text).toMatch(told);
  });

  test("what runs is what was approved, even where the schema would now choose another default", async () => {
    let next = 0;
    const pay = spy(undefined, { input: z.object({ ref: z.int().default(() => next++) }) });
    const bot = agent({ model: scripted([calls(call("pay")), "ok"]), tools: { pay }, rules: [approval] });
    const { id, pending } = await bot.run("Pay");
    await bot.resume(id, { decisions: { call_1: yes } });
    expect(pay.ran).toEqual([pending[0].args]);
  });

  test("a reading taken before the pause can go stale", async () => {
    const rules = [approval, { id: "fresh", on: "pay", require: 'age("balance") < duration("5m")' }];
    const bot = agent({
      model: scripted([calls(call("balance"), call("pay")), "ok"]),
      tools: { balance: read(), pay: spy() },
      rules,
    });
    const { id } = await bot.run("Pay");
    skipAhead(600_000);
    expect((await bot.resume(id, { decisions: { call_2: yes } })).calls[1]).toMatchObject({
      outcome: "denied",
      rule: "fresh",
    });
  });

  test("it lapses into a denial, even if it is given late", async () => {
    const pay = spy();
    const bot = agent({
      model: scripted([calls(call("pay")), "ok"]),
      tools: { pay },
      rules: [{ ...approval, expiresMs: 60_000 }],
    });
    const { id } = await bot.run("Pay");
    skipAhead(61_000);
    const result = await bot.resume(id, { decisions: { call_1: yes } });
    expect(result.calls).toMatchObject([{ outcome: "denied", error: expect.stringContaining("lapsed") }]);
    expect(pay.ran).toEqual([]);
  });

  test.each(["call.paused", "run.ended"])("whoever hears %s can approve at once", async (type) => {
    const bot = restartable({
      model: scripted([calls(call("pay")), "Paid."]),
      tools: { pay: spy() },
      rules: [approval],
    })();
    const results = [];
    for await (const event of bot.stream("Pay")) {
      if (event.type === type) results.push(await bot.resume(event.run, { decisions: { call_1: yes } }));
    }
    expect(results).toMatchObject([{ status: "done", text: "Paid." }]);
  });

  test("a faulty decision throws, and leaves the run as it was", async () => {
    const bot = agent({ model: scripted([calls(call("pay")), "ok"]), tools: { pay: spy() }, rules: [approval] });
    const { id } = await bot.run("Pay");
    await expect(bot.resume(id, { decisions: { call_1: { retry: true } } })).rejects.toThrow(
      "needs approving or denying",
    );
    await expect(bot.resume(id, { decisions: { call_1: { approve: false } } })).rejects.toThrow("must be true");
    await expect(bot.resume(id, { decisions: { call_1: yes, call_9: yes } })).rejects.toThrow("It waits on call_1.");
    await expect(bot.resume("nope")).rejects.toThrow('no run "nope"');
    expect((await bot.resume(id)).pending).toHaveLength(1);
  });

  test("a changed tool fails the resume and leaves the run intact; today's rules apply", async () => {
    const pay = spy();
    const open = restartable({ model: scripted([calls(call("pay")), "ok"]), tools: { pay }, rules: [approval] });
    const { id } = await open().run("Pay");
    const decisions = { call_1: yes };
    const changed = { pay: spy(undefined, { input: z.object({ cents: z.int().optional() }) }) };
    expect((await open({ tools: changed }).resume(id, { decisions })).error.code).toBe("definition_changed");
    const result = await open({ rules: [{ id: "frozen", on: "pay", require: "false" }] }).resume(id, { decisions });
    expect([result.calls[0].rule, pay.ran]).toEqual(["frozen", []]);
  });

  test("a paused thread takes no new run until the old one is cancelled", async () => {
    const bot = agent({ model: scripted([calls(call("pay")), "Hello."]), tools: { pay: spy() }, rules: [approval] });
    const { id } = await bot.run("Pay", { thread: "t" });
    expect((await bot.run("Hi", { thread: "t" })).error).toEqual({
      code: "thread_busy",
      message: expect.stringContaining(id),
    });
    expect(await bot.cancel(id)).toMatchObject({ status: "aborted", calls: [{ outcome: "cancelled" }] });
    expect((await bot.run("Hi", { thread: "t" })).text).toBe("Hello.");
    expect((await bot.resume(id)).status).toBe("aborted");
  });

  test("context, principles and the count of steps survive a restart", async () => {
    let context: unknown;
    const pay = spy((_, ctx) => {
      context = ctx.context;
    });
    const open = restartable({
      model: scripted([calls(call("pay"))]),
      tools: { pay },
      rules: [approval],
      limits: { steps: 1 },
    });
    const { id } = await open().run("Pay", { context: { user: 1 } });
    expect((await open().resume(id, { decisions: { call_1: yes } })).error.code).toBe("max_steps");
    expect(context).toEqual({ user: 1 });
  });
});

describe("an unknown outcome", () => {
  const once = { id: "once", on: "pay", require: 'attempts("pay") == 0' };

  test.each([
    [{ result: { paid: true } }, { outcome: "ok", result: { paid: true } }, 1],
    [{ error: "Never arrived" }, { outcome: "error", error: "Never arrived" }, 1],
    [{ retry: true }, { outcome: "ok", result: "paid" }, 2],
  ])("of an effect that timed out is settled by %j", async (decision, settled, tries) => {
    const keys = [];
    const pay = spy((_, { key }) => (keys.push(key) === 1 ? never() : "paid"), { timeoutMs: 5 });
    const after = spy();
    const open = restartable({
      model: scripted([calls(call("pay"), call("after")), "ok"]),
      tools: { pay, after },
      rules: [once],
    });
    const paused = await open().run("Pay");
    expect([paused.pending, after.ran]).toMatchObject([[{ call: "call_1", kind: "unknown" }], []]);
    await expect(open().resume(paused.id, { decisions: { call_1: yes } })).rejects.toThrow("unknown outcome");

    expect((await open().resume(paused.id, { decisions: { call_1: decision } })).calls).toMatchObject([
      settled,
      { outcome: "ok" },
    ]);
    expect(keys).toEqual(Array(tries).fill(keys[0]));
  });

  test("left by a cancelled run blocks the rules that read it, until someone settles it", async () => {
    const tools = { pay: spy(() => Promise.reject(new UnknownOutcome("Link lost"))), ship: spy() };
    const model = scripted([calls(call("pay")), calls(call("ship")), "No.", calls(call("ship")), "Yes."]);
    const bot = agent({ model, tools, rules: [{ id: "paid", on: "ship", require: 'last("pay").paid' }] });
    const { id } = await bot.run("Pay", { thread: "t" });
    await bot.cancel(id);
    expect(outcomes(await bot.run("Ship", { thread: "t" }))).toEqual(["denied"]);

    await bot.resume(id, { decisions: { call_1: { result: { paid: true } } } });
    expect(outcomes(await bot.run("Ship", { thread: "t" }))).toEqual(["ok"]);
    const [before, after] = [model.requests[2].messages, model.requests[3].messages];
    expect(after.slice(0, before.length)).toEqual(before);
    expect(after.at(-2).text).toContain('{"paid":true}');
  });
});

test("a tool that outlasts the lease keeps its thread, and is not started again", async () => {
  vi.useFakeTimers({ toFake: ["Date", "setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const [begun, finish] = [gate(), gate()];
  const pay = spy(
    (_, { key }) => {
      begun.open(key.split(".")[0]);
      return finish.opened;
    },
    { idempotent: true },
  );
  const bot = agent({ model: scripted([calls(call("pay")), "Paid."]), tools: { pay } });
  const running = bot.run("Pay");
  const id = await begun.opened;
  await vi.advanceTimersByTimeAsync(60_000);
  expect((await bot.resume(id)).error.code).toBe("thread_busy");
  finish.open();
  expect([(await running).text, pay.ran.length]).toEqual(["Paid.", 1]);
});

test("an agent whose tool has lost its code resumes nothing", async () => {
  const open = restartable({ model: scripted([calls(call("pay"))]), tools: { pay: spy() }, rules: [approval] });
  const { id } = await open().run("Pay");
  const bot = open({ tools: { pay: { ...spy(), run: null } } });
  const options = { decisions: { call_1: yes } };
  await expect(bot.resume(id, options)).rejects.toThrow('The tool pay has no "run" function.');
  expect(() => bot.resumeStream(id, options)).toThrow('The tool pay has no "run" function.');
});

test("changed instructions are logged once, and earlier reasoning is not sent again", async () => {
  const model = scripted([{ reasoning: "Hmm", text: "One." }, "Two.", "Three.", "Four."]);
  const warnings = [];
  const open = restartable({ model, onEvent: ({ type, code }) => type === "warning" && warnings.push(code) });
  for (const instructions of ["Old", "Old", "New", "New"]) await open({ instructions }).run("Go", { thread: "t" });
  expect(model.requests.map(({ messages }) => JSON.stringify(messages).includes("Hmm"))).toEqual([
    false,
    true,
    false,
    false,
  ]);
  expect(warnings).toEqual(["prefix_changed"]);
});
