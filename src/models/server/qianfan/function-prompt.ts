// The text form of tools that Baidu's SDK uses for ERNIE-Functions. It lists them in the first message, writes earlier
// calls as the assistant's text and results as the user's, and takes a call out of the reply's text.
import { type Json, type JsonObject, tryParse } from "../../../base/json.ts";
import { textOf } from "../../../log/messages.ts";
import type { Reply } from "../../model.ts";
import { readCalls, writeCall } from "../../text-calls/markup.ts";
import type { Field } from "../field.ts";

/** The prompt is an opening, a list of tools, and a closing that ends with the label of the user's own words. */
const OPENING = /接下来的所有对话中，你可以使用外部的工具.{0,500}?下面是工具列表[:：]/sy;
const TOOL = /[\s-]*名称：([^\n]*)\n描述：(.*?)\n参数：(\{[^\n]*\}|null)\n/sy;
const CLOSING = /[\s-]*如果你需要使用外部工具.{0,500}?你的问题：/sy;

/** The SDK's stream drops a reply that has no more characters than "Action: ". */
const SHORTEST_STREAMED = 9;

/** Gives the request's `functions` and `messages` in their native form, or `undefined` if it has no such prompt. */
export function readFunctionPrompt(messages: readonly Field[]): JsonObject | undefined {
  const [first, ...rest] = messages;
  const prompt = first && readPrompt(first.at("content"), 0);
  if (!prompt) return undefined;
  // The SDK edits the script's list of messages in place, so each request wraps the last one's prompt in another.
  let start = 0;
  for (let inner: Prompt | undefined = prompt; inner; inner = readPrompt(first.at("content"), start)) start = inner.end;
  const question = { role: "user", content: first.at("content").text().slice(start) };
  return { functions: prompt.functions, messages: [question, ...withCalls(rest)] };
}

type Prompt = { functions: JsonObject[]; end: number };

/** A list that cannot be read is refused. Passed on as text, its tools would be bound by no rule. */
function readPrompt(content: Field, start: number): Prompt | undefined {
  const text = typeof content.value === "string" ? content.value : "";
  let end = start;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = end;
    const match = pattern.exec(text);
    if (match) end = pattern.lastIndex;
    return match;
  };
  if (!take(OPENING)) return undefined;
  const functions: JsonObject[] = [];
  for (let tool = take(TOOL); tool; tool = take(TOOL)) {
    const [, name = "", description = "", schema = ""] = tool;
    if (name.includes("-")) {
      content.refuse(`Baidu's SDK reads a tool's name only up to a "-", so it would call another tool. Use "_".`);
    }
    // A schema that is not JSON stays text, and is refused like any other that is no object.
    const parameters = tryParse(schema);
    functions.push({ name, description, parameters: parameters === undefined ? schema : parameters });
  }
  if (!take(CLOSING)) content.refuse("its list of tools is not in the form that Baidu's SDK writes.");
  return { functions, end };
}

/** The user's message that follows a call is that call's result. */
function withCalls(messages: readonly Field[]): Json[] {
  let called: string | undefined;
  return messages.map((field): JsonObject => {
    const message = field.object();
    const { role, content } = message;
    const name = called;
    const written = role === "assistant" && typeof content === "string" ? readCalls(content, []) : undefined;
    const call = written?.calls[0];
    called = call?.name;
    if (call)
      return { ...message, content: written.prose, function_call: { name: call.name, arguments: call.arguments } };
    return name !== undefined && role === "user" ? { ...message, role: "function", name } : message;
  });
}

/** The reply's call as text, or else its answer. The SDK discards any text beside a call. */
export function writeResult({ parts }: Reply, isStreamed: boolean): string {
  const call = parts.find((part) => part.type === "call");
  if (call) return writeCall(call.name, call.arguments);
  // The SDK takes these labels for a call wherever they stand, and no rule has passed one in an answer.
  // Only spaces change, so the reply is still recognised when it comes back.
  const answer = textOf(parts).replaceAll("Action Input", "Action\u00a0Input").replaceAll("Action: ", "Action:\u00a0");
  return isStreamed ? answer + " ".repeat(Math.max(0, SHORTEST_STREAMED - [...answer].length)) : answer;
}
