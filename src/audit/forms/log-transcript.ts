// A transcript of logged messages. It reports a flaw and goes on, and it reads the calls that a model wrote as text.
import { isObject } from "../../base/json.ts";
import type { Policy } from "../../check/policy.ts";
import type { UserMessage } from "../../log/messages.ts";
import type { Field } from "../../models/server/field.ts";
import { RequestError } from "../../models/server/request-error.ts";
import { type Content, type Slot, Transcript, type WrittenCall } from "../../models/server/transcript.ts";
import { readArguments } from "../../tools/arguments.ts";
import { saysFailed } from "../../tools/client-result.ts";
import type { Reading } from "../conversation.ts";
import { quote } from "./fields.ts";
import { hasStrayCall, splitCalls, splitResults, unquoteArguments, unwrapResult } from "./markup.ts";
import { readTime } from "./time.ts";

export type ReadOptions = {
  /** Matches the text of a result that means failure. */
  toolErrors?: RegExp;
  /** The conversation is still going on, as it is for a policy's check. A call with no result may have yet to be checked. */
  isLive?: boolean;
};

export class LogTranscript extends Transcript {
  readonly #policy: Policy;
  readonly #options: ReadOptions & { readsMarkup: boolean };
  readonly #unread: string[] = [];
  readonly #unreadableCalls: Slot[] = [];
  /** The calls since the user last spoke, and those of them that were markup. */
  #recentCalls: Slot[] = [];
  #markupCalls: Slot[] = [];
  #turn!: Field;

  constructor(policy: Policy, options: ReadOptions & { readsMarkup: boolean }) {
    super(false);
    this.#policy = policy;
    this.#options = options;
  }

  beginTurn(turn: Field, at: number | undefined): void {
    this.#turn = turn;
    this.at = at;
  }

  /** A message's own time is more exact than one that stood beside it. */
  takeTimeFrom(message: Field): void {
    const { metadata } = message.object();
    const own = message.atAny("createdAt", "created_at", "timestamp").value;
    this.at = readTime(own ?? (isObject(metadata) ? metadata.createdAt : undefined)) ?? this.at;
  }

  report(field: Field, problem: string): void {
    this.#unread.push(`${field.path}: ${problem}`);
  }

  /** If `read` refuses a field, that is reported, and this gives nothing. */
  attempt<T>(read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      this.#unread.push(error.message);
      return undefined;
    }
  }

  override flaw(field: Field, problem: string): never {
    return field.refuse(problem);
  }

  /** The gateway also cannot use a file that is given by its address, but rules read no file. */
  override unsupported(field: Field): undefined {
    if (field.key === "type") this.report(field, `${quote(field.value)} is no type that Bylaw reads.`);
  }

  /** A log may lack a result. That call's outcome is then unknown. */
  override expectResults(): void {}

  override call(source: Field, written: WrittenCall): Slot {
    if (written.name.trim() === "") source.refuse("this call names no tool.");
    const slot = super.call(source, { ...written, args: unquoteArguments(written.args) });
    if (slot.call.unreadable !== undefined) this.#unreadableCalls.push(slot);
    this.#recentCalls.push(slot);
    return slot;
  }

  /** Whether a call of this tool, made since the user last spoke, has no result yet. */
  awaits(name: string): boolean {
    return this.#recentCalls.some(({ call, result }) => call.name === name && !result);
  }

  override text(text: string, phase?: unknown): void {
    const { prose, calls } = this.#options.readsMarkup ? splitCalls(text) : { prose: text, calls: [] };
    if (this.#options.readsMarkup && hasStrayCall(this.#policy, prose))
      this.report(this.#turn, `its text has a call or a result that cannot be read as one: ${quote(prose)}`);
    super.text(prose, phase);
    this.#markupCalls = this.#markupCalls.filter(({ result }) => !result);
    for (const call of calls) this.attempt(() => this.#markupCalls.push(this.call(this.#turn, call)));
  }

  /** Loops whose calls are markup send the results as the user's text. That text can answer no other call. */
  override user(message: Omit<UserMessage, "role">): void {
    const { results, rest } = splitResults(message.text);
    const areResults = results.length > 0 && this.#awaitsMarkup();
    if (areResults) for (const result of results) this.attempt(() => this.#answerMarkupCall(result));
    else if (results.length > 0 && !this.#options.isLive)
      this.report(this.#turn, "its <tool_response> answers no <tool_call> that is waiting for one.");
    if (areResults && rest === "") return;
    if (!message.isSystem) [this.#recentCalls, this.#markupCalls] = [[], []];
    super.user(areResults ? { ...message, text: rest, ownWords: undefined } : message);
  }

  /** A tool's message, which may hold the results of several calls as markup. */
  toolMessage(source: Field, of: { id?: string; name?: string }, content: Content, isError: boolean): void {
    const mayBeMarkup = this.#awaitsMarkup() || (!of.id && !this.#options.isLive);
    const { results, rest } = mayBeMarkup ? splitResults(content.text) : { results: [], rest: "" };
    if (results.length === 0 || rest !== "") this.result(source, of, content, isError);
    else
      for (const result of results) {
        const { name, text } = unwrapResult(result, (name) => this.awaits(name));
        this.attempt(() => this.result(source, { name }, { text }, isError));
      }
  }

  toReading(): Reading {
    for (const slot of this.#unreadableCalls.filter((slot) => !this.#neverRan(slot)))
      this.report(slot.source, `the arguments of this call are not a JSON object: ${quote(slot.call.unreadable)}`);
    return { messages: this.finish().messages, unread: this.#unread };
  }

  #awaitsMarkup(): boolean {
    return this.#markupCalls.some(({ result }) => !result);
  }

  #answerMarkupCall(written: string): void {
    const waiting = this.#markupCalls.filter(({ result }) => !result).map(({ call }) => call);
    const { name, text } = unwrapResult(written, (name) => waiting.some((call) => call.name === name));
    const call = waiting.find((each) => name === undefined || each.name === name);
    if (!call) this.#turn.refuse("it has more <tool_response> blocks than there are calls that wait for one.");
    this.result(this.#turn, { call }, { text });
  }

  /** For a call whose arguments cannot be read. Bylaw's own refusal of one quotes the problem with them. */
  #neverRan({ call, result }: Slot): boolean {
    const { toolErrors, isLive = false } = this.#options;
    if (!result) return isLive;
    const { problem } = readArguments(call.unreadable ?? "");
    const isRefusal = problem !== undefined && result.text.includes(problem);
    return (
      result.isError || isRefusal || saysFailed(result.text) || (!!toolErrors && result.text.search(toolErrors) >= 0)
    );
  }
}
