import { agent, tool } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  call,
  calls,
  collect,
  DIALECTS,
  gate,
  lastMessage,
  never,
  ofType,
  outcomes,
  read,
  serve,
  shownText,
  spy,
} from "./support.ts";

test.each(DIALECTS)("%s: a call's result goes back to the model, which answers", async (dialect) => {
  const server = await serve(dialect, [calls(call("stock", { sku: 3 })), "Seven are left."]);
  const stock = tool({ description: "Stock", input: z.object({ sku: z.int() }), run: ({ sku }) => ({ sku, left: 7 }) });
  const result = await agent({ model: server.model, tools: { stock } }).run("How many of 3?");

  server.assertDone();
  expect(result).toEqual({
    id: expect.any(String),
    thread: expect.any(String),
    status: "done",
    text: "Seven are left.",
    calls: [{ id: "call_1", tool: "stock", args: { sku: 3 }, by: "model", outcome: "ok", result: { sku: 3, left: 7 } }],
    usage: { requests: 2, input: 20, output: 10, cached: 0 },
  });
});

test("events are plain JSON, in order, with one ending", async () => {
  const model = scripted([{ reasoning: "Hm.", calls: [call("work")] }, "All done."]);
  const work = spy((_, ctx) => ctx.progress({ percent: 50 }));
  const { events } = await collect(agent({ model, tools: { work } }).stream("Go"));

  expect(events.map((event) => event.type)).toEqual([
    ...["run.started", "reasoning.delta", "call.proposed", "model.replied", "call.started", "call.progress"],
    ...["call.ended", "text.delta", "text.delta", "model.replied", "run.ended"],
  ]);
  expect(shownText(events)).toBe("All done.");
  expect(JSON.parse(JSON.stringify(events))).toEqual(events);
});

test("a tool gets the caller's context and a key of its own", async () => {
  const seen = [];
  const work = spy((_, { context, key }) => seen.push({ context, key }));
  const bot = agent({ model: scripted([calls(call("work"), call("work")), "ok"]), tools: { work } });
  await bot.run("Go", { context: { user: "u1" } });
  expect(seen.map((each) => each.context)).toEqual([{ user: "u1" }, { user: "u1" }]);
  expect(seen[0].key).not.toBe(seen[1].key);
});

describe("threads", () => {
  test("runs that name a thread share it, and others do not", async () => {
    const model = scripted(["One.", "Two.", "Three."]);
    const bot = agent({ model });
    await bot.run("a", { thread: "t" });
    await bot.run("b", { thread: "t" });
    await bot.run("c");
    expect(model.requests.map((request) => request.messages.length)).toEqual([1, 3, 1]);
  });

  test("a second run on a held thread fails, and leaves the first alone", async () => {
    const [started, release] = [gate(), gate()];
    const bot = agent({
      model: scripted([
        () => {
          started.open();
          return release.opened;
        },
      ]),
    });
    const first = bot.run("a", { thread: "t" });
    await started.opened;
    expect(await bot.run("b", { thread: "t" })).toMatchObject({ status: "failed", error: { code: "thread_busy" } });
    release.open("Done.");
    expect(await first).toMatchObject({ status: "done", text: "Done." });
  });

  test.each(DIALECTS)("%s: an empty reply and an empty result do not spoil the thread", async (dialect) => {
    const server = await serve(dialect, [calls(call("blank")), calls(call("nothing")), "", "Here."]);
    const bot = agent({ model: server.model, tools: { blank: spy(() => ""), nothing: spy(() => undefined) } });
    const { events, result } = await collect(bot.stream("a", { thread: "t" }));
    expect(result.calls.map((each) => each.result)).toEqual(["", null]);
    expect(ofType(events, "warning").map((event) => event.code)).toContain("empty_answer");
    expect(await bot.run("b", { thread: "t" })).toMatchObject({ text: "Here." });
    server.assertDone();
  });
});

describe("limits", () => {
  let n = 0;
  const endless = () => scripted(() => calls(call("work", { n: n++ })));

  test("a model that never stops calling runs out of steps", async () => {
    const result = await agent({ model: endless(), tools: { work: spy() } }).run("Go");
    expect(result).toMatchObject({ status: "limit", error: { code: "max_steps" }, usage: { requests: 20 } });
  });

  test("calls past the limit do not run", async () => {
    const work = spy();
    const model = scripted([calls(...[1, 2, 3].map((n) => call("work", { n })))]);
    const result = await agent({ model, tools: { work }, limits: { calls: 2 } }).run("Go");
    expect(result.error.code).toBe("max_calls");
    expect(outcomes(result)).toEqual(["ok", "ok", "cancelled"]);
    expect(work.ran).toHaveLength(2);
  });

  test("tokens are counted before each request", async () => {
    const result = await agent({ model: endless(), tools: { work: spy() }, limits: { tokens: 40 } }).run("Go");
    expect(result).toMatchObject({ error: { code: "max_tokens" }, usage: { requests: 3 } });
  });

  test("the same failing call ends the run the third time", async () => {
    const work = spy(() => Promise.reject(new Error("Depot shut")));
    const result = await agent({ model: scripted(() => calls(call("work"))), tools: { work } }).run("Go");
    expect(result.error).toEqual({ code: "repeated_failure", message: expect.stringContaining("Depot shut") });
    expect(work.ran).toHaveLength(3);
  });

  test("an answer that was cut off is not passed off as whole", async () => {
    const result = await agent({ model: scripted([{ text: "Your balance is 4", stop: "length" }]) }).run("Go");
    expect(result).toMatchObject({ status: "limit", error: { code: "answer_cut_off" } });
  });
});

test.each([
  ["filtered", "content_filtered"],
  ["refusal", "refused"],
])("a reply that ends %s fails the run, and its effects never start", async (stop, code) => {
  const pay = spy();
  const model = scripted([{ text: "Well", calls: [call("pay"), call("pay")], stop }]);
  const { events, result } = await collect(agent({ model, tools: { pay } }).stream("Go"));
  expect(result).toMatchObject({ status: "failed", error: { code }, calls: [], usage: { requests: 1 } });
  expect(pay.ran).toEqual([]);
  expect(ofType(events, "text.reset")).toHaveLength(1);
});

describe("abort", () => {
  test.each(DIALECTS)("%s: during a tool, each call gets a truthful result and the thread goes on", async (dialect) => {
    const parallel = dialect === "qianfan-v1" ? [] : [call("pay", { n: 2 })];
    const server = await serve(dialect, [calls(call("pay", { n: 1 }), ...parallel), "Going on."]);
    const controller = new AbortController();
    let toolSignal: AbortSignal;
    const pay = spy((_, ctx) => {
      toolSignal = ctx.signal;
      controller.abort();
      return never();
    });
    const bot = agent({ model: server.model, tools: { pay } });
    const { events, result } = await collect(bot.stream("Pay", { thread: "t", signal: controller.signal }));

    expect(result).toMatchObject({ status: "aborted", usage: { requests: 1 } });
    expect(outcomes(result)).toEqual(["unknown", ...parallel.map(() => "cancelled")]);
    expect(ofType(events, "run.ended")).toHaveLength(1);
    expect(toolSignal.aborted).toBe(true);
    expect(await bot.run("go on", { thread: "t" })).toMatchObject({ text: "Going on." });
    server.assertDone();
  });

  test("during a later reply, the result keeps the finished calls and their usage", async () => {
    const controller = new AbortController();
    const model = scripted([
      calls(call("look")),
      () => {
        controller.abort();
        return never();
      },
    ]);
    const result = await agent({ model, tools: { look: read() } }).run("Go", { signal: controller.signal });
    expect(result).toMatchObject({ status: "aborted", calls: [{ outcome: "ok" }], usage: { requests: 1 } });
  });

  test("before the start, the model is never asked", async () => {
    const model = scripted([]);
    expect((await agent({ model }).run("Go", { signal: AbortSignal.abort() })).status).toBe("aborted");
    model.assertDone();
  });

  test("leaving a stream stops the run and frees its thread", async () => {
    const model = scripted([calls(call("look")), "Next."]);
    const bot = agent({ model, tools: { look: read(never) } });
    for await (const event of bot.stream("Go", { thread: "t" })) if (event.type === "model.replied") break;
    expect(await bot.run("Again", { thread: "t" })).toMatchObject({ text: "Next." });
    expect(model.requests[1].messages[2].text).toMatch(/^Cancelled/);
  });

  test("cancel and close stop a run in progress", async () => {
    let onStart = gate();
    const bot = agent({
      model: scripted(never),
      onEvent: (event) => event.type === "run.started" && onStart.open(event.run),
    });
    const first = bot.run("a");
    expect((await bot.cancel(await onStart.opened)).error.code).toBe("cancelled");
    expect((await first).error.code).toBe("cancelled");

    onStart = gate();
    const second = bot.run("b");
    await onStart.opened;
    await bot.close();
    expect((await second).status).toBe("aborted");
  });
});

test("a failed request is retried alone: finished effects stand, and shown text is reset", async () => {
  const busy = { text: "Refun", error: { status: 503, retryAfterMs: 1 } };
  const server = await serve("anthropic", [calls(call("refund", { order: 8 })), busy, "Refunded."]);
  const refund = spy();
  const { events, result } = await collect(agent({ model: server.model, tools: { refund } }).stream("Refund 8"));
  expect(result.text).toBe("Refunded.");
  expect(refund.ran).toHaveLength(1);
  const text = events.filter((event) => event.type.startsWith("text.")).map((event) => event.text ?? "RESET");
  expect(text).toEqual(["Refun", "RESET", "Refunded."]);
});

test("a tool's error goes back to the model", async () => {
  const model = scripted([calls(call("work")), "Sorry."]);
  const result = await agent({ model, tools: { work: spy(() => Promise.reject(new Error("Depot shut"))) } }).run("Go");
  expect(result.calls).toMatchObject([{ outcome: "error", error: "Depot shut" }]);
  expect(lastMessage(model)).toMatchObject({ role: "tool", isError: true, text: "Error: Depot shut" });
});
