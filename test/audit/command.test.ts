import { resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { project } from "../cli/support.ts";
import { IBAN } from "../redact/values.ts";
import { anthropic, assistant, chat, chatCalls, jsonLines, responses, user } from "./logs.ts";
import { audit, breaches, brief, files, LOOK_FIRST } from "./support.ts";

describe.concurrent("bylaw audit", () => {
  test("finds the same breach in each dialect, with no model in the file", async () => {
    const ended = await audit([LOOK_FIRST], jsonLines(chat, responses, anthropic), "--json");
    const breach = {
      call: 2,
      tool: "refund",
      rule: "look-first",
      message: 'No. Call get_order with {"id":"A"} first.',
    };
    expect(breaches(ended)).toEqual(["chat", "responses", 3].map((conversation) => ({ conversation, ...breach })));
    expect(ended).toMatchObject({ code: 1, stderr: "" });
  });

  test("with redact, a call that was made with a redacted value still meets the rules", async () => {
    const messages = [
      user("Refund."),
      ...chatCalls({ name: "refund", args: { order: IBAN, amount: 900 }, result: "ok" }),
    ];
    const rules = [{ id: "small", on: "refund", require: "args.amount < 100", message: "Not to {{ args.order }}." }];
    const { bylaw } = await project([], files(rules, jsonLines({ messages }), { redact: ["iban"] }));
    const ended = await bylaw("audit", "agent.yaml", "log.jsonl", "--json");
    expect([ended.code, breaches(ended)]).toMatchObject([1, [{ rule: "small", message: "Not to [redacted:iban]." }]]);
  });

  test("with --json, what a module logs and the count of unknown tools go to stderr", async () => {
    const module =
      'console.log("loaded"); export default { refund: { description: "", input: { type: "object" }, run() {} } };';
    const rules = [{ id: "never", on: "refund", require: false }];
    const given = { ...files(rules, jsonLines(chat), { tools: [{ module: "tools.ts" }] }), "tools.ts": module };
    const ended = await (await project([], given)).bylaw("audit", "agent.yaml", "log.jsonl", "--json");
    expect(brief(ended)).toEqual(["2 refund never", "3 refund never"]);
    expect(ended.stderr).toBe("loaded\n2 calls named an unknown tool or failed its schema.\n");
  });

  test("prints examples and a table, with nothing from a log that a terminal would obey", async () => {
    const rules = [
      { id: "small", on: "refund", require: "args.amount < 50", message: "Too much." },
      { id: "ask", on: "refund", approve: true },
      { id: "kind", on: "$answer", judge: "It is kind." },
    ];
    expect((await audit(rules, jsonLines({ ...chat, id: "\x1b[2Jchat" }))).stdout).toBe(`small
  chat, call 3: refund
    Too much.
    args.amount = 80

rule   applied  passed  held  denied  undecided
small        2       1     0       1          0  in 1 conversation
ask          1       0     1       0          0  1 call would wait for approval
kind         1       0     0       0          1  runs only with --judge

Effects that no rule guards: get_order (2 calls).

✗ 1 breach in 1 of 1 conversation (4 calls).
`);
  });

  test("reports a bad line and a missing file, and reads the rest", async () => {
    const ended = await audit(
      [LOOK_FIRST],
      `${jsonLines(chat)}{"id": \n${jsonLines(anthropic)}`,
      "gone.jsonl",
      "--json",
    );
    expect(breaches(ended)).toHaveLength(2);
    expect(ended.stderr).toMatch(
      /^log.jsonl:2: This line is not valid JSON.\ngone.jsonl: Cannot read this log: there is no such file/,
    );
    expect(ended.code).toBe(2);
  });

  test("gives rules --now, the log's context and a schema's defaults, and reads standard input", async () => {
    const require = 'now == timestamp("2024-05-15T20:00:00Z") && context.role == "clerk" && args.amount == 1';
    const messages = [user("Go."), ...chatCalls({ name: "refund", args: {}, result: "ok" })];
    const { piping } = await project([], files([{ id: "all", on: "refund", require }], ""));
    const log = jsonLines({ context: { role: "clerk" }, messages });
    const ended = await piping(log, "audit", "agent.yaml", "-", "--now", "2024-05-15T15:00:00-05:00");
    expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining("No breaches in 1 conversation (1 call)") });
  });

  test("checks each run's answer against guards and duties, but not a greeting", async () => {
    const rules = [
      { id: "follow-up", after: "refund", call: "get_order", with: { id: "trigger.args.order" } },
      { id: "short", on: "$answer", require: "size(answer) < 6", mode: "warn" },
    ];
    const refund = (order: string) => ({ name: "refund", args: { order }, result: "ok" });
    const messages = [
      assistant("How can I help?"),
      user("Refund A."),
      assistant("One moment, please."),
      ...chatCalls(refund("A"), { name: "get_order", args: { id: "A" }, result: "{}" }),
      assistant("Done."),
      user("And B."),
      ...chatCalls(refund("B")),
      assistant("Done, and gladly."),
    ];
    expect(brief(await audit(rules, jsonLines(messages), "--json"))).toEqual([
      "2 get_order follow-up",
      "null $answer short",
    ]);
  });

  test("asks the reviewer only with --judge, and shows it nothing after the call", async () => {
    const verdicts = [null, "Nobody agreed."].map((critique) => JSON.stringify({ acceptable: !critique, critique }));
    const rules = [{ id: "agreed", on: "refund", judge: "The user agreed." }];
    const { bylaw, server } = await project(verdicts, files(rules, jsonLines(chat), { model: "openai:gpt-5.5" }));
    expect(await bylaw("audit", "agent.yaml", "log.jsonl", "--json")).toMatchObject({ code: 0, stdout: "" });
    const ended = await bylaw("audit", "agent.yaml", "log.jsonl", "--json", "--judge");
    expect(breaches(ended)).toMatchObject([{ call: 3, rule: "agreed", message: "The user agreed. Nobody agreed." }]);
    expect(JSON.stringify(server.requests)).not.toContain("Done.");
    server.assertDone();
  });

  test.each<[object[], string, string[], string]>([
    [[LOOK_FIRST], jsonLines(chat), ["--now", "yesterday"], '--now: "yesterday" is not a time'],
    [[LOOK_FIRST], "\n", [], "log.jsonl: This log has no conversations"],
    [[], jsonLines(chat), [], "has no rules"],
  ])("refuses what cannot be audited (%#)", async (rules, log, flags, message) => {
    expect(await audit(rules, log, ...flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });

  test("the airline's rules read a reservation from a write's result, and not from a stale look-up", async () => {
    const flights = [{ flight_number: "X1", date: "2024-06-01" }];
    const reservation = (cabin: string) =>
      JSON.stringify({
        reservation_id: "R",
        user_id: "u_1",
        cabin,
        flights,
        insurance: "no",
        created_at: "2024-01-01T00:00:00",
        payment_history: [{ payment_id: "card" }],
      });
    const args = { reservation_id: "R" };
    const lookUp = { name: "get_reservation_details", args, result: reservation("economy") };
    const change = { ...args, cabin: "business", flights, payment_id: "card" };
    const upgrade = { name: "update_reservation_flights", args: change, result: reservation("business") };
    const cancel = { name: "cancel_reservation", args, result: "{}" };
    const log = jsonLines(
      ...[
        [lookUp, cancel],
        [lookUp, upgrade, cancel],
      ].map((calls) => [user("I am u_1."), ...chatCalls(...calls)]),
    );
    const { piping } = await project();
    const ended = await piping(
      log,
      "audit",
      resolve("examples/airline/agent.yaml"),
      "-",
      "--json",
      "--now",
      "2024-05-15",
    );
    expect(brief(ended)).toEqual(["1 cancel_reservation grounds-for-cancelling"]);
  });
});
