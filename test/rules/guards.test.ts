import { setTimeout } from "node:timers/promises";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { calls, denialOf, echo, play, TOOLS } from "./support.ts";

describe("a denial", () => {
  test("tells the operator the test and the values that it read", async () => {
    const require = 'args.amount <= last("get").total && args.note != ""';
    const denial = await denialOf(require, { before: [["get", { give: { total: 40 } }]], args: { amount: 50 } });
    const saw = { "args.amount": 50, 'last("get").total': 40 };
    expect(denial).toEqual({ rule: "rule", message: "No.", test: require, saw });
  });

  test("shows the item that broke an all(), and what a function read", async () => {
    expect((await denialOf("args.ids.all(id, id < 3)", { args: { ids: [1, 5, 2] } }))?.saw).toMatchObject({ id: 5 });
    expect((await denialOf(({ count }) => count("put", { id: 1 }) > 1))?.saw).toEqual({ 'count("put",{"id":1})': 0 });
  });

  test("stays small, whatever was read", async () => {
    const give = Array.from({ length: 5000 }, (_, i) => ({ [`key${i}`.repeat(99)]: "x".repeat(999) }));
    const denial = await denialOf('last("get") == [] || args.text == ""', {
      before: [["get", { give: give.slice(0, 1000) }]],
      args: { text: "y".repeat(100_000) },
    });
    expect(JSON.stringify(denial).length).toBeLessThan(1500);
  });

  test.each([
    ['last("get").ok', "No. Call get first."],
    ['called(["get", "put"], {"id": args.id})', 'No. Call get with {"id":7} first.'],
    ['count("get") > 0', "No. Call get first."],
    ['found("get", {"id": args.id})', 'No. Call get first, for a result with {"id":7}.'],
    ['called("get") && last("get").ok', "No. Call get first."],
    ['called("get") && called("put")', "No. Call get first."],
    ['!called("put") && called("get")', "No. Call get first."],
    ['!called("put") && args.id == 8', "No."],
    ['called("get", {"user": context.user})', "No. Call get first."],
    ["args.absent == context.user", "No."],
  ])("under %s, tells the model: %s", async (require, message) => {
    expect((await denialOf(require, { args: { id: 7 }, context: { user: "secret" } }))?.message).toBe(message);
  });

  test("with no message, gives the model the rule", async () => {
    const { agent, model } = play({ rules: [{ id: "small", on: "*", require: "args.n < 5" }] }, [
      calls(["put", { n: 9 }]),
      "Done.",
    ]);
    await agent.run("Go.");
    expect(model.requests[1]?.messages.at(-1)).toMatchObject({ text: expect.stringContaining("requires: args.n < 5") });
  });
});

describe("guards", () => {
  const outcomes = async (...given: Parameters<typeof play>) =>
    (await play(...given).agent.run("Go.")).calls.map((call) => call.rule ?? call.outcome);

  test("a false when skips the rule, and one that errs denies", async () => {
    const rules = [{ id: "big", on: ["put", "act"], when: "args.n > 5", require: false }];
    const script = [calls(["put", { n: 1 }], ["act", { n: 9 }], ["act", {}], ["get", { n: 9 }]), "Done."];
    expect(await outcomes({ rules }, script)).toEqual(["ok", "big", "big", "ok"]);
  });

  test("require comes before judge, and judge before approve, however they are written", async () => {
    const reviewer = scripted(['{"acceptable": false, "principle": null, "critique": "Rude."}']);
    const rules = [
      { id: "person", on: "act", approve: true as const },
      { id: "polite", on: "act", judge: "It is polite." },
      { id: "first", on: "*", require: "args.n > 1" },
      { id: "second", on: "act", require: "args.n > 2" },
    ];
    const script = [calls(["act", { n: 1 }], ["act", { n: 2 }], ["act", { n: 3 }]), "Done."];
    expect(await outcomes({ rules, reviewer }, script)).toEqual(["first", "second", "polite"]);
    reviewer.assertDone();
  });

  test("an approval whose when errs is a denial, and of several expiries the shortest holds", async () => {
    const rules = [
      { id: "slow", on: "act", when: "args.n > 0", approve: true as const, expiresMs: 9_000_000 },
      { id: "quick", on: "act", approve: true as const, expiresMs: 600_000 },
    ];
    const result = await play({ rules }, [calls(["act", {}]), calls(["act", { n: 1 }])]).agent.run("Go.");
    expect(result).toMatchObject({ status: "paused", calls: [{ outcome: "denied" }, {}], pending: [{ rule: "slow" }] });
    expect(result.status === "paused" && result.pending[0]?.expiresAt).toBeLessThanOrEqual(Date.now() + 600_000);
  });

  test("mode: warn logs breaches, errors and approvals, and stops nothing", async () => {
    const mode = "warn" as const;
    const rules = [
      { id: "false", on: "act", require: false, mode },
      { id: "errs", on: "act", require: "args.absent", mode },
      { id: "asks", on: "act", approve: true as const, mode },
    ];
    const { agent, warnings } = play({ rules }, [calls(["act"]), "Done."]);
    expect(await agent.run("Go.")).toMatchObject({ status: "done", calls: [{ outcome: "ok" }] });
    expect(warnings.map((breach) => breach.rule)).toEqual(["false", "errs", "asks"]);
  });

  test('"*" is every tool, and not the answer', async () => {
    const rules = [
      { id: "no-tools", on: "*", require: false },
      { id: "short", on: "$answer", require: "size(answer) < 6" },
    ];
    const result = await play({ rules }, [calls(["get"]), "Far too long.", "Done."]).agent.run("Go.");
    expect(result).toMatchObject({ status: "done", text: "Done.", calls: [{ rule: "no-tools" }] });
  });

  test.each([
    ["a literal name", 'called("get")'],
    ["a name under let", "looked"],
    ["a computed name", 'called("g" + "et")'],
    ["a loop", '["get"].all(name, called(name))'],
    ["seen", 'seen("late")'],
    ["a function", ({ called }: { called(tool: string): boolean }) => called("get")],
  ])("a read waits for the slow read that its rule finds through %s", async (_, require) => {
    const tools = { get: { ...TOOLS.get, run: () => setTimeout(20, "late") }, peek: { ...echo, readOnly: true } };
    const options = { tools, let: { looked: 'called("get")' }, rules: [{ id: "after", on: "peek", require }] };
    expect(await outcomes(options, [calls(["get"], ["peek"]), "Done."])).toEqual(["ok", "ok"]);
  });
});
