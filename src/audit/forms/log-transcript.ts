// A transcript of logged messages. It reports a flaw and goes on, and it reads the calls that a model wrote as text.
import { isObject } from "../../base/json.ts";
import type { Policy } from "../../check/policy.ts";
import type { CallPart, UserMessage } from "../../log/messages.ts";
import { Field } from "../../models/server/field.ts";
import { RequestError } from "../../models/server/request-error.ts";
import { type CallKey, type Content, type Slot, Transcript, type WrittenCall } from "../../models/server/transcript.ts";
import { readArguments } from "../../tools/arguments.ts";
import { saysFailed } from "../../tools/client-result.ts";
import type { Reading } from "../conversation.ts";
import { readTime } from "../exports/time.ts";
import { withoutCopies } from "./copies.ts";
import { quote } from "./fields.ts";
import { RESULT_TAG, splitCalls, splitResults, unquoteArguments, unwrapResult } from "./markup.ts";
import { hasBareCall, hasMarkup } from "./other-notations.ts";

export type ReadOptions = {
  /** Matches the text of a result that means failure. */
  toolErrors?: RegExp;
  /** The conversation is going on, as it is for a policy's check. Only what could hide a call is then a fault. */
  isLive?: boolean;
  /** An answer that is being checked. It is only text, whatever has leaked into it. */
  answer?: string;
};

/** With `isNative`, the loop runs no call that is written as text. */
type Options = ReadOptions & { isNative: boolean };

const ENDS_A_SENTENCE = /[.?!。？！]$/;
const WRITE_AS = 'Bylaw reads <tool_call>{"name": ..., "arguments": ...}</tool_call>.';
const UNREAD_MARKUP = `its text has call markup that is broken, or in another notation. ${WRITE_AS}`;
const BARE_CALL = `its text has a call as plain JSON or code. ${WRITE_AS}`;
const MAY_BE_TYPED = `a user may have typed this ${RESULT_TAG}. Give results the role "tool", or include the system message that asks for <tool_call>.`;

export class LogTranscript extends Transcript {
  readonly options: Options;
  /** Whether any call so far was a part or a field of its message, and not markup. */
  hasNativeCalls = false;
  readonly #policy: Policy;
  readonly #unread: string[] = [];
  readonly #unreadableCalls: Slot[] = [];
  /** Turns whose text has a call of a known tool as plain JSON or code, with no markup around it. */
  readonly #bareCalls: Field[] = [];
  /** The calls that were markup, since the user last spoke. */
  #markupCalls: Slot[] = [];
  /** Whether a call was left as text since the user last spoke. */
  #hasCallAsText = false;
  /** Whether a system message has told the model to write its calls as markup. */
  #isToldOfMarkup = false;
  #turn = new Field(undefined);

  constructor(policy: Policy, options: Options) {
    super(false);
    this.#policy = policy;
    this.options = options;
  }

  beginTurn(turn: Field, at: number | undefined): void {
    this.#turn = turn;
    this.at = at;
  }

  /** A message's own time is more exact than one that stood beside it. */
  takeTimeFrom(message: Field): void {
    const { createdAt, created_at, timestamp, metadata } = message.object();
    const own = createdAt ?? created_at ?? timestamp ?? (isObject(metadata) ? metadata.createdAt : undefined);
    this.at = readTime(own) ?? this.at;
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

  /** A live history may be trimmed anywhere. But after a reply with no calls, a result shows that a call was missed. */
  protected override strayResult(source: Field, isAfterText: boolean): void {
    if (isAfterText || !this.options.isLive) super.strayResult(source, isAfterText);
  }

  override system(text: string): void {
    this.#isToldOfMarkup ||= text.includes("<tool_call>");
    super.system(text);
  }

  override call(source: Field, written: WrittenCall): Slot {
    this.hasNativeCalls = true;
    return this.#addCall(source, written);
  }

  #addCall(source: Field, written: WrittenCall): Slot {
    if (written.name.trim() === "") source.refuse("this call names no tool.");
    const slot = super.call(source, { ...written, args: unquoteArguments(written.args) });
    // A live loop's check refuses such a call, and the loop may word that in any way.
    if (slot.call.unreadable !== undefined && !this.options.isLive) this.#unreadableCalls.push(slot);
    return slot;
  }

  /** `beside` has the native calls of the same message. A server may leave their markup in the text. */
  override text(text: string, phase?: unknown, beside: readonly WrittenCall[] = []): void {
    const { prose, calls } = splitCalls(text);
    const written = withoutCopies(calls, beside);
    if (this.options.isNative || text === this.options.answer) {
      this.#hasCallAsText ||= written.length > 0;
      super.text(text, phase);
      return;
    }
    // A policy throws on any report. So for a policy, a text that ends as a sentence only talks about a call.
    if (!this.options.isLive || !ENDS_A_SENTENCE.test(prose.trimEnd())) {
      if (hasMarkup(prose)) this.report(this.#turn, UNREAD_MARKUP);
      else if (!this.hasNativeCalls && hasBareCall(this.#policy.names, prose)) this.#bareCalls.push(this.#turn);
    }
    super.text(prose, phase);
    for (const call of written) this.#markupCalls.push(this.#addCall(this.#turn, call));
  }

  /** Loops whose calls are markup send the results as the user's text. That text can answer no other call. */
  override user(message: Omit<UserMessage, "role">): void {
    const awaitsMarkup = this.#waitingMarkup().length > 0;
    const { results, rest } = splitResults(message.text);
    if (awaitsMarkup && results.length > 0) {
      // In a loop that runs no markup, a user could have the model repeat a call, and then type its result.
      if (this.options.isLive && !this.#isToldOfMarkup) this.#turn.refuse(MAY_BE_TYPED);
      for (const result of results) this.#answerMarkupCall(result);
      if (rest !== "") this.user({ ...message, text: rest, ownWords: undefined });
      return;
    }
    // In a live conversation with no such call, the tag is only something that the user typed.
    const mayBeResult = awaitsMarkup || this.#hasCallAsText || (results.length > 0 && !this.options.isLive);
    if (mayBeResult && message.text.includes(RESULT_TAG))
      this.report(this.#turn, `its ${RESULT_TAG} cannot be read as the result of a call that waits for one.`);
    if (!message.isSystem) [this.#markupCalls, this.#hasCallAsText] = [[], false];
    super.user(message);
  }

  /** A tool's message, which may hold the results of several calls as markup. */
  toolMessage(source: Field, of: CallKey, content: Content, isError: boolean): void {
    const mayBeMarkup =
      this.#waitingMarkup().length > 0 || (!of.id && !this.options.isLive && !(of.name && this.hasNativeCalls));
    const { results, rest } = splitResults(content.text);
    if (!mayBeMarkup || results.length === 0 || rest !== "") {
      this.result(source, of, content, isError);
      return;
    }
    for (const result of results) {
      const { name = of.name, text } = unwrapResult(result, (name) => this.awaits({ name }));
      this.result(source, { name }, { text }, isError);
    }
  }

  toReading(): Reading {
    // A loop with native calls took such a text for an answer, and that is how it has been read.
    if (!this.hasNativeCalls) for (const turn of this.#bareCalls) this.report(turn, BARE_CALL);
    for (const slot of this.#unreadableCalls.filter((slot) => !this.#neverRan(slot)))
      this.report(slot.source, "the arguments of this call cannot be read as a JSON object.");
    return { messages: this.finish().messages, unread: this.#unread };
  }

  #waitingMarkup(): CallPart[] {
    this.#markupCalls = this.#markupCalls.filter(({ result }) => !result);
    return this.#markupCalls.map(({ call }) => call);
  }

  #answerMarkupCall(written: string): void {
    const waiting = this.#waitingMarkup();
    const { name, text } = unwrapResult(written, (name) => waiting.some((call) => call.name === name));
    const call = waiting.find((each) => name === undefined || each.name === name);
    if (!call) this.#turn.refuse(`it has more ${RESULT_TAG} blocks than there are calls that wait for one.`);
    this.result(this.#turn, { call }, { text });
  }

  /** For a call whose arguments cannot be read. Bylaw's own refusal of one quotes the problem with them. */
  #neverRan({ call, result }: Slot): boolean {
    const { toolErrors } = this.options;
    if (!result) return false;
    const { problem } = readArguments(call.unreadable ?? "");
    const isRefusal = problem !== undefined && result.text.includes(problem);
    return (
      result.isError || isRefusal || saysFailed(result.text) || (!!toolErrors && result.text.search(toolErrors) >= 0)
    );
  }
}
