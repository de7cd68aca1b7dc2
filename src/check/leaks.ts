// Finds text that was never meant for the user in an answer: a tool call written out, or the runtime's words repeated.
import { resultText, VOICE } from "../log/messages.ts";
import type { Thread } from "../log/thread.ts";
import { LOOK_UP_NOW } from "../log/transcript.ts";
import { hasCallMarkup } from "../models/wire/prose-calls.ts";
import type { Policy } from "./policy.ts";

export type Leak = "call" | "echo";

/** The words by which an echo is known. A denial's own message is not among them: the user may need to hear it. */
export const RUNTIME_WORDS = [VOICE, LOOK_UP_NOW];

const RESULT_MARKUP = /(?<!`)<tool_response>/;
/** Markup in backticks is being explained, and not used. */
const QUOTED_MARKUP = /`<tool_call>[^`\n]{0,1000}`/g;
const NAME = String.raw`["'](?:name|tool|tool_name|function|action)["']\s{0,16}:\s{0,16}["']([\w.-]{1,64})["']`;
const ARGUMENTS = String.raw`["'](?:arguments|parameters|args|input|action_input)["']\s{0,16}:`;
const JSON_CALL = new RegExp(String.raw`${NAME}\s{0,16},\s{0,16}${ARGUMENTS}`, "g");
/** Forms that count only as the whole answer: `get_order(id=7)`, and JSON with the name last. */
const WHOLE_CALLS = [
  /^\W{0,16}([\w.-]{1,64})\(.*\)\W{0,16}$/s,
  new RegExp(String.raw`^\W{0,16}${ARGUMENTS}.*${NAME}\W{0,16}$`, "s"),
];
const ENDS_IN_CALL = /(?:[)}\]]|```|<\/tool_call>)$/;

/** What a user or a tool has written too is no leak: the answer may be quoting it. */
export function findLeak(policy: Policy, thread: Thread, answer: string): Leak | undefined {
  for (const words of RUNTIME_WORDS) {
    const hasWords = (text: string): boolean => text.includes(words);
    if (hasWords(answer) && modelHasRead(thread, hasWords) && !othersWrote(thread, hasWords)) return "echo";
  }
  const hasCall = (text: string): boolean => writesCall(policy, text);
  if (policy.names.size === 0 || !hasCall(answer) || othersWrote(thread, hasCall)) return undefined;
  const { input } = thread.run;
  const isAskedFor = /json/i.test(input) && toolsInJson(policy, answer).some((name) => input.includes(name));
  return isAskedFor ? undefined : "call";
}

/** The tools, by the model's names, that a leaked call was meant for. A call with words after it may be only an offer. */
export function toolsMeantBy(policy: Policy, thread: Thread, answer: string): string[] {
  if (findLeak(policy, thread, answer) !== "call" || !ENDS_IN_CALL.test(answer.trimEnd())) return [];
  return [...new Set(toolsWritten(policy, answer))];
}

function modelHasRead({ transcript }: Thread, test: (text: string) => boolean): boolean {
  return transcript.messages().some((message) => message.role !== "assistant" && test(message.text));
}

function othersWrote({ said, calls }: Thread, test: (text: string) => boolean): boolean {
  return said.some(test) || calls.some(({ result }) => result !== undefined && test(resultText(result)));
}

function writesCall(policy: Policy, text: string): boolean {
  return hasCallMarkup(text) || RESULT_MARKUP.test(text) || toolsWritten(policy, text).length > 0;
}

function toolsWritten(policy: Policy, text: string): string[] {
  const bare = text.trim().replace(/^```\w*/, "");
  const whole = WHOLE_CALLS.map((form) => form.exec(bare)?.[1] ?? "").filter((name) => policy.names.has(name));
  return [...whole, ...toolsInJson(policy, text)];
}

function toolsInJson({ names }: Policy, text: string): string[] {
  const calls = text.replace(QUOTED_MARKUP, "").matchAll(JSON_CALL);
  return Array.from(calls, ([, name = ""]) => name).filter((name) => names.has(name));
}
