// The calls of one reply of a model. Frameworks start them all at once, and tell none of them about the others.
import { type ChatMessage, type ChatResult, replyMessage, type ToolCall } from "./chat.ts";

type Entry = { call: ToolCall; hasBegun: boolean };

/** Ends a call's turn. With no result, its outcome stays unknown. */
export type EndTurn = (result?: ChatResult) => void;

export class Reply {
  readonly #entries: Entry[] = [];
  readonly #results: ChatResult[] = [];
  #lastEffect: Promise<unknown> = Promise.resolve();
  #everyCall: Promise<unknown> = Promise.resolve();
  #lastLook: Promise<unknown> = Promise.resolve();

  /** The calls that the reply is known to have, in the order that they became known. */
  get calls(): ToolCall[] {
    return this.#entries.map(({ call }) => call);
  }

  /** The calls that have no result yet. */
  get open(): ToolCall[] {
    return this.calls.filter(({ id }) => !this.#results.some((result) => result.tool_call_id === id));
  }

  /** Makes a call known to the others before it begins. */
  add(call: ToolCall): void {
    this.#entryFor(call);
  }

  /**
   * Runs `look` once those before it have ended. A framework starts each call as soon as it learns that it needs no
   * approval, so a quick answer must not overtake a slow one.
   */
  inOrder<T>(look: () => Promise<T>): Promise<T> {
    const result = this.#lastLook.then(look);
    this.#lastLook = result.catch(() => {});
    return result;
  }

  /** For a call that ends without taking a turn. */
  addResult(result: ChatResult): void {
    this.#results.push(result);
  }

  /** As in Bylaw's own loop, a read waits for the earlier effects, and an effect for every earlier call. */
  async takeTurn(call: ToolCall, waitsForAll: boolean): Promise<EndTurn> {
    this.#entryFor(call).hasBegun = true;
    const earlier = waitsForAll ? this.#everyCall : this.#lastEffect;
    let release = (): void => {};
    const ended = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.#everyCall = Promise.all([this.#everyCall, ended]);
    if (waitsForAll) this.#lastEffect = ended;
    await earlier;
    return (result) => {
      if (result) this.addResult(result);
      release();
    };
  }

  /** The conversation as it stands. `earlier` is the framework's, which may end with this reply already. */
  after(earlier: readonly ChatMessage[]): ChatMessage[] {
    const waiting = waitingIn(earlier);
    const isIncluded = this.calls.some(({ id }) => waiting.includes(id));
    return [...earlier, ...(isIncluded ? [] : [replyMessage("", this.calls)]), ...this.#results];
  }

  /** Some providers give several calls one id, so an entry stands for another call once it has begun. */
  #entryFor(call: ToolCall): Entry {
    const known = this.#entries.find(
      (each) => !each.hasBegun && each.call.id === call.id && each.call.tool === call.tool,
    );
    if (known) return Object.assign(known, { call });
    const entry = { call, hasBegun: false };
    this.#entries.push(entry);
    return entry;
  }
}

/** The ids of the last message's calls that have no result. */
function waitingIn(messages: readonly ChatMessage[]): string[] {
  const last = messages.findLastIndex(({ role }) => role !== "tool");
  const [reply, ...results] = messages.slice(last);
  const answered = new Set(results.map((each) => each.role === "tool" && each.tool_call_id));
  return reply?.role === "assistant" ? reply.tool_calls.map(({ id }) => id).filter((id) => !answered.has(id)) : [];
}
