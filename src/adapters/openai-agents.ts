// A policy on the tools of an agent of the OpenAI Agents SDK.
import type {
  Agent,
  AgentOutputType,
  FunctionTool,
  RunContext,
  RunState,
  Tool,
  ToolInputGuardrailDefinition,
} from "@openai/agents";
import { getFunctionToolDisplayName } from "@openai/agents/utils";
import { BylawError } from "../base/errors.ts";
import type { Policy } from "../policy/options.ts";
import type { ToolCall } from "./chat.ts";
import { type Attempt, Gate, type GuardOptions } from "./gate.ts";
import { Conversation } from "./openai-conversation.ts";

export { toMessages } from "./openai-items.ts";
export type { GuardOptions };

/** What `restore` has read from states, by their run's context. */
const restored = new WeakMap<object, { agent: object; conversation: Conversation }>();

/** The policies that each agent is under. */
const guarded = new WeakMap<object, readonly Policy[]>();

/**
 * Puts the agent's function tools and MCP tools under the policy, and returns that same agent. A denied call gets the
 * rule's message as its output, and a held one is an interruption. Throws a `DefinitionError` for a tool or a rule
 * that it cannot enforce.
 */
export function guard<Context, Output extends AgentOutputType>(
  agent: Agent<Context, Output>,
  policy: Policy,
  options: GuardOptions<Context> = {},
): Agent<Context, Output> {
  const gate = new Gate(policy, options);
  const assertBinds = (tools: readonly Tool<Context>[]): void =>
    gate.assertBinds(tools.map(({ name, type }) => ({ name, place: type === "function" ? "here" : "unseen" })));
  gate.assertNeedsNoReply();
  assertBinds(agent.tools);
  const policies = guarded.get(agent) ?? [];
  if (policies.includes(policy)) {
    const message = `The agent "${agent.name}" is under this policy already. Guard it once, and give "context" as a function if that varies.`;
    throw new BylawError("invalid_argument", message);
  }
  guarded.set(agent, [...policies, policy]);

  const conversations = new WeakMap<RunContext<Context>, Conversation>();
  const conversationOf = (run: RunContext<Context>): Conversation => {
    const conversation = conversations.get(run) ?? restoredConversation(agent, run);
    conversations.set(run, conversation);
    return conversation;
  };
  agent.on("agent_start", (run, _agent, input = []) => {
    if (!conversations.has(run)) conversations.set(run, new Conversation());
    conversationOf(run).start(input);
  });
  agent.on("agent_tool_start", (run, _tool, { toolCall }) => conversations.get(run)?.noteStart(toolCall));
  agent.on("agent_tool_end", (run, _tool, output, { toolCall }) => conversations.get(run)?.noteEnd(toolCall, output));

  // The SDK lists the tools before each request to the model.
  const [getAllTools, clone] = [agent.getAllTools.bind(agent), agent.clone.bind(agent)];
  agent.getAllTools = async (run, ...rest) => {
    const tools = await getAllTools(run, ...rest);
    assertBinds(tools);
    conversations.get(run)?.endReply();
    return tools.map((tool) => (tool.type === "function" ? guardTool(gate, tool, conversationOf) : tool));
  };
  agent.clone = (changes) => guard(clone(changes), policy, options);
  return agent;
}

/** A `RunState` of any agent. */
type AnyState = Pick<RunState<unknown, Agent>, "history" | "getInterruptions"> & {
  _context: object;
  currentAgent: object;
};

/** A state that was read from text must pass through this, since the SDK shows its conversation to no tool. */
export function restore<State extends AnyState>(state: State): State {
  const agent = state.currentAgent;
  const own = state.getInterruptions().filter((each) => each.agent === agent);
  restored.set(state._context, { agent, conversation: Conversation.paused(state.history, own) });
  return state;
}

function restoredConversation(agent: object, run: object): Conversation {
  const found = restored.get(run);
  if (found?.agent === agent) return found.conversation;
  const message =
    'The policy cannot see this run\'s conversation. Resume it with run(agent, restore(state)), from "bylaw/openai-agents".';
  throw new BylawError("invalid_argument", message);
}

/** `invoke` stays as it is, since the SDK knows a tool's parser and MCP server by that function. */
function guardTool<Context>(
  gate: Gate<Context>,
  tool: FunctionTool<Context>,
  conversationOf: (run: RunContext<Context>) => Conversation,
): FunctionTool<Context> {
  const toolName = getFunctionToolDisplayName(tool) ?? tool.name;
  const isApproved = (run: RunContext, id: string): boolean => decisionOn(run, toolName, id) === "approved";
  const attemptOf = (run: RunContext<Context>, call: ToolCall): Attempt<Context> => {
    const conversation = conversationOf(run);
    conversation.closeRejected((name, id) => decisionOn(run, name, id) === "rejected");
    return { call, context: run.context, ...conversation.place(call) };
  };

  const guardrail: ToolInputGuardrailDefinition<Context> = {
    type: "tool_input",
    name: "bylaw",
    async run({ context: run, toolCall }) {
      const call = { id: toolCall.callId, tool: tool.name, args: toolCall.arguments };
      const admission = await gate.admit(attemptOf(run, call), isApproved(run, call.id) || []);
      if (admission.denial !== undefined) return { behavior: { type: "rejectContent", message: admission.denial } };
      conversationOf(run).expectEnd(toolCall, admission.end);
      return { behavior: { type: "allow" } };
    },
  };

  const needsApproval: FunctionTool<Context>["needsApproval"] = async (untyped, args, id = "") => {
    const run = untyped as RunContext<Context>;
    const asksItself = await tool.needsApproval(run, args, id);
    // The SDK asks again about an approved call, whatever the answer. The guardrail checks it in full.
    if (isApproved(run, id)) return true;
    const pauses = (await gate.needsApproval(attemptOf(run, { id, tool: tool.name, args }))) || asksItself;
    if (pauses) conversationOf(run).notePause(id, toolName);
    return pauses;
  };

  // It comes last, so that nothing is reserved for a call that another guardrail stops.
  const inputGuardrails = [...(tool.inputGuardrails ?? []), guardrail];
  // Other tools keep their own `needsApproval`: given a function, the SDK pauses for any input that it cannot inspect.
  return { ...tool, inputGuardrails, ...(gate.mayNeedPerson(tool.name) && { needsApproval }) };
}

/** The SDK's `isToolApproved` does not find a tool in a namespace. A decision on one call comes before one on all. */
function decisionOn(run: RunContext, toolName: string, id: string): "approved" | "rejected" | undefined {
  const record = run.toJSON().approvals[toolName];
  const kinds = ["rejected", "approved"] as const;
  return kinds.find((kind) => [record?.[kind]].flat().includes(id)) ?? kinds.find((kind) => record?.[kind] === true);
}
