import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { spy } from "./support.ts";

const model = scripted([]);
const withTool = (changes) => ({ model, tools: { pay: { ...spy(), ...changes } } });

test.each([
  [{ model, instruction: "x" }, 'instruction: unknown option. Did you mean "instructions"?'],
  [{}, '"model" is required.'],
  [{ model: [] }, "model: must name a model."],
  [{ model, limits: { step: 3 } }, 'limits.step: unknown option. Did you mean "steps"?'],
  [{ model, limits: { steps: 0 } }, "limits.steps: must be a whole number, 1 or more, not 0."],
  [{ model, principles: "Be kind." }, 'principles: must be a list, not "Be kind.".'],
  [{ model, store: "runs.db" }, "store: must be a store"],
  [withTool({ readonly: true }), 'tools.pay.readonly: unknown option. Did you mean "readOnly"?'],
  [withTool({ run: undefined }), 'tools.pay: "run" is required.'],
  [
    withTool({ input: { type: "object", properties: { n: { type: "int" } } } }),
    'tools.pay.input.properties.n.type: "int" is not a type.',
  ],
  [
    withTool({ input: { type: "object", properties: { n: "string" } } }),
    "tools.pay.input.properties.n: must be a schema",
  ],
  [withTool({ input: { type: "object", properties: { n: { $ref: "#/$defs/N" } } } }), "points to nothing"],
  [withTool({ input: { amount: z.number() } }), "tools.pay.input: must be a schema"],
  [withTool({ input: { type: "object", properties: { n: z.number() } } }), "mixes a library's schema"],
  [withTool({ input: { type: "object", requird: ["n"] } }), 'unknown keyword. Did you mean "required"?'],
  [withTool({ input: z.string() }), "tools.pay.input: must describe an object"],
  [withTool({ input: z.object({ day: z.date() }) }), "tools.pay.input: has no JSON Schema form"],
])("a faulty definition throws a line that names the cause: %#", (options, message) => {
  expect(() => agent(options)).toThrow(message);
});

test("every fault is reported at once", () => {
  const options = { ...withTool({ readonly: true }), limit: {}, rules: [{ id: "r", on: "pya", require: "true" }] };
  expect(() => agent(options)).toThrow(/^limit: .*\ntools\.pay\.readonly: .*\nrules\[0\]\.on: .*"pay"\?$/);
});

test("a faulty call throws before anything runs", async () => {
  const bot = agent({ model });
  await expect(bot.run(42)).rejects.toThrow("input: must be text, not 42.");
  await expect(bot.run("Hi", { threadId: "t" })).rejects.toThrow('Did you mean "thread"?');
  await expect(bot.run("Hi", { attachments: [{ mediaType: "text/csv", data: "" }] })).rejects.toThrow("image/png");
  expect(() => bot.stream("Hi", { thread: "" })).toThrow("thread: must be a name");
  model.assertDone();
});
