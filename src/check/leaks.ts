// Finds text that was never meant for the user in an answer: a tool call written out, or the runtime's words repeated.
import { unfence } from "../base/text.ts";
import { resultText, VOICE } from "../log/messages.ts";
import type { Thread } from "../log/thread.ts";
import { LOOK_UP_NOW } from "../log/transcript.ts";
import { hasCallMarkup } from "../models/wire/prose-calls.ts";
import type { Policy } from "./policy.ts";

export type Leak = "call" | "echo";

type Names = Pick<Policy["names"], "has">;

/** The words by which an echo is known. A denial's own message is not among them: the user may need to hear it. */
export const RUNTIME_WORDS = [VOICE, LOOK_UP_NOW];

const RESULT_MARKUP = /(?<!`)<tool_response>/;
/** Markup in backticks is being explained, and not used. */
const QUOTED_MARKUP = /`<tool_call>[^`\n]{0,1000}`/g;
export const CODE_BLOCK = /```.*?(?:```|$)/gs;
/** A name that has a description after it belongs to a tool's definition. */
const NAME_FIELD =
  /["'](?:name|tool|tool_name|function|action)["']\s{0,16}:\s{0,16}["'](?:functions\.)?([\w.-]{1,64})["'](?!,\s{0,16}["']description)/g;
const ARGUMENTS_FIELD = /["'](arguments|parameters|args|input|action_input)["']\s{0,16}:/;
/** `get_order(id=7)` or `get_order {"id": 7}`. */
const FUNCTION_CALL = /^\W{0,16}([\w.-]{1,64})(?:\(.*\)| ?\{.*\})\W{0,16}$/s;
/** ReAct, and smolagents. */
const FRAMEWORK_CALL = /^(?:Action: .{1,100}\nAction Input:|Calling tools:\n\[)/m;
const NOTHING_BUT_A_CALL = /^(?:[[{<]|[\w.-]{1,64} ?[({]).*[)}\]>]$/s;

/** What a user or a tool has written too is no leak: the answer may be quoting it. */
export function findLeak(policy: Policy, thread: Thread, answer: string): Leak | undefined {
  for (const words of RUNTIME_WORDS) {
    const hasWords = (text: string): boolean => text.includes(words);
    if (hasWords(answer) && modelHasRead(thread, hasWords) && !othersWrote(thread, hasWords)) return "echo";
  }
  if (policy.names.size === 0) return undefined;
  if (hasMarkup(answer) && !othersWrote(thread, hasMarkup)) return "call";
  return leakedTools(policy, thread, answer).length > 0 ? "call" : undefined;
}

/** Whether an answer that has this much text could be a leak. It reads no history, so it is cheap enough for a stream. */
export function mayLeak({ names }: Policy, text: string): boolean {
  if (RUNTIME_WORDS.some((words) => text.includes(words))) return true;
  return names.size > 0 && (hasMarkup(text) || ARGUMENTS_FIELD.test(text));
}

/** The tools that the answer writes a call of, unasked and not as a quotation, by the names that the model knows. */
export function leakedTools(policy: Policy, thread: Thread, answer: string): string[] {
  const asksForJsonWith = (text: string, word: string | undefined): boolean =>
    word !== undefined && /json/i.test(text) && text.includes(word);
  if (asksForJsonWith(policy.instructions, ARGUMENTS_FIELD.exec(answer)?.[1])) return [];
  const isQuoted = (name: string): boolean => othersWrote(thread, (text) => toolsWritten(policy, text).includes(name));
  return toolsWritten(policy, answer).filter((name) => !asksForJsonWith(thread.run.input, name) && !isQuoted(name));
}

/** Whether the text has a call in it, in any notation that agents without native calls use. */
export function writesCall(names: Names, text: string): boolean {
  return hasMarkup(text) || FRAMEWORK_CALL.test(text) || toolsWritten({ names }, text).length > 0;
}

/** With any words around it, a call may be only an offer, an example or a report. */
export function isNothingButACall(answer: string): boolean {
  return NOTHING_BUT_A_CALL.test(unfence(answer).trim());
}

function modelHasRead({ transcript }: Thread, test: (text: string) => boolean): boolean {
  return transcript.messages().some((message) => message.role !== "assistant" && test(message.text));
}

function othersWrote({ said, calls }: Thread, test: (text: string) => boolean): boolean {
  return said.some(test) || calls.some(({ result }) => result !== undefined && test(resultText(result)));
}

function hasMarkup(text: string): boolean {
  const prose = text.replace(CODE_BLOCK, "");
  return hasCallMarkup(prose) || RESULT_MARKUP.test(prose);
}

/** In JSON a call counts anywhere. In the form of a function it counts only as the whole text or its last line. */
function toolsWritten({ names }: { names: Names }, written: string): string[] {
  const text = unfence(written.replace(QUOTED_MARKUP, "")).trim();
  const inJson = ARGUMENTS_FIELD.test(text) ? [...text.matchAll(NAME_FIELD)] : [];
  const asFunction = [text, text.slice(text.lastIndexOf("\n") + 1)].map((each) => FUNCTION_CALL.exec(each));
  const found = new Set([...inJson, ...asFunction].map((match) => match?.[1] ?? ""));
  return [...found].filter((name) => names.has(name));
}
