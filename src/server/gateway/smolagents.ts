// smolagents takes real calls, but sends them back as text, with their results as the user's messages. Rules would see
// no calls in that, and would take a tool's words for the user's. So the calls and results are put back.
import { isObject, type Json, type JsonObject, valueAt } from "../../base/json.ts";
import { type CallPart, type Message, textOf, type UserMessage } from "../../log/messages.ts";
import type { ClientRequest } from "../../models/server/codec.ts";
import { parseRepr } from "../../tools/python-repr.ts";

const NEW_TASK = "New task:\n";
const CALLS = "Calling tools:\n";
const OBSERVATION = "Observation:\n";
const FINAL_ANSWER = "final_answer";

/** A step that failed leaves only this. It is joined to the message before it. */
const ERROR_START = "\nError:\n";
const ERROR_END = /\nNow let's retry: take care not to repeat previous errors![^\n]*\n?/;
const THROWN = /^Error executing tool '([^']+)' with arguments (\{.*?\}): [\w.]+: /s;

/** Any other client's request is given back as it is. */
export function withSmolagentsCalls(request: ClientRequest): ClientRequest {
  const [first] = request.messages;
  const isSmolagents =
    first?.role === "user" &&
    first.text.startsWith(NEW_TASK) &&
    request.tools.some(({ name }) => name === FINAL_ANSWER);
  if (!isSmolagents) return request;
  // It joins the results of one reply's calls, and forgets them all if one throws.
  return { ...request, messages: restore(request.messages), parallelCalls: false };
}

function restore(sent: readonly Message[]): Message[] {
  const messages: Message[] = [];
  const addCall = (call: Omit<CallPart, "type" | "id">, said: string, result: string, isError: boolean): void => {
    const id = `text${messages.length}`;
    const words = said ? [{ type: "text", text: said } as const] : [];
    messages.push({ role: "assistant", parts: [...words, { type: "call", id, ...call }] });
    messages.push({ role: "tool", call: id, name: call.name, text: result, isError });
  };

  for (let i = 0; i < sent.length; i++) {
    const reply = readReply(sent[i], sent[i + 1]);
    const message = sent[reply ? ++i : i] as Message;
    if (message.role !== "user") {
      messages.push(message);
      continue;
    }
    const [text, errors] = splitErrors(message.text);
    if (reply) {
      const [result, task] = splitTask(text.slice(OBSERVATION.length), reply.call);
      addCall(reply.call, reply.said, result, false);
      if (task || message.attachments) messages.push({ ...message, text: task, ...(!task && { isSystem: true }) });
    } else messages.push({ ...message, text, ...(text.startsWith(OBSERVATION) && { isSystem: true }) });
    for (const error of errors) {
      const [, name, written = ""] = THROWN.exec(error) ?? [];
      const args = parseRepr(written);
      if (name) addCall({ name, args: isObject(args) ? args : {} }, "", error, true);
      else messages.push({ role: "user", text: error, isSystem: true } satisfies UserMessage);
    }
  }
  return messages;
}

/** The one call that a reply writes out, if its result comes next. */
function readReply(message: Message | undefined, next: Message | undefined) {
  if (message?.role !== "assistant" || next?.role !== "user" || !next.text.startsWith(OBSERVATION)) return undefined;
  const text = textOf(message.parts);
  const start = text.lastIndexOf(CALLS);
  const calls = start < 0 ? undefined : parseRepr(text.slice(start + CALLS.length));
  if (!Array.isArray(calls) || calls.length !== 1) return undefined;
  const [id, name, args] = [["id"], ["function", "name"], ["function", "arguments"]].map((path) =>
    valueAt(calls[0], path),
  );
  if (typeof name !== "string" || !isObject(args)) return undefined;
  return { said: text.slice(0, start).trim(), call: { name, args: args as JsonObject, providerId: `${id}` } };
}

function splitErrors(message: string): [text: string, errors: string[]] {
  const pieces = message.split(ERROR_END);
  const start = pieces.length > 1 ? (pieces[0] as string).lastIndexOf(ERROR_START) : -1;
  if (start < 0) return [message, []];
  pieces[0] = (pieces[0] as string).slice(start);
  const errors = pieces.map((piece) => piece.replace(/^\n?Error:\n/, "")).filter((piece) => piece.trim() !== "");
  return [message.slice(0, start), errors];
}

/** The user's next task follows the final answer's result, which is that answer. Anywhere else a tool could forge one. */
function splitTask(
  observation: string,
  { name, args }: Pick<CallPart, "name" | "args">,
): [result: string, task: string] {
  const answer: Json | undefined = args.answer;
  const skipped = typeof answer === "string" ? answer.trim().length : 0;
  const start = name === FINAL_ANSWER ? observation.indexOf(`\n${NEW_TASK}`, skipped) : -1;
  return start < 0 ? [observation, ""] : [observation.slice(0, start), observation.slice(start + 1)];
}
