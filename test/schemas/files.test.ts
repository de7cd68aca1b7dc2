import { join } from "node:path";
import { loadAgent } from "bylaw/agent-file";
import { server } from "bylaw/server";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { folderWith } from "../agent-file/support.ts";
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
    /^warning: agent.json:1:\d+: tools\[0\]: pay: has a faulty schema.*input.properties.to.\$ref: "#\/\$defs\/Payee" points to nothing.\nnote: .* pay has no guard.*\n$/;
  expect(await check(faulty)).toMatchObject({ code: 0, stderr: expect.stringMatching(warning) });
});

test.each([
  [faulty, "rules[0].on: pay has a faulty schema"],
  [{ amount: { type: "number" } }, "tools.json:1:2: [0]: must be a schema"],
  [object({}, { requierd: ["to"] }), 'tools.json:1:2: [0]: requierd: unknown keyword. Did you mean "required"?'],
])("check refuses it under a rule, and a slip always: %#", async (schema, message) => {
  expect(await check(schema, [{ id: "never", on: "pay", require: "false" }])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});

test("a format in a file of schemas is checked", async () => {
  const folder = folderWith({
    "agent.json": JSON.stringify({ model: "ollama:qwen3", tools: [{ schemas: "./tools.json" }] }),
    "tools.json": JSON.stringify([{ name: "mail", parameters: object({ to: { format: "email" } }) }]),
  });
  const model = scripted([{ calls: [{ tool: "mail", args: { to: "everyone" } }] }, "Sorry."]);
  const gateway = server(await loadAgent(join(folder, "agent.json"), { model }));
  const body = {
    model: "any",
    messages: [{ role: "user", content: "Go." }],
    tools: [{ type: "function", function: { name: "mail" } }],
  };
  const headers = { "content-type": "application/json" };
  await gateway.fetch(
    new Request("http://127.0.0.1/v1/chat/completions", { method: "POST", headers, body: JSON.stringify(body) }),
  );
  await gateway.close();
  expect(model.requests[1].messages.at(-1).text).toContain('does not match format "email"');
});
