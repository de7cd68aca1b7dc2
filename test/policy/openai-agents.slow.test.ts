import { Agent, Runner, RunState, setTracingDisabled, tool, toolNamespace, webSearchTool } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
import { guard, restore, toMessages } from "bylaw/openai-agents";
import { expect, test } from "vitest";
import { z } from "zod";
import { adapterSuite } from "./adapter-suite.ts";
import { getOrder, ONCE, payment, RULES, refund, shop, TOOLS } from "./support.ts";

setTracingDisabled(true);
const runner = new Runner({ tracingDisabled: true });

const scriptedModel = (replies) =>
  new ScriptedModel(
    replies.map((reply) =>
      typeof reply === "string"
        ? [assistantMessage(reply)]
        : reply.map(({ id, tool, args, namespace }) => ({ ...functionCall(tool, args, { callId: id }), namespace })),
    ),
  );

function resultsIn(model) {
  const results = model.lastCall.request.input.filter(({ type }) => type === "function_call_result");
  return Object.fromEntries(results.map(({ callId, output }) => [callId, output.text]));
}

adapterSuite(({ guarding, tools, replies }) => {
  const model = scriptedModel(replies);
  const own = Object.entries(tools).map(([name, { input, run }]) =>
    tool({ name, description: name, parameters: input, execute: run }),
  );
  const create = () => guard(new Agent({ name: "shop", model, tools: own }), ...guarding());
  let agent = create();
  let state = null;
  let history = [];
  async function go(input, context) {
    const result = await runner.run(agent, input, { context });
    ({ state, history } = result);
    return result.interruptions.map(({ name }) => name);
  }
  return {
    say: (content, context) => go([...history, { role: "user", content }], context),
    decide(approvals) {
      for (const [i, item] of state.getInterruptions().entries()) {
        if (approvals[i]) state.approve(item);
        else state.reject(item, { message: "Not today." });
      }
      return go(state);
    },
    async reload() {
      agent = create();
      state = restore(await RunState.fromString(agent, state.toString()));
    },
    told: () => resultsIn(model),
    conversation: () => toMessages(history),
  };
});

function refunder(more = {}) {
  const ran = [];
  const execute = ({ amount }) => ran.push(amount);
  return { ran, refundTool: tool({ name: "refund", description: "", parameters: payment, execute, ...more }) };
}

async function approveAll(agent, { state }, revive = restore) {
  const revived = revive(await RunState.fromString(agent, state.toString()));
  for (const item of revived.getInterruptions()) revived.approve(item);
  return runner.run(agent, revived);
}

test("a state that was read from text and not restored runs nothing, and says what to do", async () => {
  const { ran, refundTool } = refunder();
  const agent = guard(
    new Agent({ name: "shop", model: scriptedModel([[refund(300, "a")]]), tools: [refundTool] }),
    shop([RULES.large]),
  );
  await expect(approveAll(agent, await runner.run(agent, "Go."), (state) => state)).rejects.toThrow("restore(state)");
  expect(ran).toEqual([]);
});

test("a clone is guarded too, streamed runs included, and runs at once do not mix", async () => {
  const { ran, refundTool } = refunder();
  const agent = guard(new Agent({ name: "shop", tools: [refundTool] }), shop([ONCE.attempts]));
  const respond = ({ request }) =>
    request.input.length === 1
      ? [1, 2].map((n) => functionCall("refund", refund(n).args, { callId: `c${n}` }))
      : [assistantMessage("Done.")];
  const clone = agent.clone({ model: new ScriptedModel(Array(4).fill({ type: "responder", respond })) });
  await Promise.all([
    runner.run(clone, "Go."),
    runner.run(clone, "Go.", { stream: true }).then((each) => each.completed),
  ]);
  expect(ran).toEqual([1, 1]);
});

test("an agent is refused a policy that it has already, since each call would count twice", () => {
  const policy = shop([ONCE.limit]);
  const agent = guard(new Agent({ name: "shop", tools: [refunder().refundTool] }), policy);
  for (const again of [agent, agent.clone({})]) expect(() => guard(again, policy)).toThrow("under this policy already");
});

test("a tool in a namespace is approved and checked like any other", async () => {
  const { ran, refundTool } = refunder();
  const tools = toolNamespace({ name: "billing", description: "Money", tools: [refundTool] });
  const inBilling = (amount, id) => [{ ...refund(amount, id), namespace: "billing" }];
  const model = scriptedModel([inBilling(200, "a"), inBilling(300, "b"), inBilling(5, "c"), "Done."]);
  const held = [];
  const agent = guard(new Agent({ name: "shop", model, tools }), shop([RULES.large, ONCE.attempts]), {
    onHeld: (_held, id) => held.push(id),
  });
  const { state, interruptions } = await runner.run(agent, "Go.");
  state.reject(interruptions[0]);
  await approveAll(agent, await runner.run(agent, state));
  expect([ran, held]).toEqual([[300], ["a", "b"]]);
});

test("an MCP server's tools are bound, and their results read", async () => {
  const ran = [];
  const server = {
    name: "orders",
    listTools: async () =>
      Object.entries(TOOLS).map(([name, { input }]) => ({ name, inputSchema: z.toJSONSchema(input) })),
    async callTool(name, { amount }) {
      ran.push(amount ?? name);
      return [{ type: "text", text: '{"total":400}' }];
    },
  };
  const model = scriptedModel([[getOrder("g")], [refund(401, "a")], [refund(400, "b")], "Done."]);
  const agent = guard(new Agent({ name: "shop", model, mcpServers: [server] }), shop([RULES.withinTotal, RULES.large]));
  await approveAll(agent, await runner.run(agent, "Go."));
  expect(ran).toEqual(["get_order", 400]);
});

test("an agent's calls still count after a handoff there and back that drops them", async () => {
  const { ran, refundTool } = refunder();
  const transfer = (to) => [{ id: to, tool: `transfer_to_${to}`, args: {} }];
  const model = scriptedModel([[refund(1, "a")], transfer("desk"), transfer("shop"), [refund(2, "b")], "Done."]);
  const agent = guard(new Agent({ name: "shop", model, tools: [refundTool] }), shop([ONCE.attempts]));
  agent.handoffs = [new Agent({ name: "desk", model, handoffs: [agent] })];
  const handoffInputFilter = (data) => ({ ...data, preHandoffItems: [], newItems: [] });
  await new Runner({ tracingDisabled: true, handoffInputFilter }).run(agent, "Go.");
  expect(ran).toEqual([1]);
});

test("an agent that is a tool is guarded, and may pause and be resumed from text", async () => {
  const { ran, refundTool } = refunder({ needsApproval: true });
  const clerk = new Agent({ name: "clerk", model: scriptedModel([[refund(5, "a")], "Paid."]), tools: [refundTool] });
  const ask = (id) => [{ id, tool: "clerk", args: { input: "Refund A." } }];
  const model = scriptedModel([ask("first"), ask("second"), "Done."]);
  const rules = [{ id: "once", on: "clerk", require: '!called("clerk")', message: "Only once." }];
  const tools = [clerk.asTool({ toolName: "clerk", toolDescription: "Pays" })];
  const agent = guard(
    new Agent({ name: "shop", model, tools }),
    shop(rules, { tools: { clerk: { description: "" } } }),
  );
  await approveAll(agent, await runner.run(agent, "Go."));
  expect([ran, resultsIn(model)]).toEqual([[5], { first: "Paid.", second: "Denied, not run (second): Only once." }]);
});

test("an abort leaves no call waiting for its turn", async () => {
  const stop = new AbortController();
  const { refundTool } = refunder({ execute: () => stop.abort() });
  const model = scriptedModel([[refund(1, "a"), refund(2, "b"), refund(3, "c")]]);
  const agent = guard(new Agent({ name: "shop", model, tools: [refundTool] }), shop([]));
  await expect(runner.run(agent, "Go.", { signal: stop.signal })).rejects.toThrow(/abort/i);
});

test("a rule that is on a hosted tool, or reads one, is refused", () => {
  const tools = { ...TOOLS, web_search: { description: "", readOnly: true, tags: ["untrusted"] } };
  const guarding = (rule) => () =>
    guard(new Agent({ name: "shop", tools: [webSearchTool()] }), shop([rule], { tools }));
  expect(guarding(RULES.small)).not.toThrow();
  expect(guarding({ id: "all", on: "*", require: true })).toThrow("cannot be enforced: all.");
  expect(guarding({ id: "clean", on: "refund", require: '!exposed("tag:untrusted")' })).toThrow(
    "cannot be enforced: clean.",
  );
});

test("a history stays readable if it starts with a result, or words the failure of broken arguments its own way", async () => {
  const outcome = (callId, output) => ({
    type: "function_call_result",
    callId,
    name: "refund",
    status: "completed",
    output,
  });
  const broken = { type: "function_call", callId: "b", name: "refund", arguments: "{" };
  const messages = toMessages([outcome("gone", "ok"), broken, outcome("b", "Try again.")]);
  const rules = [{ id: "not-refunded", on: "$answer", require: '!called("refund")' }];
  expect(await shop(rules).checkAnswer("Sorry.", { messages })).toEqual({ outcome: "allowed" });
});
