import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { ask, request } from "./support.ts";

test("streams text in pieces, then each call", async () => {
  const calls = [
    { tool: "stock", args: { sku: 1 }, id: "k" },
    { tool: "stock", raw: '{"sku":' },
  ];
  const { deltas } = await ask(scripted([{ reasoning: "hm", text: "One moment", calls }]));
  expect(deltas).toEqual([
    { type: "reasoning", text: "hm" },
    { type: "text", text: "One " },
    { type: "text", text: "moment" },
    { type: "call", call: { type: "call", name: "stock", arguments: '{"sku":1}', providerId: "k" } },
    { type: "call", call: { type: "call", name: "stock", arguments: '{"sku":' } },
  ]);
});

test("sends a whole reply's text in one delta", async () => {
  const { deltas } = await ask(scripted(["Two words"]), { settings: { stream: false } });
  expect(deltas).toEqual([{ type: "text", text: "Two words" }]);
});

test("does not announce a call that was cut off", async () => {
  const reply = await ask(scripted([{ calls: [{ tool: "stock", raw: "{" }], stop: "length" }]));
  expect(reply).toMatchObject({ deltas: [], stop: "length", parts: [{ name: "stock" }] });
});

test("fails on an extra request, and again when asked whether it is done", async () => {
  const model = scripted(["one"]);
  await ask(model);
  model.assertDone();
  await expect(ask(model)).rejects.toThrow("Request 2 has no step");
  expect(model.assertDone).toThrow("Request 2 has no step");
});

test("fails on an unused step", () => {
  expect(scripted(["one"]).assertDone).toThrow("Only 0 of the script's 1 steps were used.");
});

test("keeps a failed expectation inside a step for the test to see", async () => {
  const model = scripted([() => Promise.reject(new Error("wrong prompt"))]);
  await ask(model).catch(() => {});
  expect(model.assertDone).toThrow("wrong prompt");
});

test("one function answers every request, and each request is kept as it was", async () => {
  const model = scripted(async ({ messages }) => `${messages.length} so far`);
  const messages = [{ role: "user" as const, text: "a" }];
  await ask(model, { messages });
  messages.push({ role: "user", text: "b" });
  expect((await ask(model, { messages })).shown).toBe("2 so far");
  expect(model.requests.map((each) => each.messages.length)).toEqual([1, 2]);
});

test("names a misspelt key in a step", async () => {
  await expect(ask(scripted([{ call: [] } as never]))).rejects.toThrow(
    'steps[0].call: unknown option. Did you mean "calls"?',
  );
});

test("fails as a status would", async () => {
  const failure = ask(scripted([{ error: { status: 429, retryAfterMs: 5 } }]));
  await expect(failure).rejects.toMatchObject({ code: "rate_limited", retryable: true, retryAfterMs: 5 });
});

test("stops at an abort, in a stream or in a step that never ends", async () => {
  const controller = new AbortController();
  const { signal } = controller;
  const hanging = ask(scripted([() => new Promise(() => {})]), { signal });
  let pieces = 0;
  const streaming = scripted(["a b c"]).generate(request({ signal }), () => controller.abort(++pieces));
  expect(await Promise.allSettled([hanging, streaming])).toMatchObject([{ reason: 1 }, { reason: 1 }]);
  expect(pieces).toBe(1);
});
