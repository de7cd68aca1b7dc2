// A policy on the tools of the AI SDK, versions 6 and 7.
import type { ModelMessage, ToolResultPart, ToolSet } from "ai";
import { BylawError, messageOf } from "../base/errors.ts";
import { deniedResult } from "../policy/denials.ts";
import type { Policy } from "../policy/options.ts";
import {
  type ChatMessage,
  type ChatResult,
  promptMessage,
  replyMessage,
  resultMessage,
  textIn,
  withResultsPaired,
} from "./chat.ts";
import { type Attempt, Gate, type GuardOptions } from "./gate.ts";
import { Reply } from "./reply.ts";

export type { GuardOptions };

/** What the SDK passes to both `needsApproval` and `execute`. The context is `experimental_context` in version 6. */
type CallOptions = {
  toolCallId: string;
  messages: ModelMessage[];
  abortSignal?: AbortSignal;
  context?: unknown;
  experimental_context?: unknown;
};

type SdkTool = {
  needsApproval?: boolean | ((input: unknown, options: CallOptions) => boolean | PromiseLike<boolean>);
  execute?(input: unknown, options: CallOptions): unknown;
};

/**
 * The same tools, under the policy. A denied call is a tool error that the model reads, and a held one asks for the
 * SDK's approval. Throws a `DefinitionError` for a tool or a rule that it cannot enforce.
 */
export function guard<T extends ToolSet, Context = unknown>(
  tools: T,
  policy: Policy,
  options: GuardOptions<Context> = {},
): T {
  const gate = new Gate(policy, options);
  const entries = Object.entries(tools as Record<string, SdkTool>);
  gate.assertNeedsNoReply();
  gate.assertBinds(entries.map(([name, { execute }]) => ({ name, place: execute ? "here" : "elsewhere" })));
  return Object.fromEntries(
    entries.map(([name, tool]) => [name, tool.execute ? guardTool(gate, name, tool) : tool]),
  ) as T;
}

const replies = new WeakMap<ModelMessage[], { length: number; reply: Reply }>();

/** The SDK passes one list of messages to all the calls of a step. It may be the program's own, which grows later. */
function replyAfter(messages: ModelMessage[]): Reply {
  const known = replies.get(messages);
  const reply = known?.length === messages.length ? known.reply : new Reply();
  replies.set(messages, { length: messages.length, reply });
  return reply;
}

function guardTool<Context>(gate: Gate<Context>, name: string, tool: SdkTool): SdkTool {
  const attemptOf = (args: unknown, options: CallOptions): Attempt<Context> => {
    const { toolCallId: id, messages, abortSignal: signal } = options;
    const reply = replyAfter(messages);
    const context = (options.experimental_context ?? options.context) as Context;
    return { call: { id, tool: name, args }, reply, earlier: () => toMessages(messages), context, signal };
  };

  async function* run(input: unknown, options: CallOptions): AsyncGenerator<unknown> {
    const hasYes = isApproved(options) && !sharesId(options);
    const admission = await gate.admit(attemptOf(input, options), hasYes || []);
    if (admission.denial !== undefined) throw new Denial(admission.denial);
    let result: ChatResult | undefined;
    try {
      const returned = tool.execute?.(input, options);
      let output: unknown;
      for await (output of isAsyncIterable(returned) ? returned : [returned]) yield output;
      result = resultMessage(options.toolCallId, output);
    } catch (error) {
      result = resultMessage(options.toolCallId, messageOf(error), true);
      throw error;
    } finally {
      admission.end(result);
    }
  }

  return {
    ...tool,
    async needsApproval(input, options) {
      const own = tool.needsApproval;
      const asksItself = typeof own === "function" ? await own.call(tool, input, options) : own === true;
      // The SDK asks again about an approved call, and refuses it if the answer is no. `execute` checks it in full.
      if (isApproved(options)) return asksItself || gate.mayNeedPerson(name);
      return (await gate.needsApproval(attemptOf(input, options))) || asksItself;
    },
    // The SDK shows each value of an iterable as a preliminary result, so only a tool that streams may return one.
    execute: isStreaming(tool) ? run : (input, options) => lastOf(run(input, options)),
  };
}

/** Version 6 gives the model an error's message, and version 7 its `toString()`. */
class Denial extends BylawError {
  constructor(result: string) {
    super("denied", result);
  }

  override toString(): string {
    return this.message;
  }
}

function isApproved({ toolCallId, messages }: CallOptions): boolean {
  return decisionsIn(messages).find(({ id }) => id === toolCallId)?.approved ?? false;
}

/** If a provider gives several calls of a reply one id, the SDK may show the person one of them and run another. */
function sharesId({ toolCallId, messages }: CallOptions): boolean {
  const counts = messages.map(({ role, content }) => {
    const parts = role === "assistant" && typeof content !== "string" ? content : [];
    return parts.filter((part) => part.type === "tool-call" && part.toolCallId === toolCallId).length;
  });
  return counts.findLast((count) => count > 0) !== 1;
}

/** The decisions that the SDK has yet to act on: those in the last message, for calls that have no result there. */
function decisionsIn(messages: readonly ModelMessage[]): { id: string; approved: boolean; reason?: string }[] {
  const last = messages.at(-1);
  const parts = last?.role === "tool" ? last.content : [];
  const responses = parts.filter((part) => part.type === "tool-approval-response");
  if (responses.length === 0) return [];
  const ended = new Set(parts.map((part) => part.type === "tool-result" && part.toolCallId));
  const requests = messages
    .flatMap(({ role, content }) => (role === "assistant" && typeof content !== "string" ? content : []))
    .filter((part) => part.type === "tool-approval-request");
  return responses.flatMap(({ approvalId, approved, reason }) => {
    const id = requests.findLast((request) => request.approvalId === approvalId)?.toolCallId;
    return id === undefined || ended.has(id) ? [] : { id, approved, reason };
  });
}

/** The SDK's messages in a form that a policy's `check` and `checkAnswer` read. */
export function toMessages(messages: readonly ModelMessage[]): ChatMessage[] {
  // A refused call gets its result only once the calls that were approved beside it have run.
  const refusals = decisionsIn(messages).flatMap(({ id, approved, reason }) => (approved ? [] : refusalOf(id, reason)));
  return withResultsPaired([...messages.flatMap(convert), ...refusals]);
}

function convert(message: ModelMessage): ChatMessage[] {
  if (message.role === "system" || message.role === "user") return [promptMessage(message.role, message.content)];
  const parts = typeof message.content === "string" ? [] : [...message.content];
  // A provider's own tools have their results in the reply.
  const results = parts.filter((part) => part.type === "tool-result").map(resultOf);
  if (message.role === "tool") return results;
  const calls = parts
    .filter((part) => part.type === "tool-call")
    .map(({ toolCallId: id, toolName: tool, input: args }) => ({ id, tool, args }));
  return [replyMessage(message.content, calls), ...results];
}

function resultOf({ toolCallId: id, output }: ToolResultPart): ChatMessage {
  if (output.type === "execution-denied") return refusalOf(id, output.reason);
  if (output.type === "content") return resultMessage(id, textIn(output.value));
  return resultMessage(id, output.value, output.type.startsWith("error"));
}

function refusalOf(id: string, reason = "A person denied this call."): ChatMessage {
  return resultMessage(id, deniedResult(id, reason), true);
}

function isStreaming({ execute }: SdkTool): boolean {
  return Object.prototype.toString.call(execute) === "[object AsyncGeneratorFunction]";
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value;
}

async function lastOf(values: AsyncIterable<unknown>): Promise<unknown> {
  let last: unknown;
  for await (last of values);
  return last;
}
