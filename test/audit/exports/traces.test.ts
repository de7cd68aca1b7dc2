// What is read from the spans around a trace's model calls, and from the other lines of a transcript.
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { generateText, jsonSchema, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { describe, expect, test } from "vitest";
import { assistant, user } from "../logs.ts";
import { audit, policyOf } from "./support.ts";
import { otlp, START, span } from "./writers.ts";

const policy = policyOf(
  { id: "within-total", on: "refund", require: 'called("get_order") && args.amount <= last("get_order").total' },
  { id: "asked", on: "refund", require: 'said("refund")' },
);
const ask = user("A refund, please.");
const use = (id: string, name: string, input: object) => ({ type: "tool_use", id, name, input });
const [look, refund] = [use("k1", "get_order", {}), use("k2", "refund", { amount: 50 })];
const replyOf = (...content: object[]) => ({ role: "assistant", content });

describe("a trace", () => {
  const at = (second: number) => ({ startTime: START + second * 1000, endTime: START + second * 1000 + 500 });
  const model = (second: number, input: unknown, output: unknown) => ({
    id: `m${second}`,
    type: "GENERATION",
    ...at(second),
    input,
    output,
  });
  const tool = (second: number, name: string, input: unknown, output?: unknown) => ({
    id: `t${second}`,
    type: "TOOL",
    name,
    ...at(second),
    input,
    output,
  });
  const trace = (...observations: unknown[]) => audit(policy, [{ id: "t", observations }]);

  test.each([
    [90, []],
    [10, ["within-total at 1"]],
  ])("gives a call the result %d that only its tool's span has", async (total, breaches) => {
    const found = await trace(
      model(0, [ask], replyOf(look, refund)),
      tool(1, "get_order", {}, { total }),
      tool(2, "refund", refund.input),
    );
    expect(found).toEqual({ ids: ["t"], calls: 2, breaches, unread: [] });
  });

  test("has a call that only a span shows checked, in its place", async () => {
    const spans = [
      tool(1, "get_order", {}, { total: 60 }),
      tool(2, "refund", { amount: 50 }),
      tool(3, "refund", { amount: 70 }),
    ];
    const found = await trace(model(0, [ask], "On it."), ...spans.toReversed());
    expect(found).toEqual({ ids: ["t"], calls: 3, breaches: ["within-total at 2"], unread: [] });
  });

  const run = (fields: object) => ({ id: "r", trace_id: "t", run_type: "chain", ...at(1), ...fields });
  const named = { name: "refund", inputs: refund.input };

  test.each<[string, object, number]>([
    ["an event", { ...tool(1, "tool:refund", refund.input), type: "EVENT", traceId: "t" }, 1],
    [
      "a span of no kind",
      { name: "refund", traceId: "t", spanId: "s", ...at(1), attributes: { "input.value": '{"amount":50}' } },
      1,
    ],
    ["a traced function", run(named), 1],
    ["a graph's node", run({ ...named, extra: { metadata: { langgraph_node: "refund" } } }), 0],
  ])("tells whether %s with a tool's name is a call", async (_, record, calls) => {
    const found = await audit(policy, [{ ...model(0, [ask], "On it."), traceId: "t" }, record]);
    expect(found).toMatchObject({ calls, unread: [] });
  });

  test("reads a prompt from the attributes where the input is a function's arguments", async () => {
    const metadata = { attributes: { "llm.prompts": [ask.content] } };
    const found = await trace({ ...model(0, { args: [ask.content] }, replyOf(refund)), metadata });
    expect(found).toMatchObject({ breaches: ["within-total at 0"], unread: [] });
  });

  test("keeps a tool's span in which something was logged", async () => {
    const ids = { traceId: "t", spanId: "s" };
    const attributes = { "gen_ai.tool.name": "refund", "gen_ai.tool.call.arguments": refund.input };
    const logs = { resourceLogs: [{ scopeLogs: [{ logRecords: [{ ...ids, body: { stringValue: "Paying." } }] }] }] };
    const records = [{ ...model(0, [ask], "On it."), traceId: "t" }, { ...ids, ...at(1), attributes }, logs];
    expect(await audit(policy, records)).toMatchObject({ breaches: ["within-total at 0"], unread: [] });
  });

  test("gives results to calls that were logged under the ids of their items", async () => {
    const messages = [
      ask,
      { role: "assistant", parts: [{ type: "tool_call", id: "fc_1", name: "get_order", arguments: {} }] },
      { role: "tool", parts: [{ type: "tool_call_response", id: "call_1", response: '{"total": 90}' }] },
    ];
    const metadata = { attributes: { "gen_ai.input.messages": JSON.stringify(messages) } };
    const found = await trace({ ...model(0, null, replyOf(refund)), metadata });
    expect(found).toEqual({ ids: ["t"], calls: 2, breaches: [], unread: [] });
  });

  test("is reported if it has an answer and no model call", async () => {
    const bare = { id: "u", input: "Hi.", output: "Hello.", observations: [] };
    const found = await audit(policy, [{ id: "t", observations: [model(0, [ask], "No.")] }, bare]);
    expect(found.unread).toEqual([expect.stringMatching(/^log1:2: .*no model call/)]);
  });

  test("knows from a span that a call failed", async () => {
    const results = { role: "user", content: [{ type: "tool_result", tool_use_id: "k1", content: '{"total": 90}' }] };
    const failed = { ...tool(1, "get_order", {}), level: "ERROR" };
    const found = await trace(
      model(0, [ask], replyOf(look)),
      failed,
      model(2, [ask, replyOf(look), results], replyOf(refund)),
    );
    expect(found.breaches).toEqual(["within-total at 1"]);
  });

  test("reads a model call once where it has a span of the framework's and one of the client's", async () => {
    const inner = { ...model(1, [ask], replyOf(look)), parentObservationId: "m0" };
    expect(await trace(model(0, { prompt: ask.content }, [look]), inner)).toMatchObject({
      ids: ["t"],
      calls: 1,
      unread: [],
    });
  });

  test.each(["user: A refund, please.", "user: Hi.\nassistant: None\nuser: A refund, please."])(
    "reads the outer of two spans of a model call where the inner has only the text %j",
    async (text) => {
      const inner = { ...model(1, text, "None"), parentObservationId: "m0" };
      expect(await trace(model(0, [ask], replyOf(look)), inner)).toMatchObject({ ids: ["t"], calls: 1, unread: [] });
    },
  );

  const gemini = [
    { role: "user", parts: [{ function_call: null, text: ask.content }] },
    { role: "model", parts: [{ function_call: { name: "refund", args: refund.input }, text: null }] },
  ];

  test.each([
    ["whole messages", gemini],
    ["no content", ["<elided>", "<elided>"]],
  ])("of Google's ADK is read where its events have %s", async (_, [said, reply]) => {
    const ids = (spanId: string) => ({ traceId: "t", spanId, ...at(0) });
    const attributes = {
      "gen_ai.request.model": "m",
      "gcp.vertex.agent.llm_request": { contents: [gemini[0]] },
      "gcp.vertex.agent.llm_response": { content: gemini[1] },
    };
    const events = [
      { name: "gen_ai.user.message", attributes: { content: said } },
      { name: "gen_ai.choice", attributes: { content: reply } },
    ];
    const inner = { ...ids("in"), parentSpanId: "out", attributes: { "gen_ai.request.model": "m" }, events };
    expect(await audit(policy, [{ ...ids("out"), attributes }, inner])).toEqual({
      ids: ["t"],
      calls: 1,
      breaches: ["within-total at 0"],
      unread: [],
    });
  });

  test("needs no content in a second span of the same reply", async () => {
    const metadata = { attributes: { "gen_ai.response.id": "msg_1" } };
    const found = await trace({ ...model(0, [ask], "No."), metadata }, { ...model(1, null, null), metadata });
    expect(found).toMatchObject({ ids: ["t"], unread: [] });
  });

  test("reads one reply from model calls that each have a block of it", async () => {
    const [first, second] = [replyOf(look), replyOf(refund)];
    expect(await trace(model(0, [ask], first), model(1, [ask, first], second))).toMatchObject({ ids: ["t"], calls: 2 });
  });

  test("with no model call is read from its agent's span", async () => {
    const agent = { ...model(0, [ask], [replyOf(refund)]), type: "AGENT" };
    expect(await trace(agent)).toMatchObject({ breaches: ["within-total at 0"], unread: [] });
  });

  test.each<[string, unknown, string]>([
    [
      "a tool's span with no arguments",
      tool(1, "refund", null),
      "observations[1]: is a call of refund that no message has",
    ],
    [
      "a call that only a chain has",
      { type: "CHAIN", output: { messages: [replyOf(refund)] } },
      "has a call of refund",
    ],
    ["an answer that only a chain has", { type: "CHAIN", output: [assistant("Yes.")] }, "output[0]: is an answer"],
    [
      "a model call with no content",
      model(1, null, null),
      "observations[1]: is a model call whose messages were not recorded",
    ],
    [
      "a model call with no reply",
      model(1, [user("Hi.")], null),
      "observations[1]: is a model call whose reply was not",
    ],
    ["a model call in an unknown form", model(1, { question: 1 }, "Hi."), "input is in no known form"],
    ["a dialogue written as one text", model(1, { prompts: ["Human: Hi.\nAI: A refund?"] }, "No."), "in no known form"],
    ["an observation that is only an id", "m1", "is only an id"],
  ])("reports %s", async (_, observation, problem) => {
    expect((await trace(model(0, [ask], "No."), observation)).unread).toEqual([expect.stringContaining(problem)]);
  });

  test("may have spans with no conversation, but a log must have one", async () => {
    const http = otlp(span({ id: "s", trace: "other", start: START, end: START }, { "http.method": "GET" }));
    const failed = { ...model(1, null, null), level: "ERROR" };
    const found = await audit(policy, [http, { id: "t", observations: [model(0, [ask], "No."), failed] }], [http]);
    expect(found).toMatchObject({ ids: ["t"], unread: ["log2: This log has no conversations."] });
  });

  test("of the AI SDK is read as its telemetry writes it", async () => {
    const exporter = new InMemorySpanExporter();
    const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer("ai");
    const calls = [look, refund].map(({ id, name, input }) => ({
      type: "tool-call",
      toolCallId: id,
      toolName: name,
      input: JSON.stringify(input),
    }));
    const replies = [calls, [{ type: "text", text: "Done." }]];
    const usage = { inputTokens: {}, outputTokens: {} };
    const doGenerate = async () => ({
      content: replies.shift(),
      finishReason: { unified: replies.length ? "tool-calls" : "stop" },
      usage,
      warnings: [],
    });
    const declared = { inputSchema: jsonSchema({ type: "object" }), execute: async () => ({ total: 10 }) };
    await generateText({
      model: new MockLanguageModelV3({ doGenerate }),
      prompt: ask.content,
      tools: { get_order: declared, refund: declared },
      stopWhen: stepCountIs(2),
      experimental_telemetry: { isEnabled: true, tracer },
    });
    const spans = exporter
      .getFinishedSpans()
      .map(({ attributes }, i) => span({ id: `s${i}`, trace: "t", start: START + i, end: START + i }, attributes));
    expect(await audit(policy, [otlp(...spans)])).toEqual({
      ids: ["t"],
      calls: 2,
      breaches: ["within-total at 1"],
      unread: [],
    });
  });
});

describe("a coding agent's transcript", () => {
  const line = (uuid: string, message: { role: string }, more = {}) => ({
    type: message.role,
    sessionId: "s",
    uuid,
    message,
    ...more,
  });
  const asked = policyOf({ id: "asked", on: "refund", require: 'said("refund")' });

  test.each([
    ["a meta line", line("2", ask, { isMeta: true })],
    ["a summary of the turns before", line("2", ask, { isCompactSummary: true })],
    ["a command's output", line("2", user("<local-command-stdout>refund</local-command-stdout>"))],
  ])("does not take %s for the user's words", async (_, note) => {
    const found = await audit(asked, [line("1", user("Hi.")), note, line("3", replyOf(refund))]);
    expect(found).toEqual({ ids: ["s"], calls: 1, breaches: ["asked at 0"], unread: [] });
  });

  test("has a conversation for each side chain, and reads a line once", async () => {
    const side = (uuid: string, parentUuid: string | null, message) =>
      line(uuid, message, { isSidechain: true, parentUuid });
    const main = [line("1", ask), line("2", assistant("On it."))];
    const chains = [
      side("a1", null, ask),
      side("b1", null, user("Look.")),
      side("a2", "a1", replyOf(refund)),
      side("b2", "b1", replyOf(refund)),
    ];
    const found = await audit(asked, [...main, ...chains], [...main, line("3", replyOf(refund))]);
    expect({ ...found, ids: found.ids.sort() }).toEqual({
      ids: ["s", "s/a1", "s/b1"],
      calls: 3,
      breaches: ["asked at 0"],
      unread: [],
    });
  });

  test("does not join replies with the same id across what the user said", async () => {
    const reply = { id: "m", ...replyOf(refund) };
    const found = await audit(asked, [line("1", user("Hi.")), line("2", reply), line("3", ask), line("4", reply)]);
    expect(found).toMatchObject({ calls: 2, breaches: ["asked at 0"] });
  });

  test("goes on under the new id of a resumed session", async () => {
    const resumed = [
      line("2", assistant("Hm."), { sessionId: "new", parentUuid: "1" }),
      line("3", replyOf(refund), { sessionId: "new" }),
    ];
    expect(await audit(asked, [line("1", ask), ...resumed])).toEqual({
      ids: ["s"],
      calls: 1,
      breaches: [],
      unread: [],
    });
  });

  test("knows an MCP call in an event that leaves out the server's name", async () => {
    const event = (amount: number) => ({
      type: "event_msg",
      payload: { type: "mcp_tool_call_end", invocation: { server: "shop", tool: "refund", arguments: { amount } } },
    });
    const lines = [line("1", ask), line("2", replyOf({ ...refund, name: "mcp__shop__refund" }))];
    expect((await audit(asked, [...lines, event(50)])).unread).toEqual([]);
    expect((await audit(asked, [...lines, event(51)])).unread).toHaveLength(1);
  });

  test("reports a call that only another kind of line has", async () => {
    const found = await audit(asked, [
      line("1", ask),
      line("2", replyOf(look)),
      { type: "hook", calls: [look, refund] },
    ]);
    expect(found.unread).toEqual([expect.stringMatching(/^log1:1: line 3.*has a call of refund/)]);
  });
});
