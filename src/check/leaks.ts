// Finds text that was never meant for the user in an answer: a tool call written out, or the runtime's words repeated.
import { resultText, VOICE } from "../log/messages.ts";
import type { Thread } from "../log/thread.ts";
import { DENIED } from "../log/transcript.ts";
import { hasCallMarkup } from "../models/wire/prose-calls.ts";
import type { Policy } from "./policy.ts";

export type Leak = "call" | "echo";

/** The words by which an echo is known. */
export const RUNTIME_WORDS = [VOICE, DENIED];

const RESULT_MARKUP = /(?<!`)<tool_response>/;
const NAME = String.raw`["'](?:name|tool|tool_name|function|action)["']\s{0,16}:\s{0,16}["']([\w.-]{1,64})["']`;
const ARGUMENTS = String.raw`["'](?:arguments|parameters|args|input|action_input)["']\s{0,16}:`;
const JSON_CALL = new RegExp(String.raw`${NAME}\s{0,16},\s{0,16}${ARGUMENTS}`, "g");
/** Forms that count only as the whole answer: `get_order(id=7)`, and JSON with the name last. */
const WHOLE_CALLS = [
  /^\W{0,16}([\w.-]{1,64})\(.*\)\W{0,16}$/s,
  new RegExp(String.raw`^\W{0,16}${ARGUMENTS}.*${NAME}\W{0,16}$`, "s"),
];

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

function modelHasRead({ transcript }: Thread, test: (text: string) => boolean): boolean {
  return transcript.messages().some((message) => message.role !== "assistant" && test(message.text));
}

function othersWrote({ said, calls }: Thread, test: (text: string) => boolean): boolean {
  return said.some(test) || calls.some(({ result }) => result !== undefined && test(resultText(result)));
}

function writesCall(policy: Policy, text: string): boolean {
  if (hasCallMarkup(text) || RESULT_MARKUP.test(text)) return true;
  return isWholeCall(policy, text) || toolsInJson(policy, text).length > 0;
}

function isWholeCall({ names }: Policy, text: string): boolean {
  const bare = text.trim().replace(/^```\w*/, "");
  return WHOLE_CALLS.some((form) => names.has(form.exec(bare)?.[1] ?? ""));
}

function toolsInJson({ names }: Policy, text: string): string[] {
  return Array.from(text.matchAll(JSON_CALL), ([, name = ""]) => name).filter((name) => names.has(name));
}
