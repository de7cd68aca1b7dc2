// ShareGPT, as LLaMA-Factory, Glaive and Hermes write it: `from` and `value`, with calls and results as turns of their own.
import type { Field } from "../../models/server/field.ts";
import { asFields, asText } from "../../models/wire/json.ts";
import { readMessage, roleNamed } from "./chat.ts";
import { quote } from "./fields.ts";
import type { Form, Reader, Role } from "./form.ts";
import {
  BETWEEN_RESULTS,
  parseLoosely,
  readWrittenCalls,
  splitCalls,
  splitResults,
  withoutThinking,
} from "./markup.ts";
import { readValue } from "./results.ts";

const MODEL = /^(gpt|chatgpt|bing|bard|bot)$/i;
/** Some data sets have these as a `role`, too. */
const CALL = /^(function|tool)[-_]call$/i;
const RESULT = /^(observation|(function|tool)[-_ ]response)$/i;

export const shareGpt: Form = {
  turns: {
    has: (value) =>
      ("from" in value && "value" in value) || [CALL, RESULT].some((kind) => kind.test(asText(value.role))),
    read(turn, reader) {
      const [speaker, value] = [turn.atAny("from", "role"), turn.atAny("value", "content")];
      const name = speaker.text();
      const role = roleOf(name);
      const { from: _from, value: _value, ...rest } = turn.object();
      if (CALL.test(name)) readCalls(value, reader);
      else if (!role)
        speaker.refuse(`${quote(name)} is no speaker that Bylaw reads, such as human, gpt or observation.`);
      else if (role !== "tool" || !readJoinedResults(value, reader))
        readMessage(role, turn.with({ ...rest, content: withoutEndMark(value.value) }), reader);
    },
  },
};

function speakerOf(turn: unknown): string {
  const { from, role } = asFields(turn);
  return asText(from ?? role);
}

function roleOf(speaker: string): Role | undefined {
  if (MODEL.test(speaker)) return "assistant";
  return RESULT.test(speaker) ? "tool" : roleNamed(speaker);
}

/** Glaive ends each of the model's turns with this. */
function withoutEndMark(value: unknown): unknown {
  return typeof value === "string" ? value.replace(/ ?<\|endoftext\|>\s*$/, "") : (value ?? null);
}

function readCalls(value: Field, { transcript }: Reader): void {
  const { text } = readValue(value);
  const bare = readWrittenCalls(withoutThinking(text));
  const { prose, calls } = bare ? { prose: "", calls: bare } : splitCalls(text);
  if (calls.length === 0) value.refuse('must be a call, as {"name": ..., "arguments": ...}.');
  transcript.text(prose);
  for (const call of calls) transcript.call(value, call);
}

/** LLaMA-Factory has one turn for the results of parallel calls. Gives whether this turn is such. */
function readJoinedResults(value: Field, { transcript, next }: Reader): boolean {
  const { text } = readValue(value);
  const count = transcript.openCalls;
  if (count < 2 || roleOf(speakerOf(next)) === "tool" || splitResults(text).results.length > 0) return false;
  const results = [parseLoosely(text), text.split(BETWEEN_RESULTS).map((each) => each.trim())].find(
    (list) => Array.isArray(list) && list.length === count,
  );
  if (!results) value.refuse(`answers ${count} calls at once, but is not a list of ${count} results.`);
  for (const result of value.with(results).items()) transcript.result(result, {}, readValue(result));
  return true;
}
