import { generateText, simulateStreamingMiddleware, stepCountIs, streamText, tool, wrapLanguageModel } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { guard, toMessages } from "bylaw/ai-sdk";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { adapterSuite, mapValues } from "./adapter-suite.ts";
import { ONCE, payment, RULES, refund, shop } from "./support.ts";

function scriptedModel(replies) {
  const left = [...replies];
  return new MockLanguageModelV3({
    async doGenerate() {
      const reply = left.shift();
      const isText = typeof reply === "string";
      const asPart = ({ id, tool, args }) => ({
        type: "tool-call",
        toolCallId: id,
        toolName: tool,
        input: JSON.stringify(args),
      });
      return {
        content: isText ? [{ type: "text", text: reply }] : reply.map(asPart),
        finishReason: { unified: isText ? "stop" : "tool-calls" },
        usage: { inputTokens: {}, outputTokens: {} },
        warnings: [],
      };
    },
  });
}

const streamed = (options) =>
  streamText({
    ...options,
    model: wrapLanguageModel({ model: options.model, middleware: simulateStreamingMiddleware() }),
  });

const partsOf = (messages, type) => messages.flatMap(({ content }) => content).filter((part) => part.type === type);

function sessionOn(generate, { guarding, tools, replies }) {
  const model = scriptedModel(replies);
  const contextSchema = z.looseObject({});
  const own = mapValues(tools, ({ input, run, ...more }) =>
    tool({ inputSchema: input, contextSchema, execute: run, ...more }),
  );
  let guarded = guard(own, ...guarding());
  let messages = [];
  let requests = [];
  async function go(message, context = {}) {
    messages = [...messages, message];
    // Version 6 has one context, and version 7 one for each tool.
    const contexts = { experimental_context: context, toolsContext: mapValues(tools, () => context) };
    const result = await generate({ model, tools: guarded, messages, stopWhen: stepCountIs(9), ...contexts });
    messages = [...messages, ...((await result.responseMessages) ?? (await result.response).messages)];
    requests = (await result.content).filter(({ type }) => type === "tool-approval-request");
    return requests.map(({ toolCall }) => toolCall.toolName);
  }
  const respond = (approved, i) => ({
    type: "tool-approval-response",
    approvalId: requests[i].approvalId,
    approved,
    reason: "Not today.",
  });
  return {
    say: (content, context) => go({ role: "user", content }, context),
    decide: (approvals) => go({ role: "tool", content: approvals.map(respond) }),
    reload() {
      messages = JSON.parse(JSON.stringify(messages));
      guarded = guard(own, ...guarding());
    },
    told: () =>
      Object.fromEntries(
        partsOf(model.doGenerateCalls.at(-1).prompt, "tool-result").map(({ toolCallId, output }) => [
          toolCallId,
          output.value ?? output.reason,
        ]),
      ),
    conversation: () => toMessages(messages),
  };
}

describe.each([
  ["generateText", generateText],
  ["streamText", streamed],
])("%s", (_name, generate) => adapterSuite((options) => sessionOn(generate, options)));

test("a tool's own approval still pauses, and nothing is reserved for a call that it stops", async () => {
  const ran = [];
  const tools = {
    refund: { input: payment, run: ({ amount }) => ran.push(amount), needsApproval: ({ amount }) => amount > 5 },
  };
  const replies = [[refund(6, "a")], [refund(7, "b")], "Done."];
  const { say, decide } = sessionOn(generateText, { guarding: () => [shop([ONCE.limit])], tools, replies });
  expect([await say("Refund A."), await decide([false]), await decide([true])]).toEqual([["refund"], ["refund"], []]);
  expect(ran).toEqual([7]);
});

test("a tool that streams keeps its preliminary results, and rules read its last", async () => {
  async function* execute() {
    yield { total: 0 };
    yield { total: 40 };
  }
  const own = {
    get_order: tool({ inputSchema: z.object({ id: z.string() }), execute }),
    refund: tool({ inputSchema: payment, execute: () => "ok" }),
  };
  const model = scriptedModel([[{ id: "g", tool: "get_order", args: { id: "A" } }, refund(40, "r")]]);
  const results = [];
  for await (const part of streamed({ model, prompt: "Go.", tools: guard(own, shop([RULES.withinTotal])) })
    .fullStream) {
    if (part.type === "tool-result") results.push([part.output, part.preliminary === true]);
  }
  expect(results).toEqual([
    [{ total: 0 }, true],
    [{ total: 40 }, true],
    [{ total: 40 }, false],
    ["ok", false],
  ]);
});

test("calls that a provider gave one id are told apart", async () => {
  const ran = [];
  const tools = { refund: { input: payment, run: ({ amount }) => ran.push(amount) } };
  const rules = [{ id: "twice", on: "refund", require: 'attempts("refund") < 2' }];
  const replies = [[refund(1, "same"), refund(2, "same"), refund(3, "same")], "Done."];
  await sessionOn(generateText, { guarding: () => [shop(rules)], tools, replies }).say("Refund A.");
  expect(ran).toEqual([1, 2]);
});

test.each([generateText, streamed])("a yes counts for none of the calls that share an id: %#", async (generate) => {
  const ran = [];
  const tools = { refund: { input: payment, run: ({ amount }) => ran.push(amount) } };
  const replies = [[refund(900, "same"), refund(200, "same")], [refund(200, "same")], "Done."];
  const { say, decide } = sessionOn(generate, { guarding: () => [shop([RULES.large])], tools, replies });
  const waiting = await say("Refund A.");
  expect([await decide(waiting.map(() => true)), ran]).toEqual([["refund"], []]);
  await decide([true]);
  expect(ran).toEqual([200]);
});

test("what it cannot enforce is refused at once", () => {
  const inBrowser = { refund: tool({ inputSchema: payment }) };
  expect(guard(inBrowser, shop([])).refund).toBe(inBrowser.refund);
  expect(() => guard(inBrowser, shop([RULES.small]))).toThrow("these rules cannot be enforced: small.");
  expect(() => guard({ refunds: inBrowser.refund }, shop([]))).toThrow('Did you mean "refund"?');
  expect(() => guard({}, shop([{ id: "alone", on: "refund", require: "size(reply.calls) == 1" }]))).toThrow(
    'reads "reply"',
  );
  expect(() => guard({}, { check() {} })).toThrow("Expected a policy");
});
