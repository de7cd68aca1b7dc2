// Tools, schemas, models, observers and options as a hurried JavaScript user writes them. A run still gives a result.
import { agent, ToolResult } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { call, calls, collect, never, ofType, outcomes, read, shownText, spy } from "./support.ts";

const usage = { input: 1, output: 1, cached: 0 };
const saying = (text) => ({ parts: [{ type: "text", text }], stop: "end", usage });
const cycle = {};
cycle.self = cycle;
const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);

describe("a tool", () => {
  test.each([
    [{ status: 404, message: "No such order" }, "No such order"],
    [{ status: 404 }, '{"status":404}'],
    [Object.assign(Object.create(null), { status: 404 }), '{"status":404}'],
    [cycle, "An error that cannot be written out."],
    [Object.assign(new Error(), { message: { status: 404 } }), expect.any(String)],
    [new RangeError(), "RangeError"],
    ["Shut", "Shut"],
  ])("may throw anything, and the model is told what: %#", async (thrown, error) => {
    const model = scripted([calls(call("work")), "Sorry."]);
    const result = await agent({ model, tools: { work: spy(() => Promise.reject(thrown)) } }).run("Go");
    expect(result).toMatchObject({ status: "done", calls: [{ outcome: "error", error }] });
  });

  test.each([
    [{ text: 5 }, "text: must be text"],
    [{ attachments: [{ mediaType: "image/png", data: Buffer.from("x") }] }, "attachments[0].data: must be text"],
    [{ attachments: "a.png" }, "attachments: must be a list"],
  ])("with a malformed ToolResult does not spoil the thread: %#", async (parts, why) => {
    const model = scripted([calls(call("work")), "Sorry."]);
    const result = await agent({ model, tools: { work: spy(() => new ToolResult(parts)) } }).run("Go");
    expect(result).toMatchObject({ status: "done", calls: [{ error: expect.stringContaining(why) }] });
  });
});

describe("arguments never reach the tool", () => {
  const tree = { type: "array", items: { $ref: "#/properties/n" } };
  test.each([
    ["with a number past any double", { properties: { n: { type: "number" } } }, '{"n":1e999}'],
    ["that nest too deep within quotes", { properties: { n: { type: "array" } } }, `{"n":"${nested(200)}"}`],
    ["that nest without end within quotes", { properties: { n: tree } }, `{"n":"${nested(50_000)}"}`],
    ["that a schema turns into a cycle", z.object({ n: z.int().transform(() => cycle) }), '{"n":1}'],
  ])("%s", async (_, input, raw) => {
    const work = read(undefined, { input });
    const result = await agent({ model: scripted([calls({ tool: "work", raw }), "Sorry."]), tools: { work } }).run(
      "Go",
    );
    expect([result.status, outcomes(result), work.ran]).toEqual(["done", ["invalid"], []]);
  });
});

test.each([
  ["nests too deep", { type: "array" }, nested(200)],
  ["a schema turns into a cycle", z.int().transform(() => cycle), "1"],
])("an answer that %s is turned down", async (_, output, text) => {
  const result = await agent({ model: scripted(() => text), output }).run("Go");
  expect(result.error?.code).toBe("invalid_output");
});

describe("a model of the user's own", () => {
  test.each(["model", "reviewer"])("cannot hold up an abort as the %s", async (role) => {
    const controller = new AbortController();
    const generate = () => {
      controller.abort();
      return never();
    };
    const bot = agent({ model: scripted(["Draft"]), principles: ["Be kind."], [role]: { id: "own:deaf", generate } });
    expect((await bot.run("Go", { signal: controller.signal })).status).toBe("aborted");
  });

  test("is not heard once it has replied", async () => {
    const pay = spy();
    let late = (_delta) => {};
    const generate = async (_, on) => {
      late = on;
      return saying("Hello");
    };
    const heard = [];
    await agent({ model: { id: "own:late", generate }, tools: { pay }, onEvent: (each) => heard.push(each) }).run("Go");
    late({ type: "text", text: " again" });
    late({ type: "call", call: { type: "call", name: "pay", arguments: "{}" } });
    await new Promise((resolve) => setTimeout(resolve, 20));
    expect([shownText(heard), heard.at(-1).type, pay.ran]).toEqual(["Hello", "run.ended", []]);
  });

  test.each([
    ["Hello", "must be an object"],
    [{ ...saying("Hello"), usage: undefined }, '"usage" is required'],
    [{ ...saying("Hello"), usage: { input_tokens: 1 } }, '"input" is required'],
    [{ ...saying("Hello"), stop: "max_tokens" }, "stop: must be one of"],
    [{ ...saying(""), parts: [{ type: "call", name: "pay", arguments: {} }] }, "parts[0].arguments: must be text"],
  ])("is told what is wrong with its reply: %#", async (reply, why) => {
    const result = await agent({ model: { id: "own:sloppy", generate: async () => reply } }).run("Go");
    expect(result.error).toEqual({ code: "bad_reply", message: expect.stringContaining(why) });
  });
});

test("an observer that rejects is a warning, as one that throws is", async ({ onTestFinished }) => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const error = new Error("Log server away");
  const result = await agent({ model: scripted(["Hi"]), onEvent: () => Promise.reject(error) }).run("Go");
  expect(result.status).toBe("done");
  expect(warn).toHaveBeenCalledWith(error);
});

test.each([
  ["while a reply streams", "timeoutMs"],
  ["between steps", "readOnly"],
])("a fault that nothing expects %s ends the stream once, and the run can be resumed", async (_, field) => {
  const look = read();
  const model = scripted(({ messages }) => (messages.at(-1).role === "user" ? calls(call("look")) : "Done."));
  const rules = field === "readOnly" ? [{ id: "first", call: "look", args: {} }] : [];
  const bot = agent({ model, tools: { look }, rules });
  const stream = bot.stream("Go");
  const sound = { value: look[field] };
  Object.defineProperty(look, field, { configurable: true, get: () => expect.unreachable("Broken") });
  const { events, result } = await collect(stream);
  expect(result.error).toEqual({ code: "internal_error", message: expect.stringContaining("Broken") });
  expect(ofType(events, "run.ended")).toHaveLength(1);

  Object.defineProperty(look, field, sound);
  expect((await bot.resume(result.id)).text).toBe("Done.");
});

describe("options that only look like objects are refused", () => {
  test.each([
    [Promise.resolve({}), "tools: must be an object, not a Promise."],
    [new Map(), "tools: must be an object, not a Map."],
  ])("as tools: %#", (tools, message) => {
    expect(() => agent({ model: scripted([]), tools })).toThrow(message);
  });

  test("as the options of a run", async () => {
    await expect(agent({ model: scripted([]) }).run("Go", AbortSignal.abort())).rejects.toThrow("not an AbortSignal");
  });

  test.each([
    new Map([["call_1", { approve: false }]]),
    { call_1: { approve: true, args: cycle } },
    { call_1: { result: () => {} } },
    { call_1: { result: JSON.parse(nested(200)) } },
  ])("as decisions: %#", async (decisions) => {
    const pay = spy();
    const rules = [{ id: "ask", on: "pay", approve: true }];
    const bot = agent({ model: scripted([calls(call("pay")), "Paid."]), tools: { pay }, rules });
    const { id } = await bot.run("Go");
    await expect(bot.resume(id, { decisions })).rejects.toMatchObject({ code: "invalid_argument" });
    expect(pay.ran).toEqual([]);
  });
});

test("close stops a run that has only just been asked for", async () => {
  const pay = spy();
  const bot = agent({ model: scripted([calls(call("pay")), "Paid."]), tools: { pay } });
  const [result] = await Promise.all([bot.run("Go"), bot.close()]);
  expect([result.status, pay.ran]).toEqual(["aborted", []]);
});
