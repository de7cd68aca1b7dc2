// Reads a reply as it is written, and tells thoughts, text and calls apart.
import type { Delta, Reply, ReplyCall } from "../model.ts";
import type { Demands } from "./grammar.ts";
import { CALL, CALL_TAIL, splitCall, THOUGHT, type Thinking } from "./syntax.ts";

type Place = "start" | "thought" | "text" | "call";

export class ReplyReader {
  readonly #parts: Reply["parts"] = [];
  readonly #demands: Demands;
  readonly #on: (delta: Delta) => void;
  #place: Place;
  /** What may yet prove to be a tag, or the blank space beside one. */
  #held = "";

  constructor(demands: Demands, thinking: Thinking, on: (delta: Delta) => void) {
    this.#demands = demands;
    this.#on = on;
    this.#place = thinking === "open" ? "thought" : thinking === "optional" ? "start" : "text";
  }

  push(text: string): void {
    this.#held += text;
    while (this.#advance());
  }

  /** The reply's parts. A call that was cut off is among them, but is not announced. */
  end(): Reply["parts"] {
    if (this.#place === "call") this.#parts.push({ type: "call", ...splitCall(this.#held) });
    else this.#say(this.#held.trimEnd());
    return this.#parts;
  }

  /** Takes what it can from the held text, and says whether that led to another place. */
  #advance(): boolean {
    switch (this.#place) {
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

  /** Once a JSON answer has begun, a tag is only something that one of its strings quotes. */
  #mayCall(): boolean {
    const { tools, output } = this.#demands;
    if (tools.length === 0) return false;
    return !output || (this.#parts.at(-1)?.type !== "text" && /^\s*(<|$)/.test(this.#held));
  }

  #sayUntil(tag: string | undefined, next: Place): boolean {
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
    this.#parts.push(call);
    this.#on({ type: "call", call });
    return this.#move("text", end + CALL_TAIL.length);
  }

  #move(place: Place, used: number): true {
    this.#place = place;
    this.#held = this.#held.slice(used);
    return true;
  }

  #say(written: string): void {
    const type = this.#place === "thought" ? "reasoning" : "text";
    const last = this.#parts.at(-1);
    const text = last?.type === type ? written : written.trimStart();
    if (!text) return;
    if (last?.type === type) last.text += text;
    else this.#parts.push({ type, text });
    this.#on({ type, text });
  }
}
