import { expect, test } from "vitest";
import { project } from "../cli/support.ts";
import { object } from "./support.ts";

async function check(parameters: object, rules: object[] = []) {
  const file = { model: "ollama:qwen3", tools: [{ schemas: "./tools.json" }], rules };
  const { bylaw } = await project([], {
    "agent.json": JSON.stringify(file),
    "tools.json": JSON.stringify([{ name: "pay", parameters }]),
  });
  return bylaw("check", "agent.json");
}

const faulty = object({ to: { $ref: "#/$defs/Payee" }, amount: { type: "number", required: true, nullable: true } });

test("check warns of a fault in a declared schema, at the source that brought it", async () => {
  const warning =
    /^warning: agent.json:1:\d+: tools\[0\]: pay: has a faulty schema.*input.properties.to.\$ref: "#\/\$defs\/Payee" points to nothing.\n$/;
  expect(await check(faulty)).toMatchObject({ code: 0, stderr: expect.stringMatching(warning) });
});

test.each([
  [faulty, "rules[0].on: pay has a faulty schema"],
  [object({}, { requierd: ["to"] }), 'tools.json:1:2: [0]: requierd: unknown keyword. Did you mean "required"?'],
])("check refuses it under a rule, and a misspelt keyword always: %#", async (schema, message) => {
  expect(await check(schema, [{ id: "never", on: "pay", require: "false" }])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});
