// A policy on the tools of a LangChain agent, as middleware.
import { interrupt, isGraphBubbleUp, task } from "@langchain/langgraph";
import {
  type AgentMiddleware,
  AIMessage,
  type BaseMessage,
  createMiddleware,
  type HITLRequest,
  type HITLResponse,
  HumanMessage,
  ToolMessage,
} from "langchain";
import { BylawError } from "../base/errors.ts";
import { equal, toJson, valueAt } from "../base/json.ts";
import type { Held, Policy } from "../policy/options.ts";
import {
  type ChatMessage,
  type ChatResult,
  promptMessage,
  replyMessage,
  resultMessage,
  type ToolCall,
  textIn,
  withResultsPaired,
} from "./chat.ts";
import { type Attempt, Gate, type GuardOptions } from "./gate.ts";
import { Reply } from "./reply.ts";

export type { GuardOptions };

type Paused = { call: ToolCall; holds: Held[] };

/** What a person said of a paused call. It is kept in the reply's `response_metadata`, and so in checkpoints. */
type Decided = Paused & { refusal?: string };
const DECIDED = "bylaw_decided";

/**
 * Middleware for `createAgent`. A denied call gets an error as its `ToolMessage`. Held calls interrupt the graph with
 * the request that `humanInTheLoopMiddleware` makes, before any call of their reply has run.
 */
export function guard<Context = unknown>(policy: Policy, options: GuardOptions<Context> = {}): AgentMiddleware {
  const gate = new Gate(policy, options);
  const replies = new WeakMap<AIMessage, Reply>();

  /** A resumed node runs again from its start, but a task does not. So the decisions meet the holds that were shown. */
  const findPaused = async (attempts: readonly Attempt<Context>[]): Promise<Paused[]> =>
    task("bylaw", async () => {
      const paused: Paused[] = [];
      for (const attempt of attempts) {
        attempt.reply.add(attempt.call);
        const holds = await gate.holdsOn(attempt);
        await gate.announce(attempt.call, holds);
        // A graph's state may be streamed to a browser, and warnings have values that only operators may see.
        const kept = holds.map(({ warnings: _warnings, ...held }) => held);
        if (kept.length > 0) paused.push({ call: attempt.call, holds: kept });
      }
      return paused;
    })();

  return createMiddleware({
    name: "BylawMiddleware",

    async afterModel({ messages }, runtime) {
      const message = messages.findLast(AIMessage.isInstance);
      const calls = message ? callsOf(message).filter(({ tool }) => gate.mayNeedPerson(tool)) : [];
      if (!message || calls.length === 0) return undefined;
      const shared = {
        earlier: () => toMessages(messages),
        context: runtime.context as Context,
        signal: runtime.signal,
      };
      const paused = await findPaused(calls.map((call) => ({ call, reply: new Reply(), ...shared })));
      if (paused.length === 0) return undefined;
      const decided = readDecisions(paused, interrupt(requestFor(paused)));
      return { messages: [withDecisions(message, decided)] };
    },

    async wrapToolCall(request, handler) {
      const { toolCall, runtime, state } = request;
      const call = { id: toolCall.id ?? "", tool: toolCall.name, args: toolCall.args };
      const failure = (content: string) =>
        new ToolMessage({ content, name: call.tool, tool_call_id: call.id, status: "error" });
      const message = state.messages.findLast(AIMessage.isInstance) as AIMessage;
      const reply = replies.get(message) ?? new Reply();
      replies.set(message, reply);

      const decided = decisionOn(call, message);
      if (decided?.refusal !== undefined) {
        reply.addResult(resultMessage(call.id, decided.refusal, true));
        return failure(decided.refusal);
      }
      const shared = {
        earlier: () => toMessages(state.messages),
        context: runtime.context as Context,
        signal: runtime.signal,
      };
      const admission = await gate.admit({ call, reply, ...shared }, decided?.holds);
      if (admission.denial !== undefined) return failure(admission.denial);

      let result: ChatResult | undefined;
      try {
        const output = await Promise.resolve(handler(request)).catch((error) => {
          if (isGraphBubbleUp(error) || runtime.signal?.aborted) throw error;
          // This is what LangChain does with a tool's error, unless some middleware wraps the call.
          return failure(`${error}\n Please fix your mistakes.`);
        });
        result = resultIn(output, call.id);
        return output;
      } finally {
        admission.end(result);
      }
    },
  });
}

function requestFor(paused: readonly Paused[]): HITLRequest {
  const describe = ({ question, message, rules }: Held): string =>
    question ?? message ?? `Held by ${rules.join(", ")}.`;
  return {
    actionRequests: paused.map(({ call, holds }) => ({
      name: call.tool,
      args: call.args as Record<string, unknown>,
      description: holds.map(describe).join("\n"),
    })),
    reviewConfigs: paused.map(({ call }) => ({ actionName: call.tool, allowedDecisions: ["approve", "reject"] })),
  };
}

function readDecisions(paused: readonly Paused[], response: Partial<HITLResponse> | undefined): Decided[] {
  const decisions = Array.isArray(response?.decisions) ? response.decisions : [];
  if (
    decisions.length !== paused.length ||
    decisions.some((each) => each?.type !== "approve" && each?.type !== "reject")
  ) {
    const form = '{ decisions: [{ type: "approve" } or { type: "reject", message }] }';
    throw new BylawError("invalid_decision", `Resume with ${form}, with ${paused.length} in the list.`);
  }
  return paused.map((each, i) => {
    const decision = decisions[i];
    if (decision?.type !== "reject") return each;
    return { ...each, refusal: [each.holds[0]?.toolResult, decision.message].filter(Boolean).join(" ") };
  });
}

/** It has the same id, so it takes the place of `message`. */
function withDecisions(message: AIMessage, decided: Decided[]): AIMessage {
  return new AIMessage({ ...message, response_metadata: { ...message.response_metadata, [DECIDED]: decided } });
}

/** A provider may give identical calls one id. They cannot be told apart, so one no stands for them all. */
function decisionOn(call: ToolCall, { response_metadata }: AIMessage): Decided | undefined {
  const all = (response_metadata[DECIDED] ?? []) as Decided[];
  const own = all.filter((each) => equal(toJson(each.call), toJson(call)));
  return own.find(({ refusal }) => refusal !== undefined) ?? own[0];
}

/** A tool may return a `Command`, which has its result among its updates. */
function resultIn(output: unknown, id: string): ChatResult | undefined {
  const updates = valueAt(output, ["update", "messages"]);
  const candidates: unknown[] = Array.isArray(updates) ? updates : [output];
  const message = candidates.filter(ToolMessage.isInstance).find((each) => each.tool_call_id === id);
  return message && resultOf(message);
}

/** LangChain's messages in a form that a policy's `check` and `checkAnswer` read. */
export function toMessages(messages: readonly BaseMessage[]): ChatMessage[] {
  return withResultsPaired(messages.map(convert));
}

function convert(message: BaseMessage): ChatMessage {
  if (ToolMessage.isInstance(message)) return resultOf(message);
  if (AIMessage.isInstance(message)) return replyMessage(message.content, callsOf(message));
  return promptMessage(HumanMessage.isInstance(message) ? "user" : "system", message.content);
}

function callsOf({ tool_calls = [] }: AIMessage): ToolCall[] {
  return tool_calls.map(({ id = "", name, args }) => ({ id, tool: name, args }));
}

/** LangChain takes any list of objects that have a `type` for content, so one with no text is the tool's own value. */
function resultOf({ tool_call_id: id, content, status }: ToolMessage): ChatResult {
  return resultMessage(id, textIn(content) || content, status === "error");
}
