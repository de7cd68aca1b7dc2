import { context, SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  type ReadableSpan,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { type AgentOptions, agent } from "bylaw";
import { tracing } from "bylaw/otel";
import { sqlite } from "bylaw/sqlite";
import { type Script, scripted } from "bylaw/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import type { EventBody } from "../../src/log/events.ts";
import * as log from "../log/support.ts";

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

const tools = {
  look: { description: "Look", readOnly: true, input: { type: "object" }, run: () => "PRIVATE result" },
  pay: { description: "Pay", input: { type: "object" }, run: () => "paid" },
  fail: { description: "Fail", run: () => Promise.reject(new Error("PRIVATE error")) },
};
const call = (...names: string[]) => ({ calls: names.map((tool) => ({ tool })) });
const verdict = (critique: string | null) => JSON.stringify({ acceptable: !critique, principle: null, critique });

/** Every test also checks that each span that began has ended. */
function setUp(content = false) {
  const exporter = new InMemorySpanExporter();
  const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer("test");
  const started = vi.spyOn(tracer, "startSpan");
  const spans = () => exporter.getFinishedSpans();
  onTestFinished(() => expect(spans()).toHaveLength(started.mock.calls.length));
  const pathOf = (span: ReadableSpan): string => {
    const parent = spans().find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId);
    return parent ? `${pathOf(parent)} > ${span.name}` : span.name;
  };
  const onEvent = tracing({ tracer, content });
  return {
    tracer,
    onEvent,
    spans,
    paths: () => spans().map(pathOf),
    named: (name: string) => spans().filter((span) => span.name === name),
    traced: (script: Script, options: Partial<AgentOptions> = {}) =>
      agent({ name: "clerk", model: scripted(script, { id: "gemini:flash" }), tools, onEvent, ...options }),
  };
}

test("a run is a tree of spans in the GenAI conventions", async () => {
  const { traced, paths, spans } = setUp();
  const prices = { "gemini:flash": { input: 1e6, output: 1e6 } };
  const result = await traced([call("look"), "Done."], { prices, settings: { stream: false } }).run("Go.");

  expect(paths()).toEqual([
    "invoke_agent clerk > chat flash",
    "invoke_agent clerk > execute_tool look",
    "invoke_agent clerk > chat flash",
    "invoke_agent clerk",
  ]);
  const [chat, tool, , run] = spans();
  expect(chat?.kind).toBe(SpanKind.CLIENT);
  expect(chat?.attributes).toEqual({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "gcp.gemini",
    "gen_ai.request.model": "flash",
    "gen_ai.response.finish_reasons": ["tool_call"],
    "gen_ai.usage.input_tokens": 10,
    "gen_ai.usage.output_tokens": 5,
    "gen_ai.usage.cache_read.input_tokens": 0,
    "bylaw.usage.cost": 15,
  });
  expect(tool?.attributes).toMatchObject({ "gen_ai.tool.call.id": result.calls[0]?.id, "bylaw.call.outcome": "ok" });
  expect(run?.attributes).toMatchObject({
    "gen_ai.agent.name": "clerk",
    "gen_ai.conversation.id": result.thread,
    "gen_ai.usage.input_tokens": 20,
    "bylaw.run.status": "done",
  });
});

test("runs at once each go under their caller's span", async () => {
  const { traced, tracer, paths } = setUp();
  const clerk = traced(() => "Done.");
  const collect = async () => {
    for await (const _event of clerk.stream("Go."));
  };
  await Promise.all([
    tracer.startActiveSpan("a", (span) => clerk.run("Go.").then(() => span.end())),
    tracer.startActiveSpan("b", (span) => collect().then(() => span.end())),
  ]);
  expect(
    paths()
      .filter((path) => path.endsWith("flash"))
      .sort(),
  ).toEqual(["a > invoke_agent clerk > chat flash", "b > invoke_agent clerk > chat flash"]);
});

async function eventfulRun(content: boolean) {
  const traces = setUp(content);
  const calls = [{ tool: "look", args: { at: "PRIVATE args" } }, { tool: "pay" }, { tool: "fail" }];
  await traces
    .traced([{ reasoning: "PRIVATE thought", calls }, "PRIVATE draft", "PRIVATE answer"], {
      rules: [
        { id: "no-paying", on: "pay", require: "false", message: "PRIVATE message" },
        { id: "no-looking", on: "look", require: "false", mode: "warn" },
      ],
      principles: ["PRIVATE principle"],
      reviewer: scripted([verdict("PRIVATE critique"), verdict(null)], { id: "openai:judge" }),
    })
    .run("PRIVATE input");
  const recorded = JSON.stringify(traces.spans().map(({ attributes, events, status }) => [attributes, events, status]));
  return { ...traces, recorded };
}

test("verdicts are recorded, and nothing that anyone wrote", async () => {
  const { named, recorded } = await eventfulRun(false);
  expect(recorded).not.toContain("PRIVATE");
  expect(named("execute_tool pay")).toMatchObject([
    { attributes: { "bylaw.call.outcome": "denied", "bylaw.rule.id": "no-paying" }, status: { code: 0 } },
  ]);
  expect(named("execute_tool fail")[0]?.status.code).toBe(SpanStatusCode.ERROR);
  expect(named("chat judge")).toHaveLength(2);
  expect(named("invoke_agent clerk")[0]?.events).toMatchObject([
    { name: "bylaw.warning", attributes: { "bylaw.rule.id": "no-looking" } },
    { name: "gen_ai.evaluation.result", attributes: { "gen_ai.evaluation.score.label": "fail" } },
    { name: "bylaw.note", attributes: { "bylaw.reason": "critique" } },
    { name: "gen_ai.evaluation.result", attributes: { "gen_ai.evaluation.score.label": "pass" } },
  ]);
});

test("content is recorded on request", async () => {
  const { recorded } = await eventfulRun(true);
  for (const what of ["input", "thought", "args", "result", "error", "message", "draft", "critique", "answer"]) {
    expect(recorded).toContain(`PRIVATE ${what}`);
  }
});

test("a resumed run has a span of its own, and its usage is counted once", async () => {
  const { traced, named } = setUp();
  const clerk = traced([call("pay"), "Done."], { rules: [{ id: "ask", on: "pay", approve: true }] });
  const { id, calls } = await clerk.run("Go.", { thread: "kept" });
  await clerk.resume(id, { decisions: { [calls[0]?.id ?? ""]: { approve: true } } });
  await clerk.resume(id);

  const runs = named("invoke_agent clerk");
  expect(runs.map((span) => span.attributes)).toMatchObject([
    { "bylaw.run.id": id, "bylaw.run.status": "paused", "bylaw.run.resumed": false },
    { "bylaw.run.id": id, "bylaw.run.status": "done", "bylaw.run.resumed": true },
  ]);
  const all = [...runs, ...named("invoke_agent")];
  expect(all.map((span) => span.attributes["gen_ai.usage.input_tokens"])).toEqual([undefined, 20, undefined]);
  expect(runs[1]?.events).toMatchObject([{ attributes: { "bylaw.decision": "approve" } }]);
  expect(named("execute_tool pay").map((span) => span.attributes["bylaw.call.outcome"])).toEqual(["pending", "ok"]);
});

test.each([
  ["only the parent is traced", { onEvent: undefined }],
  ["both are traced", {}],
])("a sub-agent nests under its call, once, when %s", async (_name, options) => {
  const { traced, paths } = setUp();
  const helper = traced([call("pay"), "Paid."], {
    name: "helper",
    rules: [{ id: "ask", on: "pay", approve: true }],
    ...options,
  });
  const boss = traced([{ calls: [{ tool: "ask", args: { input: "Pay." } }] }, "Done."], {
    tools: { ask: helper.asTool({ description: "Ask" }) },
  });
  const paused = await boss.run("Go.");
  const pending = paused.status === "paused" ? paused.pending : [];
  await boss.resume(paused.id, { decisions: { [pending[0]?.call ?? ""]: { approve: true } } });

  const nested = "invoke_agent clerk > execute_tool ask > invoke_agent helper > execute_tool pay";
  expect(paths().filter((path) => path.endsWith("pay"))).toEqual([nested, nested]);
});

test.each<[string, Script, Partial<AgentOptions>]>([
  ["failed", [{ ...call("look"), error: "Down" }], {}],
  ["limit", () => call("look"), { limits: { steps: 1 } }],
  ["rejected", () => "No.", { rules: [{ id: "never", on: "$answer", require: "false" }] }],
])("a run that ends %s is an error, and leaves no span open", async (status, script, options) => {
  const { traced, named } = setUp();
  await traced(script, options).run("Go.");
  expect(named("invoke_agent clerk")).toMatchObject([
    { status: { code: SpanStatusCode.ERROR }, attributes: { "bylaw.run.status": status } },
  ]);
});

test("a request that fails is an error, though the next model answers", async () => {
  const { traced, spans } = setUp();
  const down = scripted([{ error: { status: 503, message: "PRIVATE outage" } }], { id: "openai:down" });
  const prude = scripted([{ text: "No.", stop: "refusal" }], { id: "openai:prude" });
  await traced([], { model: [down, scripted(["Done."], { id: "openai:up" })] }).run("Go.");
  await traced([], { model: prude }).run("Go.");
  const chats = spans().filter((span) => span.kind === SpanKind.CLIENT);
  expect(chats.map(({ name, status, attributes }) => [name, status, attributes["error.type"]])).toEqual([
    ["chat down", { code: SpanStatusCode.ERROR }, "unavailable"],
    ["chat up", { code: SpanStatusCode.UNSET }, undefined],
    ["chat prude", { code: SpanStatusCode.ERROR }, "refused"],
  ]);
});

test("a read that goes with its failed reply lends its span to no later call", async () => {
  const { traced, spans } = setUp();
  const wait = { description: "Wait", readOnly: true, run: () => new Promise(() => {}) };
  const model = [scripted([{ ...call("wait"), error: "Down" }]), scripted([call("pay"), "Done."])];
  await traced([], { model, tools: { ...tools, wait } }).run("Go.");
  const calls = spans().filter((span) => span.name.startsWith("execute_tool"));
  expect(calls.map(({ name, attributes }) => [name, attributes["bylaw.call.outcome"]])).toEqual([
    ["execute_tool wait", "cancelled"],
    ["execute_tool pay", "ok"],
  ]);
});

test("a run that is left in mid-call, and one that found it busy, each end their own spans", async () => {
  const { traced, spans } = setUp();
  const clerk = traced([call("wait")], { tools: { wait: { description: "Wait", run: () => new Promise(() => {}) } } });
  for await (const event of clerk.stream("Go.", { thread: "t" })) {
    if (event.type !== "call.started") continue;
    await clerk.resume(event.run);
    break;
  }
  await clerk.close();
  expect(spans().map((span) => span.attributes["error.type"])).toEqual([
    undefined,
    "thread_busy",
    "unknown",
    "aborted",
  ]);
});

test("a store that fails under a sub-agent leaves no span open", async () => {
  const { traced, paths } = setUp();
  const store = sqlite(":memory:");
  const helper = traced([call("crash")], {
    name: "helper",
    tools: { crash: { description: "Crash", run: () => store.close?.() } },
  });
  const boss = traced([{ calls: [{ tool: "ask", args: { input: "Go." } }] }], {
    store,
    tools: { ask: helper.asTool({ description: "Ask" }) },
  });
  expect((await boss.run("Go.")).status).toBe("failed");
  expect(paths()).toContain("invoke_agent clerk > execute_tool ask > invoke_agent helper > execute_tool crash");
});

test.each<[string, EventBody[], object[]]>([
  [
    "every rule that holds it",
    [...log.HELD, ...log.HELD_AGAIN],
    [{ "bylaw.rule.ids": ["large"] }, { "bylaw.rule.id": "large", "bylaw.rule.ids": ["large", "foreign"] }],
  ],
  ["that it went to the client", log.HANDED_OVER, [{ "gen_ai.tool.name": "pay", "bylaw.call.handed_over": true }]],
  [
    "the kind of its error",
    log.failAfterEffect("partial"),
    [{ "error.type": "error", "bylaw.call.error_kind": "partial" }],
  ],
])("a call's span says %s", (_name, events, expected) => {
  const { onEvent, spans } = setUp();
  for (const event of log.logOf(events)) {
    if (event.type !== "run.ended") onEvent(event);
    else
      onEvent({ ...event, result: { id: log.RUN, thread: log.RUN, calls: [], usage: event.usage, ...event.ending } });
  }
  const calls = spans().filter((span) => span.name.startsWith("execute_tool"));
  expect(calls.map((span) => span.attributes)).toMatchObject(expected);
});

test("a misspelt option is refused", () => {
  expect(() => tracing({ contents: true } as never)).toThrow('Did you mean "content"?');
});

test.each([false, true])("reads, limits and confirmations are traced, with content %s", async (content) => {
  const { traced, named, spans } = setUp(content);
  const rules = [
    { id: "looked", on: "pay", require: 'fresh("look") != ""' },
    { id: "cap", on: "pay", limit: { per: '"PRIVATE key"', max: 2 } },
    { id: "agrees", on: "pay", confirm: "Pay PRIVATE?" },
  ];
  const bot = traced([call("pay"), "Done."], { rules });
  await bot.run("Go.", { thread: "t" });
  await bot.run("PRIVATE no", { thread: "t" });

  const read = { "bylaw.call.by": "rule", "bylaw.rule.id": "looked", "bylaw.call.id": "call_1" };
  expect(named("execute_tool look")[0].attributes).toMatchObject(read);
  expect(named("execute_tool pay")[0].attributes).toMatchObject({ "bylaw.pending.kind": "confirmation" });
  const events = spans().flatMap((span) => span.events);
  expect(events.map(({ name }) => name)).toEqual(["bylaw.limit.checked", "bylaw.call.decided", "bylaw.user.replied"]);
  const recorded = JSON.stringify([events, spans().map(({ attributes }) => attributes)]);
  for (const text of ["result", "key", "no"]) expect(recorded.includes(`PRIVATE ${text}`)).toBe(content);
});
