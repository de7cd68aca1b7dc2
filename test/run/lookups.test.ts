// After a denial for a missing look-up, the model's next reply is that look-up.
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { call, calls, decide, outcomes, read, restartable, serve, spy } from "./support.ts";

const delivered = { id: "delivered", on: "refund", require: 'last("get_order", {"id": args.id}).isDelivered' };
const refund = (id = 7) => call("refund", { id });
const look = (id = 7) => call("get_order", { id });
const forced = (...ids) => ids.map((id) => ({ name: "get_order", args: { id } }));
const choices = (model) => model.requests.map(({ toolChoice }) => toolChoice);
const shop = (get_order = read(() => ({ isDelivered: true }))) => ({ get_order, refund: spy() });

test("the look-up is forced with its arguments, and then the model is free", async () => {
  const model = scripted([calls(refund()), calls(look()), calls(refund()), "Refunded."]);
  const result = await agent({ model, tools: shop(), rules: [delivered] }).run("Refund 7.");
  expect(outcomes(result)).toEqual(["denied", "ok", "ok"]);
  expect(choices(model)).toEqual(["auto", forced(7), "auto", "auto"]);
  expect(model.requests[1].messages.at(-1).text).toContain(
    'Call get_order with {"id":7} first. Make that call yourself',
  );
});

test.each([
  ["openai-chat", { type: "function", function: { name: "get_order" } }],
  ["openai:gpt-4.1", { type: "function", name: "get_order" }],
])("%s is sent the choice", async (dialect, choice) => {
  const server = await serve(dialect, [calls(refund()), calls(look()), "Shall I?"]);
  await agent({ model: server.model, tools: shop(), rules: [delivered] }).run("Refund 7.");
  expect(server.requests[1].body.tool_choice).toEqual(choice);
});

test("each of a reply's denials has its look-up, except one that the reply went on to make", async () => {
  const model = scripted([calls(refund(1), refund(2), refund(3), look(2)), "Hm."]);
  await agent({ model, tools: shop(), rules: [delivered] }).run("Go");
  expect(choices(model)[1]).toEqual(forced(1, 3));
});

test("a look-up that fails is not forced again, so the model can tell the user", async () => {
  const model = scripted([calls(refund()), calls(look()), calls(refund()), "There is no such order."]);
  const tools = shop(read(() => Promise.reject(new Error("Not found"))));
  expect((await agent({ model, tools, rules: [delivered] }).run("Go")).status).toBe("done");
  expect(choices(model)).toEqual(["auto", forced(7), "auto", "auto"]);
});

test.each([
  ["an effect", shop(spy()), delivered],
  ["a hidden tool", shop(read(undefined, { hidden: true })), { ...delivered, require: 'fresh("get_order") == 1' }],
  ["a call that the rule forbids", shop(), { ...delivered, require: '!called("get_order") && false' }],
])("%s is never forced", async (_, tools, rule) => {
  const model = scripted([calls(refund()), "No."]);
  expect(outcomes(await agent({ model, tools, rules: [rule] }).run("Go"))).toEqual(["denied"]);
  expect(choices(model)).toEqual(["auto", "auto"]);
});

test("arguments that come from the context are not given away", async () => {
  const model = scripted([calls(refund()), "No."]);
  const rules = [{ ...delivered, require: 'last("get_order", {"id": context.secret}).isDelivered' }];
  await agent({ model, tools: shop(), rules }).run("Go", { context: { secret: 4711 } });
  expect(choices(model)[1]).toEqual([{ name: "get_order", args: {} }]);
  expect(JSON.stringify(model.requests)).not.toContain("4711");
});

test("it is still forced after an approval and a restart", async () => {
  const model = scripted([calls(refund(), call("mail")), "Hm."]);
  const rules = [delivered, { id: "read-over", on: "mail", approve: true }];
  const open = restartable({ model, tools: { ...shop(), mail: spy() }, rules });
  await decide(open(), await open().run("Go"));
  expect(choices(model)).toEqual(["auto", forced(7)]);
});
