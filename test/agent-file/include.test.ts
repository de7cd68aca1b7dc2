// `include`, a source's `tags` and `hidden`, and what `bylaw check` says of rules that are allowed but doubtful.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { loadAgent } from "bylaw/agent-file";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { project } from "../cli/support.ts";
import { folderWith, TOOLS } from "./support.ts";

const HEAD =
  "name: bank\nmodel: openai:gpt-5.5\ntools:\n  - { module: ./tools.ts, tags: { money: [pay] }, hidden: [balance] }\n";
const pay = (amount) => ({ tool: "pay", args: { amount } });

async function faultsIn(files: Record<string, string>): Promise<string> {
  const folder = folderWith({ "tools.ts": TOOLS, ...files });
  const error = await loadAgent(join(folder, "agent.yaml"), { model: scripted([]) }).catch((thrown) => thrown);
  return error.message.replaceAll(`${folder}/`, "");
}

test("included rules and names apply, from paths relative to each file, and a file reached twice counts once", async () => {
  const folder = folderWith({
    "tools.ts": TOOLS,
    "agent.yaml": `${HEAD}include: [./packs/money.yaml, ./alias.yaml]\nlet: { most: 50 }\nrules:\n  - { id: own, on: pay, require: args.amount != unlucky }`,
    "packs/money.yaml": "include: [common.yaml]\nrules:\n  - { id: most, on: tag:money, require: args.amount <= most }",
    "packs/common.yaml": `let: { unlucky: 13 }\nrules:\n  - { id: funds, on: [tag:money, tag:other], require: 'args.amount <= fresh("balance")' }`,
  });
  symlinkSync(join(folder, "packs/common.yaml"), join(folder, "alias.yaml"));
  const model = scripted([{ calls: [80, 60, 13, 5].map(pay) }, "Done."]);
  const { calls } = await (await loadAgent(join(folder, "agent.yaml"), { model })).run("Go.");
  expect(calls.map(({ rule, outcome }) => rule ?? outcome)).toEqual(["funds", "most", "own", "ok"]);
  expect(model.requests[0].tools.map(({ name }) => name)).toEqual(["pay"]);
});

const INCLUDES = `${HEAD}include: [a.yaml]\n`;

test.each([
  [
    "a circle",
    { "a.yaml": "include:\n  - b.yaml", "b.yaml": "let: {}\ninclude: [a.yaml]" },
    "b.yaml:2:11: include[0]: These files include each other in a circle: a.yaml → b.yaml → a.yaml. Remove one include.",
  ],
  [
    "the agent itself",
    { "agent.yaml": `${HEAD}include: [agent.yaml]` },
    /^agent.yaml:5:11: .*circle: agent.yaml → agent.yaml/,
  ],
  ["a missing file", {}, /^agent.yaml:5:11: include\[0\]: Cannot read a.yaml: there is no such file/],
  ["no list", { "agent.yaml": `${HEAD}include: a.yaml` }, /^agent.yaml:5:10: include: must be a list/],
  ["an empty file", { "a.yaml": "" }, /^a.yaml:1:1: An included file is a mapping/],
  ["a bare list", { "a.yaml": "- { id: a, on: pay, require: false }" }, /^a.yaml:1:1: An included file is a mapping/],
  ["a misspelt key", { "a.yaml": "rule: []" }, /^a.yaml:1:1: rule: .*Did you mean "rules"/],
  [
    "what would be lost",
    { "a.yaml": "rules: []\nprinciples: [Be kind.]" },
    /^a.yaml:2:1: principles: An included file may hold only/,
  ],
  [
    "one name twice",
    { "agent.yaml": `${INCLUDES}let: { n: 2 }`, "a.yaml": "let: { n: 1 }" },
    /^agent.yaml:6:8: let.n: a.yaml also defines/,
  ],
  [
    "faults in both files",
    {
      "agent.yaml": `${INCLUDES}rules:\n  - { id: a, on: pay, limit: { max: 1, within: 1 day } }`,
      "a.yaml": `let:\n  n: args.amont\nrules:\n  - { id: a, on: pay, confirm: "Pay {{ fresh('pay') }}?" }`,
    },
    /^a.yaml:2:11: let.n: .*\na.yaml:4:46: rules\[0\].confirm: fresh.*\nagent.yaml:7:11: rules\[0\].id: Another.*\nagent.yaml:7:48: rules\[0\].limit.within: /,
  ],
  [
    "a tag for no tool",
    { "agent.yaml": HEAD.replace("[pay]", "[pya]") },
    /^agent.yaml:4:43: tools\[0\].tags.money\[0\]: .*"pay"/,
  ],
])("%s is a fault, with its place", async (_, files, expected) => {
  expect(await faultsIn({ "agent.yaml": INCLUDES, ...files })).toMatch(expected);
});

test("check passes a doubtful file, and says what may be wrong", async () => {
  const rules = `rules:
  - { id: a, on: tag:mony, require: 'age("pay") < duration("5m")' }
  - { id: b, on: pay, require: 'age("pay") < duration("5m")' }
  - { id: c, on: $effects, approve: true, expiresMs: 600000 }
  - { id: d, on: pay, limit: { max: 1 }, scope: run }
  - { id: e, on: pay, confirm: "Pay {args.amount}?", expiresMs: 1000, message: "{{ args.amont }}" }
`;
  const files = {
    "agent.yaml": INCLUDES.replace("name: bank\n", ""),
    "a.yaml": rules,
    "short.yaml": HEAD + rules.replace("600000", "60000"),
  };
  const { bylaw } = await project([], files);
  const { code, stderr } = await bylaw("check", "agent.yaml");
  expect([code, ...stderr.trim().split("\n")]).toEqual([
    0,
    'note: a.yaml:2:18: rules[0].on: No tool has the tag "mony". Did you mean "tag:money"?',
    expect.stringMatching(/^warning: a.yaml:5:49: .*still spans all runs/),
    expect.stringMatching(/^warning: a.yaml:6:.*stay as text.*Did you mean "amount"/),
    expect.stringMatching(/^warning: a.yaml:6:37: .*write {{args.amount}}/),
    expect.stringMatching(/^warning: a.yaml:3:32: rules\[1\].require: The wait for "c" can outlast .* fresh\(\)/),
    expect.stringMatching(/^note: a.yaml:5:23: rules\[3\].limit: Give the agent a "name"/),
    expect.stringMatching(/^warning: a.yaml:3:33: rules\[1\].require: pay can never be called: .* of pay itself/),
  ]);
  expect((await bylaw("check", "short.yaml")).stderr).not.toContain("outlast");
});
