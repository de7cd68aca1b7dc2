import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { chatCalls, jsonLines, user } from "../audit/logs.ts";
import { agentFile, balance, bank, calling, pay, WITHIN } from "../eval/support.ts";

const TESTS = `tests:
  - name: more than the <balance>
    given: [{ tool: balance, result: 10 }]
    call: { tool: pay, args: { amount: 11 } }
    expect: { denied: within }`;

test("it runs files of tests with no model and no tool, and exits by their results", async () => {
  const { bylaw, folder, server } = await bank([], {
    "rules.test.yaml": `\ufeff${TESTS.replaceAll("\n", " \r\n")}`,
    "wrong.yaml": TESTS.replace("11", "10"),
    "comma.yaml": TESTS.replace("11", "1,100"),
    "faulty.yaml": TESTS.replace("within", "withn"),
  });
  const [passed, failed, faulty, comma] = await Promise.all([
    bylaw("test", "agent.yaml"),
    bylaw("test", "agent.yaml", "rules.test.yaml", "wrong.yaml", "--junit", "out/report.xml"),
    bylaw("test", "agent.yaml", "rules.test.yaml", "faulty.yaml"),
    bylaw("test", "agent.yaml", "comma.yaml"),
  ]);
  expect(comma).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("comma.yaml:4:42: YAML reads this as a key"),
  });
  expect(passed).toMatchObject({ code: 0, stdout: expect.stringMatching(/hold or warn: large\n✓ 1 test passed\.\n$/) });
  expect(failed).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/last\("balance"\) = 10\n.*✗ 1 of 2 tests failed/s),
  });
  expect(faulty).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/faulty\.yaml:5:23: .*"within"\?/),
  });
  const report = readFileSync(join(folder, "out/report.xml"), "utf8");
  expect(report).toContain('<testsuite name="rules.test.yaml" tests="1" failures="0"');
  expect(report).toMatch(
    /name="more than the &#60;balance&#62;".*<failure message="Expected denied by within, but it was allowed.">/,
  );
  expect([server.requests, existsSync(join(folder, "paid.txt")), existsSync(join(folder, ".bylaw"))]).toEqual([
    [],
    false,
    false,
  ]);
});

test("stored and audited calls become tests that pass, in a file of their own or appended to one", async () => {
  const rules = [WITHIN, "{ id: cap, on: pay, limit: { sum: args.amount, max: 50 } }"];
  const paying = chatCalls(
    { name: "balance", args: {}, result: "70" },
    { name: "pay", args: { amount: 30 }, result: "ok" },
  );
  const turn = [calling(balance, pay(30)), "Done."];
  const { bylaw, folder } = await bank([...turn, ...turn], {
    "agent.yaml": agentFile(rules),
    "loose.yaml": agentFile([WITHIN, rules[1].replace("50", "60")]),
    "rules.test.yaml": TESTS,
    "log.jsonl": jsonLines(...[1, 2].map(() => ({ messages: [user("Pay: #1\n\u001b[2J"), ...paying] }))),
  });
  await bylaw("run", "agent.yaml", "Pay.");
  const { id } = JSON.parse((await bylaw("run", "agent.yaml", "Pay.", "--json")).stdout);
  const [stored, audited, changed, noCall, noConversation] = await Promise.all([
    bylaw("why", id, "call_2", "--test"),
    bylaw("audit", "agent.yaml", "log.jsonl", "--test", "log.jsonl:2:1"),
    bylaw("why", id, "call_2", "--test", "--file", "loose.yaml"),
    bylaw("audit", "agent.yaml", "log.jsonl", "--test", "log.jsonl:2:2"),
    bylaw("audit", "agent.yaml", "log.jsonl", "--test", "chat:0"),
  ]);
  for (const printed of [stored, audited])
    expect(printed).toEqual({
      code: 0,
      stderr: "",
      stdout: expect.stringMatching(/used: \{ cap: 30 \}.*denied: cap/s),
    });
  expect(audited.stdout).toContain(String.raw`- user: "Pay: #1\n\u001b[2J"`);
  expect(changed).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Expected denied by cap, but it was allowed."),
  });
  expect(noCall).toMatchObject({ code: 2, stderr: expect.stringContaining("has 2 calls") });
  expect(noConversation).toMatchObject({ code: 2, stderr: expect.stringContaining('no conversation "chat"') });

  writeFileSync(join(folder, "saved.yaml"), stored.stdout);
  appendFileSync(join(folder, "rules.test.yaml"), stored.stdout + audited.stdout);
  const { code, stdout } = await bylaw("test", "agent.yaml", "rules.test.yaml", "saved.yaml");
  expect([code, stdout.split("\n").at(-2)]).toEqual([0, "✓ 4 tests passed."]);
});
