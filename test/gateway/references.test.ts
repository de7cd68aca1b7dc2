// Responses requests that refer to earlier responses and their items.
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { call, declared, serve, spec } from "./support.ts";

const PAY = spec("pay");
const tools = [{ type: "function" as const, strict: false, ...PAY }];
const connect = (url: string, apiKey = "unused") =>
  new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 }).responses;
const textsIn = ({ messages }) => messages.map((each) => each.text ?? each.parts.map((p) => p.text ?? p.name).join(""));
const references = ({ output }) => output.map(({ id }) => ({ type: "item_reference", id }));
const resultOf = ({ output }) => ({ type: "function_call_output", call_id: output.at(-1).call_id, output: "paid" });
const book = { description: "Book", run: () => "booked" };

test.each([false, true])("items and previous responses stand for what was sent, streamed: %s", async (stream) => {
  const model = scripted([
    { reasoning: "Hm.", text: "Paying.", calls: [call("pay")] },
    { calls: [call("pay")] },
    "Paid once.",
    "Bye.",
  ]);
  const rules = [{ id: "once", on: "pay", require: 'attempts("pay") == 0', message: "Once." }];
  const api = connect((await serve({ model, rules, tools: declared(PAY) })).url);
  const ask = (body) =>
    stream ? api.stream({ model: "m", tools, ...body }).finalResponse() : api.create({ model: "m", tools, ...body });

  const first = await ask({ input: "Pay." });
  const second = await ask({ input: [{ role: "user", content: "Pay." }, ...references(first), resultOf(first)] });
  expect(second.output_text).toBe("Paid once.");
  await ask({ previous_response_id: second.id, input: "Thanks." });
  expect(textsIn(model.requests[3])).toEqual([
    ...["Pay.", "Hm.Paying.pay", "paid"],
    ...["pay", expect.stringContaining("Once."), "Paid once.", "Thanks."],
  ]);
});

test("a second server finds them in the store, with their hidden turns, until they are pruned", async () => {
  const store = sqlite(":memory:");
  const model = scripted([{ calls: [call("book")] }, "Booked.", "Bye.", "Bye.", "Bye."]);
  const start = async () => connect((await serve({ model, store, tools: { book } })).url);
  const first = await (await start()).create({ model: "m", input: "Book." });
  const second = await (await start()).create({ model: "m", previous_response_id: first.id, input: "Thanks." });
  const input = [{ role: "user", content: "Book." }, ...references(first), { role: "user", content: "Thanks." }];
  await (await start()).create({ model: "m", input });
  for (const i of [2, 3]) expect(textsIn(model.requests[i])).toEqual(["Book.", "book", "booked", "Booked.", "Thanks."]);

  const next = { model: "m", previous_response_id: second.id, input: "More." };
  expect((await (await start()).inputTokens.count(next)).input_tokens).toBeGreaterThan(5);
  await store.prune(Date.now() + 1000);
  await expect((await start()).create(next)).rejects.toMatchObject({ code: "previous_response_not_found" });
});

test("another caller, another agent, store: false and an unknown id all get the API's own errors", async () => {
  const tokens = ["ann", "bob"].map((name) => ({ token: name, name, role: "caller" as const }));
  const options = { model: scripted(() => "Hello."), store: sqlite(":memory:") };
  const { url } = await serve({ ...options, name: "shop" }, { tokens });
  const other = await serve({ ...options, name: "bank" }, { tokens });
  const ann = connect(url, "ann");
  const kept = await ann.create({ model: "m", input: "Hi" });
  const unkept = await ann.create({ model: "m", input: "Hi", store: false });
  const unknown = { id: "resp_1", output: [{ id: "msg_1" }] };
  const attempts = [
    [connect(url, "bob"), kept],
    [connect(other.url, "ann"), kept],
    [ann, unkept],
    [ann, unknown],
  ] as const;
  for (const [api, response] of attempts) {
    await expect(api.create({ model: "m", previous_response_id: response.id, input: "Hi" })).rejects.toMatchObject({
      ...{ status: 400, code: "previous_response_not_found", param: "previous_response_id" },
    });
    await expect(api.create({ model: "m", input: references(response) })).rejects.toMatchObject({
      status: 404,
      message: expect.stringContaining(`Item with id '${response.output[0].id}' not found.`),
    });
  }
});

test("a confirmation is answered by way of the question's id", async () => {
  const rules = [{ id: "sure", on: "pay", confirm: "Pay?" }];
  const api = connect(
    (await serve({ model: scripted([{ calls: [call("pay")] }, "Paid."]), rules, tools: declared(PAY) })).url,
  );
  const question = await api.create({ model: "m", tools, input: "Pay." });
  const handed = await api.create({ model: "m", tools, previous_response_id: question.id, input: "yes" });
  const done = await api.create({ model: "m", tools, previous_response_id: handed.id, input: [resultOf(handed)] });
  expect([question.output_text, done.output_text]).toEqual(["Pay?", "Paid."]);
});

test("references cannot make a conversation larger than a body may be", async () => {
  const { url } = await serve({ model: scripted(["x".repeat(3000)]) }, { limits: { bodyBytes: 5000 } });
  const first = await connect(url).create({ model: "m", input: "Hi" });
  const input = [...references(first), ...references(first)];
  await expect(connect(url).create({ model: "m", input })).rejects.toMatchObject({ status: 413 });
});
