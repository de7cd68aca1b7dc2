// The OpenAI Agents SDK shows a tool nothing of the conversation. So this follows one agent's part in a run: the input
// that it started with, and the calls that it has made since.
import type { AgentInputItem, protocol, RunToolApprovalItem } from "@openai/agents";
import { tryParse } from "../base/json.ts";
import { deniedResult } from "../policy/denials.ts";
import { type ChatMessage, resultMessage, type ToolCall } from "./chat.ts";
import { outputText, toMessages } from "./openai-items.ts";
import { type EndTurn, Reply } from "./reply.ts";

export class Conversation {
  #input: readonly ChatMessage[] = [];
  #replies: Reply[] = [];
  /** The reply that new calls belong to. */
  #latest: Reply | undefined;
  /** The calls that the policy has let through, by id. */
  readonly #running = new Map<string, { end: EndTurn; timer: ReturnType<typeof setTimeout> }>();
  /** The calls that have waited for a person, by id, each with the name that the SDK keeps its decision under. */
  readonly #paused = new Map<string, string>();

  /** `history` leaves out the calls that the run was paused at. */
  static paused(history: readonly AgentInputItem[], interruptions: readonly RunToolApprovalItem[]): Conversation {
    const conversation = new Conversation();
    conversation.start(history);
    for (const { rawItem, name = "" } of interruptions) {
      if (rawItem.type !== "function_call") continue;
      const call = { id: rawItem.callId, tool: rawItem.name, args: rawItem.arguments };
      conversation.place(call).reply.add(call);
      conversation.notePause(call.id, name);
    }
    return conversation;
  }

  /** An agent starts again after a handoff, or as a tool. Its earlier calls still count if the input leaves them out. */
  start(input: readonly AgentInputItem[]): void {
    const included = new Set(input.flatMap((item) => (item.type === "function_call" ? item.callId : [])));
    this.#input = toMessages(input);
    this.#replies = this.#replies.filter(({ calls }) => !calls.some(({ id }) => included.has(id)));
    this.endReply();
  }

  endReply(): void {
    this.#latest = undefined;
  }

  /** The reply that holds the call, and the rest of the conversation. */
  place({ id }: ToolCall): { reply: Reply; earlier(): readonly ChatMessage[] } {
    const reply = this.#waitingFor(id) ?? this.#latest ?? this.#addReply();
    const others = (): Reply[] => this.#replies.filter((each) => each !== reply);
    return { reply, earlier: () => [...this.#input, ...others().flatMap((each) => each.after([]))] };
  }

  notePause(id: string, toolName: string): void {
    this.#paused.set(id, toolName);
  }

  /** The SDK has no event for a rejection. */
  closeRejected(isRejected: (toolName: string, id: string) => boolean): void {
    for (const [id, toolName] of this.#paused) {
      if (this.#waitingFor(id) && isRejected(toolName, id)) this.#closeUnrun(id, "A person denied this call.");
    }
  }

  /** The SDK starts the tool at once, unless the run has been aborted. It then says nothing, and the turn must still end. */
  expectEnd({ callId }: protocol.FunctionCallItem, end: EndTurn): void {
    this.#running.set(callId, { end, timer: setTimeout(() => this.#running.delete(callId) && end()) });
  }

  noteStart(call: protocol.ToolCallItem): void {
    if (call.type === "function_call") clearTimeout(this.#running.get(call.callId)?.timer);
  }

  noteEnd(call: protocol.ToolCallItem, output: string): void {
    if (call.type !== "function_call") return;
    const running = this.#running.get(call.callId);
    this.#running.delete(call.callId);
    if (running) running.end(resultMessage(call.callId, outputText(tryParse(output)) ?? output));
    else this.#closeUnrun(call.callId, output);
  }

  #closeUnrun(id: string, reason: string): void {
    this.#waitingFor(id)?.addResult(resultMessage(id, deniedResult(id, reason), true));
  }

  #waitingFor(id: string): Reply | undefined {
    return this.#replies.findLast(({ open }) => open.some((call) => call.id === id));
  }

  #addReply(): Reply {
    this.#latest = new Reply();
    this.#replies.push(this.#latest);
    return this.#latest;
  }
}
