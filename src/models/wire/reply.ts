// Puts a reply together from its pieces, in any dialect, and reports them as they come.
import type { Stop } from "../../log/events.ts";
import { type Opaque, type ReasoningPart, type TextPart, textOf } from "../../log/messages.ts";
import { missingCall } from "../http/classify.ts";
import type { Emit } from "../http/dialect.ts";
import { ModelError, type Reply, type ReplyCall, type Tokens } from "../model.ts";
import { BracketScan } from "./brackets.ts";
import type { Profile } from "./profile.ts";
import { hasCallMarkup, recoverCalls } from "./prose-calls.ts";
import { SeenCalls, withoutRepeatedArguments } from "./repeats.ts";
import type { Restore } from "./strict.ts";
import type { WireTools } from "./tools.ts";

/** What a decoder must know of the request. */
export type Asked = { profile: Profile; tools: WireTools; restoreAnswer?: Restore };

export type Prose = TextPart | ReasoningPart;

export type OpenCall = {
  type: "call";
  name: string;
  arguments: string;
  providerId?: string;
  opaque?: Opaque;
  index?: number;
  readonly scan: BracketScan;
};

export type Ending = {
  stop: Stop;
  rawStop: string;
  refusal?: string;
  /** The provider says that the reply has calls. */
  promisesCalls?: boolean;
};

const MOST_PARTS = 10_000;

export class ReplyBuilder {
  readonly usage: Tokens = { input: 0, output: 0, cached: 0 };
  readonly calls: OpenCall[] = [];
  readonly #parts: (Prose | OpenCall)[] = [];
  #announced = 0;
  readonly #seen = new SeenCalls();
  readonly #asked: Asked;
  readonly #on: Emit;
  /** Text that may yet be rewritten is reported only at the end. */
  readonly #holdsText: boolean;
  #latestText: Prose | undefined;
  /** The text that was reported is not the reply's: it came out of order, or was replaced. */
  #isMisreported = false;

  constructor(asked: Asked, on: Emit) {
    this.#asked = asked;
    this.#on = on;
    this.#holdsText = asked.restoreAnswer !== undefined || asked.profile.proseCalls === "recover";
  }

  open(type: Prose["type"]): Prose {
    const part = { type, text: "" };
    this.#add(part);
    if (type === "text") this.#latestText = part;
    return part;
  }

  write(part: Prose, text: string): void {
    if (text === "") return;
    part.text += text;
    this.#isMisreported ||= part.type === "text" && part !== this.#latestText;
    if (part.type === "reasoning" || !this.#holdsText) this.#on({ type: part.type, text });
  }

  /** For a dialect that repeats a finished part in full, which then counts over its pieces. */
  settle(part: Prose, text: string): void {
    if (text.startsWith(part.text)) this.write(part, text.slice(part.text.length));
    else if (part.type === "text" && text !== "") {
      part.text = text;
      this.#isMisreported = true;
    }
  }

  openCall(name: string, providerId: string, index?: number): OpenCall {
    const call: OpenCall = { type: "call", name, arguments: "", providerId, index, scan: new BracketScan() };
    this.#add(call);
    this.calls.push(call);
    return call;
  }

  /** The calls so far, without those that repeat an earlier one. */
  distinctCalls(): OpenCall[] {
    const seen = new SeenCalls();
    for (const call of this.calls) call.arguments = withoutRepeatedArguments(call.arguments);
    return this.calls.filter((call) => seen.add(call));
  }

  writeArguments(call: OpenCall, text: string): void {
    call.arguments += text;
    call.scan.feed(text);
    if (call.scan.closed) this.#announce();
  }

  /** For a dialect that says when a call has ended, which matters for one with no arguments. */
  closeCall(call: OpenCall): void {
    call.scan.closed = true;
    this.#announce();
  }

  /** The latest count of each kind wins, since providers report running totals. */
  count(counts: Partial<Tokens>): void {
    for (const key of ["input", "output", "cached", "cacheWrites", "hiddenOutput"] as const) {
      const tokens = counts[key];
      if (tokens) this.usage[key] = tokens;
    }
  }

  warn(code: string, message: string): void {
    this.#on({ type: "warning", code, message });
  }

  finish({ stop, rawStop, refusal, promisesCalls }: Ending): Reply {
    const calls = this.distinctCalls();
    // If the token limit came before any arguments, the call must not pass for one that takes none.
    const last = calls.at(-1);
    if (stop === "length" && last?.arguments.trim() === "") last.arguments = "{";
    let parts = this.#parts.flatMap((part): Reply["parts"] => {
      if (part.type === "call") return calls.includes(part) ? [this.#finished(part)] : [];
      return part.text === "" && (part.type === "text" || !part.opaque) ? [] : [part];
    });
    if (this.calls.length === 0 && stop === "end") parts = this.#withoutCalls(parts);
    if (promisesCalls && stop === "end" && !parts.some((part) => part.type === "call")) throw missingCall(rawStop);

    if (this.#isMisreported)
      this.#on({ type: "restart", reason: "The finished reply has other text than it streamed." });
    const text = this.#holdsText || this.#isMisreported ? textOf(parts) : "";
    if (text) this.#on({ type: "text", text });
    return { parts, stop, ...(rawStop && { rawStop }), ...(refusal && { refusal }), usage: this.usage };
  }

  #add(part: Prose | OpenCall): void {
    if (this.#parts.push(part) <= MOST_PARTS) return;
    throw new ModelError(
      "bad_reply",
      `The reply has over ${MOST_PARTS} calls and blocks. Set maxTokens to end it sooner.`,
    );
  }

  #announce(): void {
    for (let call = this.calls[this.#announced]; call?.scan.closed && call.name; call = this.calls[++this.#announced]) {
      call.arguments = withoutRepeatedArguments(call.arguments);
      if (this.#seen.add(call)) this.#on({ type: "call", call: this.#finished(call) });
    }
  }

  #finished({ name, arguments: written, providerId, opaque }: OpenCall): ReplyCall {
    const args = this.#asked.tools.schemas.get(name)?.restore?.(written) ?? written;
    return {
      type: "call",
      name,
      arguments: args || "{}",
      ...(providerId && { providerId }),
      ...(opaque && { opaque }),
    };
  }

  /** A reply with no calls is an answer, unless its calls are in its text. */
  #withoutCalls(parts: Reply["parts"]): Reply["parts"] {
    const { profile, tools, restoreAnswer } = this.#asked;
    const text = textOf(parts);
    if (tools.schemas.size > 0 && hasCallMarkup(text)) {
      const found =
        profile.proseCalls === "recover" ? recoverCalls(text, (name) => tools.schemas.has(name)) : undefined;
      const cure = found ? "" : ' To run such calls all the same, set profile.proseCalls to "recover".';
      this.warn(
        "call_in_text",
        `The reply's text holds a tool call, so the server's tool-call parser looks wrong.${cure}`,
      );
      if (found?.calls.length) {
        const rest: Prose[] = found.text.trim() ? [{ type: "text", text: found.text }] : [];
        return [...parts.filter((part) => part.type === "reasoning"), ...rest, ...found.calls];
      }
    }
    if (!restoreAnswer) return parts;
    return parts.map((part) => (part.type === "text" ? { ...part, text: restoreAnswer(part.text) } : part));
  }
}
