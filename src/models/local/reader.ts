// Splits a reply into reasoning, text and calls while it is being generated.
import { equal } from "../../base/json.ts";
import type { Delta, Reply, ReplyCall } from "../model.ts";
import type { ReplyConstraints } from "./grammar.ts";
import { CALL, CALL_TAIL, splitCall, THOUGHT, type Thinking } from "./syntax.ts";

type State = "start" | "thought" | "text" | "call";

export class ReplyReader {
  /** A forced reply has gone on past what it was forced to. That call is dropped, and the reply should end. */
  isOver = false;
  readonly #parts: Reply["parts"] = [];
  readonly #demands: ReplyConstraints;
  readonly #on: (delta: Delta) => void;
  #state: State;
  /** Text held back because it may be a tag, or whitespace next to one. */
  #held = "";

  constructor(demands: ReplyConstraints, thinking: Thinking, on: (delta: Delta) => void) {
    this.#demands = demands;
    this.#on = on;
    this.#state = thinking === "open" ? "thought" : thinking === "optional" ? "start" : "text";
  }

  push(text: string): void {
    this.#held += text;
    while (!this.isOver && this.#advance());
  }

  /** The reply's parts. A call that was cut off is among them, but is not announced. */
  end(): Reply["parts"] {
    if (this.isOver) return this.#parts;
    if (this.#state === "call") this.#parts.push({ type: "call", ...splitCall(this.#held) });
    else this.#say(this.#held.trimEnd());
    return this.#parts;
  }

  /** Consumes what it can of the held text, and returns whether the state changed. */
  #advance(): boolean {
    switch (this.#state) {
      case "start":
        return this.#leaveStart();
      case "thought":
        return this.#sayUntil(THOUGHT.close, "text");
      case "text":
        return this.#sayUntil(this.#mayCall() ? CALL.open : undefined, "call");
      case "call":
        return this.#takeCall();
    }
  }

  #leaveStart(): boolean {
    const isThought = this.#held.startsWith(THOUGHT.open);
    if (!isThought && THOUGHT.open.startsWith(this.#held)) return false;
    return isThought ? this.#move("thought", THOUGHT.open.length) : this.#move("text", 0);
  }

  /** Once a JSON answer has begun, a tag can only be part of a string, and is not a call. */
  #mayCall(): boolean {
    const { tools, output } = this.#demands;
    if (tools.length === 0) return false;
    return !output || (this.#parts.at(-1)?.type !== "text" && /^\s*(<|$)/.test(this.#held));
  }

  #sayUntil(tag: string | undefined, next: State): boolean {
    const found = tag ? this.#held.indexOf(tag) : -1;
    const bracket = this.#held.lastIndexOf("<");
    const mayBeTag = bracket >= 0 && tag?.startsWith(this.#held.slice(bracket));
    const end = found >= 0 ? found : mayBeTag ? bracket : this.#held.length;
    const text = this.#held.slice(0, end).trimEnd();
    this.#say(text);
    if (tag && found >= 0) return this.#move(next, found + tag.length);
    this.#held = this.#held.slice(text.length);
    return false;
  }

  #takeCall(): boolean {
    const end = this.#held.indexOf(CALL_TAIL);
    if (end < 0) return false;
    const call: ReplyCall = { type: "call", ...splitCall(this.#held.slice(0, end)) };
    this.isOver ||= this.#goesTooFar(call);
    if (!this.isOver) {
      this.#parts.push(call);
      this.#on({ type: "call", call });
    }
    return this.#move("text", end + CALL_TAIL.length);
  }

  /**
   * A forced model tends to repeat itself in other words, or to call other tools with a guess at the result.
   * So its first call may be followed only by new reads of the tools that were forced.
   */
  #goesTooFar(call: ReplyCall): boolean {
    const { toolChoice, readOnlyTools = [] } = this.#demands;
    if (toolChoice === "auto" || !this.#parts.some(({ type }) => type === "call")) return false;
    const isForced = typeof toolChoice === "string" || toolChoice.some(({ name }) => name === call.name);
    return !isForced || !readOnlyTools.includes(call.name) || this.#parts.some((part) => equal(part, call));
  }

  #move(state: State, used: number): true {
    this.#state = state;
    this.#held = this.#held.slice(used);
    return true;
  }

  #say(written: string): void {
    const type = this.#state === "thought" ? "reasoning" : "text";
    const last = this.#parts.at(-1);
    const text = last?.type === type ? written : written.trimStart();
    if (!text) return;
    if (last?.type === type) last.text += text;
    else this.#parts.push({ type, text });
    this.#on({ type, text });
  }
}
