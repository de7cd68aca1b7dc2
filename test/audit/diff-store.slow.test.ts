import { copyFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { agent } from "bylaw";
import { policy } from "bylaw/policy";
import { server } from "bylaw/server";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { project } from "../cli/support.ts";
import { breaches as lines } from "./support.ts";

const FUNDS = { id: "funds", on: "pay", require: 'args.amount <= fresh("balance")' };
const input = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };
const tools = {
  balance: { description: "The balance", readOnly: true, run: () => 70 },
  pay: { description: "Pay", input, run: ({ amount }) => ({ paid: amount }) },
};
const pay = (amount: number) => ({ calls: [{ tool: "pay", args: { amount } }] });
const fileWith = (rules: object[]) => JSON.stringify({ name: "bank", tools: [{ module: "./tools.ts" }], rules });

/** A bank whose file has the rules `old`, and its store. `diff` compares them with others there. */
async function bank(old: object[]) {
  const { folder, bylaw } = await project([], { "agent.yaml": fileWith(old) });
  const store = sqlite(join(folder, ".bylaw/runs.db"));
  const open = (script, more = {}) =>
    agent({ name: "bank", model: scripted(script), tools, rules: old, store, ...more });
  const diff = (rules: object[], ...flags: string[]) => {
    writeFileSync(join(folder, "new.yaml"), fileWith(rules));
    return bylaw("diff", "agent.yaml", "new.yaml", ...flags);
  };
  const changes = async (rules: object[]) =>
    lines(await diff(rules, "--json")).map(({ conversation, call, was, now }) => [
      conversation,
      call,
      was.verdict,
      now.verdict,
    ]);
  return { store, open, diff, changes };
}

describe.concurrent("bylaw diff on a store", () => {
  test("checks every call of every run with its stored reads, and goes on past a change", async () => {
    const { store, open, diff, changes } = await bank([FUNDS]);
    const first = await open([pay(80), pay(40), pay(30), "Paid."]).run("Pay.", { thread: "t" });
    const second = await open([pay(35), "Paid 35."]).run("Again.", { thread: "t" });
    await open([pay(1), "Paid."], { name: "other" }).run("Pay.");
    await store.close();

    expect(await diff([FUNDS])).toEqual({
      code: 0,
      stdout: "✓ No verdict differs in 2 runs (4 calls).\n",
      stderr: "The runs of other agents are left out: other.\n",
    });
    const tight = { ...FUNDS, require: 'args.amount > 70 || 2 * args.amount < fresh("balance")' };
    const plain = { id: "plain", on: "$answer", require: '!answer.contains("35")' };
    expect(await changes([tight, plain])).toEqual([
      [first.id, "call_1", "denied", "allowed"],
      [first.id, "call_2", "allowed", "denied"],
      [second.id, "call_4", "allowed", "denied"],
      [second.id, null, "allowed", "denied"],
    ]);
  });

  test("counts a new limit across threads, but not what a person refused, and guesses no read", async () => {
    const ASK = { id: "ask", on: "pay", when: "args.amount == 45", approve: true };
    const { store, open, changes } = await bank([ASK]);
    const asking = open([pay(45), "Refused."]);
    await asking.resume((await asking.run("Pay.")).id, { decisions: { call_1: { deny: "No." } } });
    await open([pay(30), "Paid."]).run("Pay.");
    const last = await open([pay(30), "Paid."]).run("Pay.");
    await store.close();
    const daily = { id: "daily", on: "pay", limit: { sum: "args.amount", within: "24h", max: 50 } };
    expect(await changes([ASK, daily])).toEqual([[last.id, "call_1", "allowed", "denied"]]);
    expect((await changes([ASK, FUNDS])).map((change) => change[3])).toEqual(Array(3).fill("undecided"));
  });

  test("takes no call for made that the reviewer stopped, or that had a redacted argument", async () => {
    const FAIR = { id: "fair", on: "pay", when: "args.amount == 1", judge: "It is fair." };
    const { store, open, changes } = await bank([FAIR]);
    const reviewer = scripted([JSON.stringify({ acceptable: false, principle: null, critique: "No." })]);
    const byCard = { calls: [{ tool: "pay", args: { amount: 3, to: "4242 4242 4242 4242" } }] };
    await open([pay(1), byCard, pay(2), "Paid."], { reviewer, redact: ["card"] }).run("Pay.");
    await store.close();
    const once = { id: "once", on: "pay", limit: { max: 1 } };
    expect(await changes([FAIR, once, { id: "not-3", on: "pay", require: "args.amount != 3" }])).toEqual([]);
  });

  test("takes in the gateway's runs, with a client's own tool, and a policy's checks, each once", async () => {
    const { store, open, changes } = await bank([]);
    const app = server(open([{ calls: [{ tool: "wire" }] }]));
    const wire = { type: "function", function: { name: "wire", parameters: { type: "object" } } };
    const body = JSON.stringify({ model: "any", tools: [wire], messages: [{ role: "user", content: "Wire it." }] });
    await app.fetch(new Request("http://127.0.0.1/v1/chat/completions", { method: "POST", body }));
    await app.drain();
    const checker = policy({ name: "bank", tools, rules: [], store });
    const tool_calls = [1, 2].map((amount) => ({
      id: `k${amount}`,
      function: { name: "pay", arguments: JSON.stringify({ amount }) },
    }));
    const messages = [
      { role: "user", content: "Pay." },
      { role: "assistant", tool_calls },
    ];
    await checker.check({ tool: "pay", args: { amount: 2 }, id: "k2" }, { messages });
    await store.close();
    const denied = await changes([{ id: "freeze", on: "$effects", require: false }]);
    expect(denied.map((change) => change.slice(1))).toEqual([
      ["call_1", "allowed", "denied"],
      ["c2", "allowed", "denied"],
    ]);
  });

  test("reads a store of the first format, and follows a guard into a sub-agent", async () => {
    const office = JSON.stringify(resolve("test/stores/fixtures/office.mjs"));
    const module = (rule: string) =>
      `import { agent, runnerOf } from ${JSON.stringify(resolve("dist/run/agent.js"))};\nimport { office } from ${office};\n` +
      `const { options } = runnerOf(office(undefined, () => "ok")).agent;\n` +
      `export default agent({ ...options, rules: [...options.rules, ${rule}] });\n`;
    const noMail = '{ id: "no-mail", on: "mail", inherit: true, require: false }';
    const { folder, bylaw } = await project([], { "old.mjs": module(""), "new.mjs": module(noMail) });
    copyFileSync("test/stores/fixtures/format-1-office.db", join(folder, "runs.db"));
    const ended = await bylaw("diff", "old.mjs", "new.mjs", "--db", "runs.db", "--json");
    expect(lines(ended), ended.stderr).toMatchObject([
      {
        conversation: expect.stringMatching(/\.call_1$/),
        tool: "mail",
        was: { rule: "read-over" },
        now: { rule: "no-mail" },
      },
    ]);
  });

  test("refuses a store that is missing, or that has no run of the agent", async () => {
    const { store, open, diff } = await bank([FUNDS]);
    await open(["Hi."], { name: "other" }).run("Hi.");
    await store.close();
    expect(await diff([], "--db", "gone.db")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("no store at gone.db"),
    });
    expect(await diff([])).toMatchObject({ code: 2, stderr: expect.stringMatching(/no run of this agent.*: other\./) });
  });
});
