import { join } from "node:path";
import { loadAgent } from "bylaw/agent-file";
import { afterEach, expect, test, vi } from "vitest";
import { folderWith, TOOLS } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

type Files = Record<string, string | Uint8Array>;

/** The lines of the error that loading the first file throws, without the folder. */
async function faultsIn(files: Files): Promise<string[]> {
  const folder = folderWith({ "tools.ts": TOOLS, ...files });
  const error = await loadAgent(join(folder, Object.keys(files)[0] ?? "")).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Error);
  return error.message.replaceAll(`${folder}/`, "").split("\n");
}

const MODEL = "model: local:tiny.gguf\n";
const HEAD = `${MODEL}tools:\n  - module: ./tools.ts\n`;

/** `text` marks with ‸ where its one fault must be placed. */
async function expectFault(text: string, message: string, file = "agent.yaml"): Promise<void> {
  const before = text.slice(0, text.indexOf("‸")).replace("\ufeff", "").split("\n");
  const place = `${file}:${before.length}:${(before.at(-1)?.length ?? 0) + 1}: `;
  const lines = await faultsIn({ [file]: text.replace("‸", "") });
  expect(lines).toEqual([expect.stringContaining(message)]);
  expect(lines[0]?.slice(0, place.length)).toBe(place);
}

const SCALARS = {
  plain: 'called("balance") && args.‸amont > 1',
  "plain over lines": 'called("balance")\n\n      &&   args.‸amont > 1',
  "single-quoted": "'called(''balance'') && args.‸amont > 1'",
  "double-quoted": String.raw`"called(\"balance\") &&\n\t\"\u997a\x41\U0001F95F\\\\\" != \"饺\" && args.‸amont > 1"`,
  "double-quoted over lines": '"true && \\\n      true &&\n      args.‸amont > 1"',
  literal: "|\n      true &&\n        args.‸amont > 1",
  "folded, with a comment": ">- # args.amont\n      true\n      && true\n\n      && args.‸amont > 1",
  anchored: "&check args.‸amont > 1",
};

test.each(Object.entries(SCALARS))("a fault in a %s expression is placed exactly", async (_style, scalar) => {
  const text = `${HEAD}rules:\n  - id: a\n    on: pay\n    require: ${scalar}\n`;
  await expectFault(text, 'Did you mean "amount"?');
  await expectFault(`\ufeff${text.replaceAll("\n", "\r\n")}`, 'Did you mean "amount"?');
});

test("a fault in JSON is placed exactly", async () => {
  const rule = String.raw`{ "id": "a", "on": "pay", "require": "called(\"balance\") && args.‸amont > 1" }`;
  const text = `{\n\t"model": "local:a.gguf",\n\t"tools": [{ "module": "tools.ts" }],\n\t"rules": [${rule}]\n}`;
  await expectFault(text, 'Did you mean "amount"?', "agent.json");
});

test.each([
  ["a misspelt option", `${MODEL}‸instrutions: Hi`, 'Did you mean "instructions"?'],
  ["a misspelt limit", `${MODEL}limits: { ‸step: 3 }`, 'Did you mean "steps"?'],
  ["an unknown provider", "model: ‸antropic:claude", 'Did you mean "anthropic"?'],
  ["no model", "‸instructions: Hi", '"model" is required'],
  ["an empty file", "‸", "is a mapping of options"],
  ["a repeated key", `${MODEL}‸${MODEL}`, "unique"],
  ["a negation read as a tag", `${HEAD}rules:\n  - id: a\n    on: pay\n    require: ‸!called("pay")`, "single quotes"],
  [
    "a negation that YAML would drop",
    `${HEAD}rules:\n  - id: a\n    on: pay\n    require: ! ‸called("pay")`,
    "single quotes",
  ],
  ["a number that would be rounded", `${MODEL}let: { account: ‸7301234567890123457 }`, "Put it in quotes"],
  ["a Markdown fence", `‸\`\`\`yaml\n${MODEL}\`\`\``, "Markdown fence"],
  [
    "a comment that folding would stretch over the next line",
    `${HEAD}rules:\n  - id: a\n    on: pay\n    require: >-\n      args.amount > 0 ‸// no refunds\n      && args.amount < 5`,
    'no "//" comments',
  ],
  ["an alias with no anchor", `${MODEL}instructions: ‸*bold`, "quote it"],
  ["an alias inside its anchor", `${MODEL}output: &a { items: ‸*a }`, "own anchor"],
  ["an unset variable", `${MODEL}instructions: "Hi \\" ‸\${UNSET_HERE}"`, "UNSET_HERE is not set"],
  ["a bare path as a source", `${MODEL}tools: [‸./tools.ts]`, "{ module: ./tools.ts }"],
  ["a source of two kinds", `${MODEL}tools: [‸{ module: a.ts, schemas: a.json }]`, "exactly one of"],
  ["a missing module", `${MODEL}tools: [‸{ module: tool.ts }]`, "tool.ts: there is no such file"],
  ["a misspelt tool", `${HEAD}    readOnly: [‸balanse]`, 'Did you mean "balance"?'],
  ["clashing tools", `${HEAD}  - ‸{ module: tools.ts, only: [pay] }`, '"pay" also comes from tools[0]'],
  ["a server that cannot start", `${MODEL}tools:\n  - ‸mcp: { command: ./no-such-server }`, "no-such-server"],
  ["a broken pattern", `${MODEL}toolErrors: ‸"(Error"`, "Invalid regular expression"],
])("%s gives one line, with its place", async (_name, text, message) => {
  await expectFault(text, message);
});

test("a missing key is named, at the model", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", undefined);
  await expectFault("model: ‸anthropic:claude-sonnet-5-5", "ANTHROPIC_API_KEY");
});

test("all faults come together, in the file's order", async () => {
  const lines = await faultsIn({
    "agent.yaml": `${HEAD}rules:\n  - { id: a, on: pey, approve: true }\nlimits: { steps: 0 }\nnam: x`,
  });
  expect(lines.map((line) => line.split(":")[1])).toEqual(["5", "6", "7"]);
});

test.each([
  `limits:\n  steps: \${SECRET}`,
  `principles: a sentence that ends with \${SECRET}`,
  `tools:\n  - module: \${SECRET}.ts`,
])("a variable's value is never shown: %s", async (text) => {
  vi.stubEnv("SECRET", "sk-0123456789abcdefghijklmnopqrstuvwxyz0123456789");
  const [line] = await faultsIn({ "agent.yaml": MODEL + text });
  expect(line).toContain(`\${SECRET}`);
  expect(line).not.toContain("sk-0");
});

test.each([
  ["bad syntax", "const a = 1;\nconst b: = 2;", /^tools\.ts:2:10: Unexpected token/],
  ["a throw", '\n\nthrow new Error("No hub.\\nMore.");', /^tools\.ts:3:1: No hub\.$/],
  [
    "a missing package",
    '\nimport x from "not-installed";\nx();',
    /^tools\.ts:2:\d+: Cannot find "not-installed"\. Install/,
  ],
  ["a broken import", 'import "./other.ts";', /^other\.ts:2:\d+: /],
  ["no default export", "export const a = 1;", /^agent\.yaml:3:5: .*export default \{/],
  ["a value that is no tool", 'export default { a: "A" };', /^agent\.yaml:3:5: .*"a" in tools\.ts is no tool/],
  [
    "a misspelt tool option",
    'export default { a: { description: "A", readonly: true, run() {} } };',
    /^agent\.yaml:3:5: .*a\.readonly.*"readOnly"/,
  ],
])("a module with %s gives one line", async (_name, source, line) => {
  const files = { "agent.yaml": HEAD, "tools.ts": source, "other.ts": "\nlet = = 1;" };
  expect(await faultsIn(files)).toEqual([expect.stringMatching(line)]);
});

test("faults in a module's agent are placed at its call", async () => {
  const source = 'import { agent } from "bylaw";\n\nexport default agent({ model: "local:a.gguf", limit: {} });';
  expect(await faultsIn({ "agent.ts": source })).toEqual([expect.stringMatching(/^agent\.ts:3:1: limit: .*"limits"/)]);
  expect(await faultsIn({ "tools.ts": TOOLS })).toEqual([expect.stringContaining("must export an agent")]);
});

test("a fault among schemas is placed in their file", async () => {
  const files = {
    "agent.yaml": `${MODEL}tools: [{ schemas: a.json }]`,
    "a.json": '[\n  { "name": "a" },\n  { "name": "a" }\n]',
  };
  expect(await faultsIn(files)).toEqual(['a.json:3:3: [1]: "a" is defined twice.']);
});

test("a schema is read under MCP's key, and is not lost under a misspelt one", async () => {
  const faultsWith = (key: string) =>
    faultsIn({
      "agent.yaml": `${MODEL}tools: [{ schemas: a.json }]\nrules: [{ id: a, on: a, require: has(args.idd) }]`,
      "a.json": JSON.stringify({ tools: [{ name: "a", [key]: { type: "object", properties: { id: {} } } }] }),
    });
  expect(await faultsWith("inputSchema")).toEqual([expect.stringContaining('Did you mean "id"?')]);
  expect(await faultsWith("paramters")).toEqual([expect.stringContaining('has a schema under "paramters"')]);
});

test("a file that is not UTF-8 is refused, not misread", async () => {
  const [line] = await faultsIn({ "agent.yaml": Buffer.from(`${MODEL}instructions: Grüße`, "latin1") });
  expect(line).toBe("Cannot read agent.yaml: it is not UTF-8. Save it as UTF-8.");
});
