// ShareGPT, as LLaMA-Factory, Glaive and Hermes write it: `from` and `value`, with calls and results as turns of their own.
import { isObject, parseExact } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import { readMessage, roleNamed } from "./chat.ts";
import { quote } from "./fields.ts";
import type { Form, Reader } from "./form.ts";
import { readWrittenCalls, splitCalls, withoutThinking } from "./markup.ts";
import { readValue } from "./results.ts";

const MODEL = /^(gpt|chatgpt|bot)$/i;
/** Some data sets have these as a `role`, too. */
const CALL = /^(function|tool)[-_]call$/i;
const RESULT = /^(observation|(function|tool)[-_ ]response)$/i;

export const shareGpt: Form = {
  turns: {
    has: (value) => ("from" in value && "value" in value) || CALL.test(String(value.role)) || isResult(value),
    read(turn, reader) {
      const [speaker, value] = [turn.atAny("from", "role"), turn.atAny("value", "content")];
      const name = speaker.text();
      const role = MODEL.test(name) ? "assistant" : RESULT.test(name) ? "tool" : roleNamed(name);
      const { from: _from, value: _value, ...rest } = turn.object();
      if (CALL.test(name)) readCalls(value, reader);
      else if (!role)
        speaker.refuse(`${quote(name)} is no speaker that Bylaw reads, such as human, gpt or observation.`);
      else if (role !== "tool" || !readJoinedResults(value, reader))
        readMessage(role, turn.with({ ...rest, content: withoutEndMark(value.value) }), reader);
    },
  },
};

function isResult(turn: unknown): boolean {
  return isObject(turn) && RESULT.test(String(turn.from ?? turn.role));
}

/** Glaive ends each of the model's turns with this. */
function withoutEndMark(value: unknown): unknown {
  return typeof value === "string" ? value.replace(/ ?<\|endoftext\|>\s*$/, "") : (value ?? null);
}

function readCalls(value: Field, { transcript }: Reader): void {
  const { text } = readValue(value);
  const calls = readWrittenCalls(withoutThinking(text));
  if (calls) for (const call of calls) transcript.call(value, call);
  else if (splitCalls(text).calls.length > 0) transcript.text(text);
  else value.refuse(`is not a call, as {"name": ..., "arguments": ...}: ${quote(value.value)}`);
}

/** LLaMA-Factory has one turn for the results of parallel calls, as a list. Gives whether this turn is such. */
function readJoinedResults(value: Field, { transcript, next }: Reader): boolean {
  const count = transcript.awaitedInReply;
  const list = typeof value.value === "string" ? parseExact(value.value) : value.value;
  if (count < 2 || isResult(next) || !Array.isArray(list) || list.length !== count) return false;
  for (const result of value.with(list).items()) transcript.result(result, {}, readValue(result));
  return true;
}
