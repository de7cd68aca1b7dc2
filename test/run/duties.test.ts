import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, calls, collect, lastMessage, outcomes, read, shownText, spy } from "./support.ts";

const byId = { input: z.object({ id: z.int() }) };
const fetchAll = { id: "fetch-all", after: "list", each: "trigger.result", call: "detail", with: { id: "item" } };

test("the runtime's calls reach the model as data on their trigger, in no turn of their own", async () => {
  const tools = { list: read(() => [1, 2]), other: read(), detail: read(({ id }) => `person ${id}`, byId) };
  const model = scripted([calls(call("list"), call("other")), "Done."]);
  const result = await agent({ model, tools, rules: [fetchAll] }).run("Go");

  expect(result.calls.slice(2)).toMatchObject([1, 2].map((id) => ({ args: { id }, by: "runtime", rule: "fetch-all" })));
  const { messages } = model.requests[1];
  expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool"]);
  expect(messages[2].text).toMatch(/^\[1,2\]\n.*detail\(\{"id":1\}\) -> person 1.*person 2$/s);
  expect(messages[3].text).toBe("ok");
});

test("a call owed from the start rides on the user's message", async () => {
  const model = scripted(["Hello."]);
  const rules = [{ id: "profile", call: "detail", with: { id: "context.user" } }];
  await agent({ model, tools: { detail: read(() => "gold", byId) }, rules }).run("Hi", { context: { user: 4 } });
  expect(model.requests[0].messages).toEqual([{ role: "user", text: expect.stringMatching(/^Hi\n.*-> gold$/s) }]);
});

test("the model's repeat of the runtime's effect gets the recorded result", async () => {
  const tools = { list: read(() => [1]), detail: spy(() => "sent", byId) };
  const model = scripted([calls(call("list")), calls(call("detail", { id: 1 })), "Done."]);
  const result = await agent({ model, tools, rules: [fetchAll] }).run("Go");
  expect(result.calls.at(-1)).toMatchObject({ by: "model", outcome: "ok", result: "sent" });
  expect(tools.detail.ran).toHaveLength(1);
});

test("a duty left to the model is told, forced and insisted on, and no early answer is shown", async () => {
  const model = scripted(["Too soon.", { text: "Checking. ", calls: [call("detail", { id: 1 })] }, "Done."]);
  const bot = agent({ model, tools: { detail: read(undefined, byId) }, rules: [{ id: "look", call: "detail" }] });
  const { events } = await collect(bot.stream("Go"));

  expect(model.requests[0].messages.at(-1).text).toContain("call detail");
  const forced = [{ name: "detail", args: {} }];
  expect(model.requests.map(({ toolChoice }) => toolChoice)).toEqual([forced, forced, "auto"]);
  expect(shownText(events)).toBe("Checking. Done.");
});

test.each([
  ["the look-up that it lacks", read, [{ name: "list", args: {} }]],
  ["any tool, if what it lacks is an effect", spy, "required"],
])("after an owed call is denied, the model must call %s", async (_, kind, choice) => {
  const rules = [
    { id: "look", call: "detail" },
    { id: "order", on: "detail", require: 'called("list")' },
  ];
  const model = scripted([calls(call("detail")), calls(call("list"), call("detail")), "Done."]);
  await agent({ model, tools: { list: kind(), detail: read() }, rules }).run("Go");
  expect(model.requests[1].toolChoice).toEqual(choice);
});

test("a model that never complies is rejected, naming the duty, and the next run knows", async () => {
  const model = scripted(() => "No.");
  const bot = agent({
    model,
    tools: { detail: read() },
    rules: [{ id: "look", when: 'input == "Go"', call: "detail" }],
  });
  const result = await bot.run("Go", { thread: "t" });
  expect(result).toMatchObject({ status: "rejected", error: { code: "duty_unmet" }, usage: { requests: 4 } });
  expect(result.error.message).toContain('"look"');
  await bot.run("Well?", { thread: "t" });
  expect(model.requests.at(-1).messages.at(-2).text).toContain("not accepted");
  expect(lastMessage(model).text).toBe("Well?");
});

test.each(["readOnly", "idempotent"])("an owed %s call is tried three times under one key", async (mark) => {
  const keys = new Set();
  const detail = spy(
    (_, { key }) => {
      keys.add(key);
      throw new Error("Down");
    },
    { ...byId, [mark]: true },
  );
  const result = await agent({
    model: scripted([calls(call("list"))]),
    tools: { list: read(() => [1]), detail },
    rules: [fetchAll],
  }).run("Go");
  expect(result.error).toEqual({ code: "duty_failed", message: expect.stringMatching(/"fetch-all".*Down/) });
  expect([detail.ran.length, keys.size]).toEqual([3, 1]);
});

test("an owed call passes the guards like any other", async () => {
  const rules = [fetchAll, { id: "not-two", on: "detail", require: "args.id != 2" }];
  const tools = { list: read(() => [1, 2]), detail: read(undefined, byId) };
  const result = await agent({ model: scripted([calls(call("list"))]), tools, rules }).run("Go");
  expect([result.error.code, ...outcomes(result)]).toEqual(["duty_failed", "ok", "ok", "denied"]);
});

test("a schema that transforms does not make the runtime repeat its effect", async () => {
  const notify = spy(undefined, { input: z.object({ to: z.string().toLowerCase() }) });
  const rules = [{ id: "tell", call: "notify", args: { to: "OPS" } }];
  expect((await agent({ model: scripted(["Done."]), tools: { notify }, rules }).run("Go")).status).toBe("done");
  expect(notify.ran).toEqual([{ to: "ops" }]);
});

test("more owed calls than the limit allows end the run before any is made", async () => {
  const tools = { list: read(() => Array.from({ length: 500 }, (_, i) => i)), detail: spy(undefined, byId) };
  const result = await agent({ model: scripted([calls(call("list"))]), tools, rules: [fetchAll] }).run("Go");
  expect([result.error.code, tools.detail.ran.length]).toEqual(["max_calls", 0]);
});

test("an owed effect that acted is not made again because its result is unusable", async () => {
  const send = spy(() => "sent", { output: { type: "object" } });
  const rules = [{ id: "notify", call: "send", args: {} }];
  const result = await agent({ model: scripted([]), tools: { send }, rules }).run("Go");
  expect(result.error).toEqual({ code: "duty_failed", message: expect.stringContaining("output schema") });
  expect(send.ran).toHaveLength(1);
});
