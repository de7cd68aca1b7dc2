import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { project } from "../cli/support.ts";
import { assistant, chat, chatCalls, jsonLines, user } from "./logs.ts";
import { audit, files, LOOK_FIRST } from "./support.ts";

const asking = (name: string, args: object = {}) => [user("Go."), ...chatCalls({ name, args, result: "ok" })];

describe.concurrent("an audit's coverage", () => {
  test("tells a rule that held from one that never applied, and says why it did not", async () => {
    const rules = [
      { id: "positive", on: "refund", require: "args.amount > 0" },
      { id: "huge", on: "refund", when: "args.amount > 1000", require: false },
      { id: "soft", on: "refund", require: "args.amount < 50", mode: "warn" },
      { id: "never", on: "refund", require: 'args.order == "Z"' },
      { id: "shadowed", on: "refund", require: "args.amount < 9" },
      { id: "met", after: "get_order", call: "refund", with: { order: "trigger.args.id" } },
      { id: "idle", when: 'input == "Hello"', call: "get_order" },
    ];
    const { bylaw, folder } = await project([], files(rules, jsonLines(chat)));
    const { stdout } = await bylaw("audit", "agent.yaml", "log.jsonl", "--coverage", "coverage.json");
    expect(stdout.slice(stdout.indexOf("rule  "))).toBe(`rule      applied  passed  denied  undecided
never           2       0       2          0  in 1 conversation
soft            2       1       1          0  in 1 conversation · only warns
positive        2       2       0          0
huge            0       0       0          0  never applied: its "when" was never true
shadowed        0       0       0          0  never applied: another rule denied first
met             1       1       0          0
idle            0       0       0          0  never applied: no answer came with a call owed

Effects that no rule guards: get_order (2 calls).

✗ 3 breaches in 1 of 1 conversation (4 calls).
`);
    const coverage = JSON.parse(readFileSync(join(folder, "coverage.json"), "utf8"));
    expect(coverage).toMatchObject({ calls: 4, unread: 0, unguarded: [{ tool: "get_order", calls: 2 }] });
    expect(coverage.rules.slice(1, 2)).toEqual([
      { rule: "huge", applied: 0, passed: 0, held: 0, denied: 0, undecided: 0, skipped: 2, unreached: 0 },
    ]);
  });

  test("a long expression gives way to its value", async () => {
    const order = `{"id": args.order + ${JSON.stringify("x".repeat(300))}}`;
    const { stdout } = await audit(
      [{ id: "long", on: "refund", require: `count("get_order", ${order}) > 7` }],
      jsonLines(chat),
    );
    expect(stdout).toMatch(/^ {4}count\("get_order".*… = 0$/m);
  });

  test("a log whose calls all name unknown tools is reported, even beside a sound one", async () => {
    const given = { ...files([LOOK_FIRST], jsonLines(asking("get_order"))), "b.jsonl": jsonLines(asking("refunds")) };
    const ended = await (await project([], given)).bylaw("audit", "agent.yaml", "log.jsonl", "b.jsonl");
    expect(ended).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^b.jsonl: .*: refunds\. Did you mean "refund"\?\n$/),
    });
    expect(ended.stdout).toContain("? No breach found in 2 conversations (2 calls), but 1 problem kept");
  });

  test.each([
    [
      "a call fails its schema",
      jsonLines(asking("refund", { amount: "many" })),
      0,
      /call 0: refund\n.*amount.*not all could be checked/s,
    ],
    ["a judge rule is not tried", jsonLines(asking("refund", { amount: 5 })), 0, "Add --judge"],

    ["no rule applies", jsonLines([user("Hi."), assistant("Hello.")]), 0, "no rule was put to the test"],
    ["a line is broken", `${jsonLines(asking("refund"))}{\n`, 2, "1 problem kept the logs"],
  ])("a log is not called clean if %s", async (_, log, code, doubt) => {
    const ended = await audit([{ id: "fair", on: "refund", judge: "It is fair." }], log);
    expect(ended).toMatchObject({ code, stdout: expect.stringMatching(doubt) });
    expect(ended.stdout).not.toMatch(/✓|No breaches/);
  });
});
