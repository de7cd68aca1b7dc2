// How the model is shown the calls that the runtime makes for a duty.
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, calls, read, restartable, serve } from "./support.ts";

const tools = {
  list: read(() => [1, 2]),
  "staff.detail": read(({ id }) => `Employee ${id}`, { input: z.object({ id: z.int() }) }),
};
const everyone = { id: "all", after: "list", each: "trigger.result", call: "staff.detail", with: { id: "item" } };
const unsigned = (script) => Object.assign(scripted(script), { acceptsUnsignedCalls: true });

/** A message as its role and its calls or its text. */
const outline = ({ messages }) =>
  messages.map(({ role, text, parts }) => [role, text ?? parts.map((part) => part.args ?? part.text)]);

test("as one reply with its results, under the name that the model knows", async () => {
  const model = unsigned([calls(call("list")), "Two."]);
  await agent({ model, tools, rules: [everyone] }).run("Who?");
  const { messages, tools: offered } = model.requests[1];
  expect(outline({ messages })).toEqual([
    ["user", "Who?"],
    ["assistant", [{}]],
    ["tool", "[1,2]"],
    ["assistant", [{ id: 1 }, { id: 2 }]],
    ["tool", "Employee 1"],
    ["tool", "Employee 2"],
  ]);
  expect(messages[3].parts.map(({ name }) => name)).toEqual([offered[1].name, offered[1].name]);
});

test("the same after a restart, so that requests only grow", async () => {
  const model = unsigned([calls(call("list")), "Two.", "Yes."]);
  const open = restartable({ model, tools, rules: [everyone] });
  await open().run("Who?", { thread: "t" });
  await open().run("Sure?", { thread: "t" });
  expect(model.requests[2].messages.slice(0, 6)).toEqual(model.requests[1].messages);
});

test.each([
  ["openai:gpt-4.1", false],
  ["openai-chat", false],
  ["mistral", false],
  ["qianfan", false],
  ["qianfan-v1", false],
  ["anthropic", true],
  ["gemini", true],
  ["deepseek", true],
])("%s takes the conversation (as notes: %s)", async (dialect, asNotes) => {
  const server = await serve(dialect, [calls(call("list")), "Two."]);
  const result = await agent({ model: server.model, tools, rules: [everyone] }).run("Who?");
  const sent = JSON.stringify(server.requests[1].body);
  expect([result.text, sent.includes("Employee 2"), sent.includes("[Runtime]")]).toEqual(["Two.", true, asNotes]);
});

test("as notes once the provider has signed its reasoning", async () => {
  const server = await serve("openai", [{ reasoning: "A list first.", calls: [call("list")] }, "Two."]);
  await agent({ model: server.model, settings: { reasoning: "low" }, tools, rules: [everyone] }).run("Who?");
  expect(JSON.stringify(server.requests[1].body)).toContain("[Runtime]");
});

test("in the form of each model, when one falls back to another", async () => {
  const [first, second] = [unsigned([calls(call("list")), { error: { status: 401 } }]), scripted(["Two."])];
  await agent({ model: [first, second], tools, rules: [everyone] }).run("Who?");
  expect(first.requests[1].messages).toHaveLength(6);
  expect(outline(second.requests[0]).slice(2)).toEqual([["tool", expect.stringMatching(/Employee 1.*Employee 2/s)]]);
});

test("with no arguments that came from a hidden tool", async () => {
  const model = unsigned([calls(call("list")), "One."]);
  const secret = read(() => 4711, { hidden: true });
  const detail = read(() => "Someone", { input: z.object({ id: z.int() }) });
  const rules = [{ id: "one", after: "list", call: "detail", with: { id: 'fresh("secret")' } }];
  await agent({ model, tools: { list: tools.list, detail, secret }, rules }).run("Who?");
  expect(JSON.stringify(model.requests[1])).toContain("Someone");
  expect(JSON.stringify(model.requests)).not.toContain("4711");
});

test.each([
  [undefined, "Go"],
  ["Count only staff.", "Count only staff."],
])("a model that is held to an owed call is told only the duty's message (%s)", async (message, last) => {
  const model = Object.assign(scripted([calls(call("list")), "Two."]), { enforcesToolChoice: true });
  await agent({ model, tools, rules: [{ id: "list", call: "list", message }] }).run("Go");
  expect(model.requests[0].messages.at(-1).text).toContain(last);
  expect(model.requests[0].messages).toHaveLength(message ? 2 : 1);
});
