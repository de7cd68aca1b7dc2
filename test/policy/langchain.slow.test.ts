import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { Command, MemorySaver } from "@langchain/langgraph";
import { guard, toMessages } from "bylaw/langchain";
import { AIMessage, createAgent, ToolMessage, tool } from "langchain";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { adapterSuite } from "./adapter-suite.ts";
import { getOrder, order, payment, RULES, refund, shop } from "./support.ts";

for (const name of ["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"])
  vi.stubEnv(name, "false");

class ScriptedModel extends BaseChatModel {
  constructor(replies) {
    super({});
    this.left = [...replies];
  }

  _llmType() {
    return "scripted";
  }

  bindTools() {
    return this;
  }

  async _generate(messages) {
    this.lastRequest = messages;
    const reply = this.left.shift();
    const fields =
      typeof reply === "string"
        ? { content: reply }
        : { content: "", tool_calls: reply.map(({ id, tool, args }) => ({ id, name: tool, args })) };
    return { generations: [{ text: "", message: new AIMessage(fields) }] };
  }
}

/** A checkpointer keeps only serialised state, so a new agent on it shares nothing else with the old one. */
function start({ guarding, tools, replies }) {
  const model = new ScriptedModel(replies);
  const own = Object.entries(tools).map(([name, { input, run }]) =>
    tool(run, { name, description: name, schema: input }),
  );
  const checkpointer = new MemorySaver();
  const contextSchema = z.object({ cents: z.number().optional() });
  const create = () =>
    createAgent({ model, tools: own, checkpointer, contextSchema, middleware: [guard(...guarding())] });
  let agent = create();
  let state = {};
  async function go(input, context = {}) {
    state = await agent.invoke(input, { configurable: { thread_id: "t" }, context });
    return (state.__interrupt__ ?? []).flatMap(({ value }) => value.actionRequests.map(({ name }) => name));
  }
  const resume = (response) => go(new Command({ resume: response }));
  return {
    say: (content, context) => go({ messages: [{ role: "user", content }] }, context),
    decide: (approvals) =>
      resume({
        decisions: approvals.map((yes) => (yes ? { type: "approve" } : { type: "reject", message: "Not today." })),
      }),
    reload() {
      agent = create();
    },
    told: () =>
      Object.fromEntries(
        model.lastRequest.filter(ToolMessage.isInstance).map((each) => [each.tool_call_id, each.content]),
      ),
    conversation: () => toMessages(state.messages),
    resume,
    interrupts: () => state.__interrupt__,
  };
}

adapterSuite(start);

test("the interrupt is LangChain's own request, with the questions, and an edit is refused", async () => {
  const run = vi.fn();
  const guarding = () => [shop([RULES.agrees, RULES.large])];
  const { say, resume, interrupts } = start({
    guarding,
    tools: { refund: { input: payment, run } },
    replies: [[refund(300, "a")]],
  });
  await say("Refund A.");
  expect(interrupts()[0].value).toEqual({
    actionRequests: [{ name: "refund", args: { order: "A", amount: 300 }, description: "Refund 300?\nOver 100." }],
    reviewConfigs: [{ actionName: "refund", allowedDecisions: ["approve", "reject"] }],
  });
  await expect(resume({ decisions: [{ type: "edit" }] })).rejects.toThrow("Resume with { decisions");
  expect(run).not.toHaveBeenCalled();
});

test("a decision goes to the call that was shown, although another is held by the time it comes", async () => {
  const [ran, limit] = [[], { held: 300 }];
  const rules = [{ id: "ask", on: "refund", when: ({ args }) => args.amount === limit.held, approve: true }];
  const tools = { refund: { input: payment, run: ({ amount }) => ran.push(amount) } };
  const { say, decide } = start({
    guarding: () => [shop(rules)],
    tools,
    replies: [[refund(200, "a"), refund(300, "b")], "Done."],
  });
  await say("Refund A.");
  limit.held = 200;
  await decide([true]);
  expect(ran).toEqual([300]);
});

test("of calls that cannot be told apart, none runs if one is rejected", async () => {
  const run = vi.fn();
  const replies = [[refund(300, "same"), refund(300, "same")], "Done."];
  const tools = { refund: { input: payment, run } };
  const { say, decide } = start({ guarding: () => [shop([RULES.large])], tools, replies });
  await say("Refund A.");
  await decide([true, false]);
  expect(run).not.toHaveBeenCalled();
});

test("with no checkpointer, a call that is not held runs, and one that is does not", async () => {
  const run = vi.fn(() => "ok");
  const model = new ScriptedModel([[refund(5, "a")], [refund(300, "b")]]);
  const tools = [tool(run, { name: "refund", description: "Refunds", schema: payment })];
  const agent = createAgent({ model, tools, middleware: [guard(shop([RULES.large]))] });
  await expect(agent.invoke({ messages: "Refund A." })).rejects.toThrow("No checkpointer set");
  expect(run).toHaveBeenCalledOnce();
});

test.each([
  [
    "a Command",
    (_args, { toolCallId }) => new Command({ update: { messages: [new ToolMessage('[{"total":40}]', toolCallId)] } }),
  ],
  ["a list that passes for content", () => [{ type: "book", total: 40 }]],
])("rules read the result in %s", async (_form, look) => {
  const run = vi.fn(() => "ok");
  const rules = [{ id: "total", on: "refund", require: 'args.amount <= last("get_order")[0].total' }];
  const tools = { get_order: { input: order, run: look }, refund: { input: payment, run } };
  await start({ guarding: () => [shop(rules)], tools, replies: [[getOrder("g"), refund(40, "a")], "Done."] }).say(
    "Refund A.",
  );
  expect(run).toHaveBeenCalledOnce();
});
