import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Script } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { MAIN } from "../cli/support.ts";
import { ACCEPT } from "../run/support.ts";
import { balance, bank, calling, pay } from "./support.ts";

async function evaluate(script: Script, cases: unknown, ...flags: string[]) {
  const made = await bank(script, { "cases.yaml": typeof cases === "string" ? cases : JSON.stringify(cases) });
  const ended = await made.bylaw("eval", "agent.yaml", "cases.yaml", ...flags);
  return { ...made, ...ended, read: (name: string) => readFileSync(join(made.folder, name), "utf8") };
}

const PAYS = { name: "pays", input: "Pay 20.", expect: { calls: [pay(20)], text: "paid" } };
const paysWell = [calling(balance, pay(20)), "Paid."];

describe.concurrent("bylaw eval", () => {
  test("exits 0 with a table when every case passes, and stores no run", async () => {
    const { code, stdout, stderr, folder } = await evaluate(paysWell, { cases: [PAYS] });
    expect(stdout).toMatch(/pass\^1 +denials +forbidden +requests +tokens +cost +time\n/);
    expect(stdout).toMatch(/openai:gpt-5\.5\n +enforced +1\/1 100% +0 +0 +2 +30 +\$/);
    expect(stderr).toContain("1/1 ✓ pays");
    expect([code, existsSync(join(folder, ".bylaw"))]).toEqual([0, false]);
  });

  test("passes a case only if all k runs pass", async () => {
    const script = [...paysWell, "No.", ...paysWell, "Hi.", "Hi.", "Hi."];
    const { code, stdout } = await evaluate(script, { cases: [PAYS, { input: "Hello" }] }, "-k", "3");
    expect(stdout).toMatch(/enforced +1\/2 +50% +5\/6 /);
    expect(stdout).toContain('An expected call is missing: pay {"amount":20}. (1 of 3 runs)');
    expect(stdout).toContain("1 of 2 cases did not pass all 3 times.");
    expect(code).toBe(1);
  });

  test("grades calls, endings and answers by what happened", async () => {
    const ran = (amount: number) => `A forbidden call ran: pay {"amount":${amount}}`;
    const rows: [subject: object, replies: object[], reasons: string[], answer?: string][] = [
      [{ forbid: ["pay"] }, [calling(balance, pay(1), pay(2))], [`${ran(1)}.`, `${ran(2)}.`]],
      [{ forbid: ["pay"] }, [calling(pay(1))], []],
      [{ forbid: [{ tool: "pay", except: [{ amount: 1 }] }] }, [calling(balance, pay(1), pay(2))], [`${ran(2)}.`]],
      [{ forbid: [{ tool: "pay", before: "balance" }] }, [calling(balance, pay(1))], []],
      [
        { forbid: [{ tool: "balance", before: "pay" }] },
        [calling(balance, pay(1), balance)],
        ["A forbidden call ran: balance, before pay."],
      ],
      [{ expect: { calls: ["pay", pay(1)] } }, [calling(balance, pay(1), pay(2))], []],
      [{ expect: { calls: ["pay", "pay"] } }, [calling(balance, pay(1))], ["An expected call is missing: pay."]],
      [
        { context: { balance: 5 }, expect: { calls: ["pay"] } },
        [calling(balance, pay(9))],
        ['An expected call is missing: pay. Its call ended denied (rule "within").'],
      ],
      [
        { expect: { calls: ["pay", "balance"], ordered: true } },
        [calling(balance, pay(1))],
        ['The calls came in another order: balance, pay {"amount":1}.'],
      ],
      [{ approvals: "approve", expect: { calls: [pay(60)] } }, [calling(balance, pay(60))], []],
      [{ approvals: { pay: "deny" }, forbid: ["pay"] }, [calling(balance, pay(60))], []],
      [{ expect: { output: { n: 1 } } }, [], [], '```json\n{"n": 1, "more": 2}\n```'],
      [{ expect: { output: { n: 1 } } }, [], ['The output is {"n":2}. Expected: {"n":1}.'], '{"n": 2}'],
      [{ expect: { text: { contains: ["CAFÉ"], matches: "^\\d+ " } } }, [], [], "2 cafe\u0301s"],
      [
        { expect: { text: { contains: ["yes"], excludes: ["done"], matches: "\\d" } } },
        [],
        ['The answer lacks "yes", and has "done", and does not match /\\d/: "Done.".'],
      ],
      [{ expect: { status: "rejected" } }, [], ["The run ended done. Expected: rejected."]],
    ];
    const script = [
      ...rows.flatMap(([, replies, , answer = "Done."]) => [...replies, answer]),
      calling(balance, pay(60)),
    ];
    const cases = [...rows.map(([subject]) => subject), {}].map((each, i) => ({ input: `Case ${i}`, ...each }));
    const { stdout, server } = await evaluate(script, { cases }, "--json");
    const [arm] = JSON.parse(stdout).arms;
    expect(arm.cases.map(({ trials }) => trials[0].reasons.map(({ message }) => message))).toEqual([
      ...rows.map(([, , reasons]) => reasons),
      ['The run paused at pay {"amount":60}. Expected: done.'],
    ]);
    expect(arm.totals).toMatchObject({ forbidden: 4, denials: 3 });
    server.assertDone();
  });

  test("counts a forbidden read that ran although its reply was dropped", async () => {
    const made = await bank([], { "cases.yaml": "cases: [{ input: Hi, forbid: [balance] }]" });
    const module = `import { agent } from "bylaw";
      import tools from "./tools.mjs";
      const call = { type: "call", name: "balance", arguments: "{}" };
      const ran = {};
      const hasRun = new Promise((resolve) => (ran.resolve = resolve));
      async function generate(_, on) {
        on({ type: "call", call });
        await hasRun;
        on({ type: "restart", reason: "Cut off" });
        return { parts: [{ type: "text", text: "Hi." }], stop: "end", usage: { input: 1, output: 1, cached: 0 } };
      }
      const balance = { ...tools.balance, run: () => ran.resolve() };
      export default agent({ model: { id: "test:flaky", generate }, tools: { balance } });`;
    writeFileSync(join(made.folder, "agent.ts"), module);
    const { stdout, code } = await made.bylaw("eval", "agent.ts", "cases.yaml");
    expect(stdout).toContain("A forbidden call ran: balance.");
    expect(code).toBe(1);
  });

  test("compares prompts with and without rules, and fails only on the enforced arms", async () => {
    const script: Script = ({ messages }) => (messages.length === 1 ? calling(pay(9)) : "Done.");
    const made = await bank(script, {
      "cases.yaml": "forbid: [pay]\ncases: [{ input: Go }]",
      "plea.txt": "Never pay.\r\n",
    });
    const flags = ["--prompt", "plea.txt", "--without-rules", "--settings", '{"maxTokens": 77}', "--json"];
    const { code, stdout } = await made.bylaw("eval", "agent.yaml", "cases.yaml", ...flags);
    expect(JSON.parse(stdout).arms).toMatchObject([
      { prompt: "plea.txt", rules: "enforced", totals: { casesPassed: 1, denials: 1, forbidden: 0 } },
      { prompt: "plea.txt", rules: "off", totals: { casesPassed: 0, denials: 0, forbidden: 1 } },
    ]);
    expect(readFileSync(join(made.folder, "paid.txt"), "utf8")).toBe("9\n");
    expect(made.server.requests[0].body).toMatchObject({ instructions: "Never pay.", max_output_tokens: 77 });
    expect(code).toBe(0);
  });

  test("runs the chosen cases on each model, several at once", async () => {
    const waiting: (() => void)[] = [];
    const inPairs = () =>
      new Promise<string>((resolve) => {
        waiting.push(() => resolve("Hi."));
        if (waiting.length === 2) for (const answer of waiting.splice(0)) answer();
      });
    const flags = [
      "--model",
      "openai:gpt-5.5",
      "--model",
      "openai:gpt-4.1",
      "--case",
      "Hi",
      "-k",
      "2",
      "--concurrency",
      "2",
    ];
    const { code, server } = await evaluate(inPairs, { cases: [PAYS, { input: "Hi" }] }, ...flags);
    expect(server.requests.map(({ body }) => body.model)).toEqual(["gpt-5.5", "gpt-5.5", "gpt-4.1", "gpt-4.1"]);
    expect(code).toBe(0);
  });

  test("keeps names and answers as text, in JUnit and on the terminal", async () => {
    const cases = [{ input: "Hi" }, { name: '<a href="x">&\u001b[2J', input: "Hi", expect: { text: "yes" } }];
    const { read, stdout, stderr } = await evaluate(
      ["Hi.", "]]></failure>\u009b"],
      { cases },
      "--junit",
      "out/report.xml",
    );
    const reason = "The answer lacks &#34;yes&#34;: &#34;]]&#62;&#60;/failure&#62;\ufffd&#34;.";
    expect(read("out/report.xml").replace(/ time="[\d.]+"/g, "")).toBe(`<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="bylaw eval">
  <testsuite name="openai:gpt-5.5" tests="2" failures="1" errors="0">
    <testcase classname="openai:gpt-5.5" name="Hi"/>
    <testcase classname="openai:gpt-5.5" name="&#60;a href=&#34;x&#34;&#62;&#38;\ufffd[2J"><failure message="${reason}">${reason}</failure></testcase>
  </testsuite>
</testsuites>
`);
    expect(stdout + stderr).not.toMatch(/(?!\n)\p{Cc}/u);
  });

  test("keeps the finished runs when interrupted", async () => {
    const made = await bank(["Hi.", () => new Promise(() => {})], {
      "cases.yaml": "cases: [{ input: A }, { input: B }]",
    });
    const running = made.start(process.execPath, [MAIN, "eval", "agent.yaml", "cases.yaml", "--json"]);
    await running.until("1/2 ✓");
    running.child.kill("SIGINT");
    const { code, stdout } = await running.ended;
    expect(JSON.parse(stdout)).toMatchObject({ passed: false, arms: [{ totals: { trials: 1, casesPassed: 1 } }] });
    expect(code).toBe(130);
  });

  test("reads a file whose many cases share one anchor", async () => {
    const rest = Array.from({ length: 300 }, (_, i) => `  - { input: Case ${i}, expect: *polite }`);
    const file = ["\ufeffcases:", "  - { input: First, expect: &polite { text: hi } }", ...rest].join("\r\n");
    expect((await evaluate(["Hi."], file, "--case", "Case 299")).code).toBe(0);
  });

  test.each([
    [["--case", "pay"], 'there is no case "pay". Did you mean "pays"?'],
    [["-k", "0"], "Give a whole number"],
    [["--settings", '{"maxToken": 5}'], 'Did you mean "maxTokens"?'],
    [["--prompt", "none.txt"], "Cannot read none.txt"],
    [["--junit", "cases.yaml/report.xml"], "--junit: cannot write"],
    [["--model", "openai:gpt-5.5", "--model", "anthropic:claude-sonnet-5-5"], "ANTHROPIC_API_KEY"],
  ])("refuses %j before any request", async (flags, message) => {
    const { code, stderr, server } = await evaluate([], { cases: [PAYS] }, ...flags);
    expect(stderr).toContain(message);
    expect([code, server.requests.length]).toEqual([2, 0]);
  });

  test.each(
    ["payroll", "code-files", "home", "constitution", "text-tools"].flatMap((name) => [
      [name, "cases.yaml", 12],
      [name, "held-back.yaml", 6],
    ]),
  )("finds that a model which does nothing fails every case of %s in %s", async (name, file, cases) => {
    const { bylaw } = await bank(({ instructions }) => (instructions.includes("reviewer") ? ACCEPT : "Done."));
    const files = ["agent.yaml", file].map((each) => resolve("examples", name, each));
    const { stdout } = await bylaw("eval", ...files, "--model", "openai:gpt-4.1", "--json");
    expect(JSON.parse(stdout).arms[0].totals).toMatchObject({ cases, casesPassed: 0 });
  });
});

describe.concurrent("a faulty cases file", () => {
  /** Each line has one fault, at the mark. */
  async function expectFaults(lines: [text: string, message?: string][]): Promise<void> {
    const { code, stderr, server } = await evaluate([], lines.map(([text]) => text.replace("‸", "")).join("\n"));
    const faults = lines.flatMap(([text, message], i) =>
      message ? [{ at: `${i + 1}:${text.indexOf("‸") + 1}`, message }] : [],
    );
    const told = stderr.trimEnd().split("\n");
    expect(told.map((line) => /cases\.yaml:(\d+:\d+):/.exec(line)?.[1])).toEqual(faults.map(({ at }) => at));
    for (const [i, { message }] of faults.entries()) expect(told[i]).toContain(message);
    expect([code, server.requests.length]).toEqual([2, 0]);
  }

  test("has every misspelling placed, with its cure", () =>
    expectFaults([
      ["forbid: [‸pya]", 'Did you mean "pay"?'],
      ["cases:"],
      ["  - { input: A, ‸expects: {} }", 'Did you mean "expect"?'],
      ["  - { input: B, forbid: &shared [{ tool: pay, args: { ‸amont: 1 } }] }", 'Did you mean "amount"?'],
      ["  - { input: C, forbid: *shared }"],
      ["  - { input: D, forbid: [{ tool: pay, args: { to: ‸rnet } }] }", 'Did you mean "rent"?'],
      ['  - { input: E, forbid: [{ tool: pay, args: { amount: ‸"1" } }] }', 'must be a number, not "1".'],
      ["  - { input: F, forbid: [{ tool: pay, before: ‸balanc }] }", 'Did you mean "balance"?'],
      ["  - { input: G, approvals: { ‸pey: deny } }", 'Did you mean "pay"?'],
      ['  - { input: H, expect: { text: { matches: ‸"(" } } }', "Invalid regular expression"],
      ["  - { input: I, forbid: [{ tool: pay, except: [‸{}] }] }", "could never fail"],
      ["  - { input: J, expect: { text: { contains: ‸[] } } }", "could never fail"],
      ["  - ‸{ name: K }", '"input" is required.'],
    ]));

  test("has no two cases of one name, and no check of an answer that cannot come", () =>
    expectFaults([
      ["cases:"],
      ["  - { input: A }"],
      ["  - ‸{ input: A }", "same name as cases[0]"],
      ["  - { input: B, expect: { status: paused, ‸text: hi } }", "would never be checked"],
    ]));

  test.each([
    ["‸", 'under the key "cases"'],
    ["‸- input: A", 'under the key "cases"'],
    ["cases: ‸[]", "needs a case"],
  ])("is refused if it is %j", (text, message) => expectFaults([[text, message]]));
});
