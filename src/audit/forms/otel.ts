// The parts of OpenTelemetry's GenAI messages. LangChain's own blocks for calls have the same types.
import { isObject } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import { asFields, asText, parseShallow } from "../../models/wire/json.ts";
import { readCall } from "./calls.ts";
import { isFailed, readId } from "./fields.ts";
import type { Form } from "./form.ts";
import { readResultContent } from "./results.ts";

const RESULT_KEYS = ["response", "result", "content", "server_tool_call_response"] as const;

export const otel: Form = {
  readPart(part, type, reader) {
    if (type === "tool_call" || type === "server_tool_call") {
      const details = part.at("server_tool_call").value;
      if (!isObject(details)) return [readCall(part)];
      const { type: _type, ...args } = details;
      return [readCall(part.with({ ...part.object(), arguments: args }))];
    }
    if (!/^((server_)?tool_call_response|function_result)$/.test(type)) return undefined;
    if (!RESULT_KEYS.some((key) => key in part.object())) part.refuse("this result was logged without its content.");
    const of = { id: readId(part.atAny("tool_call_id", "call_id", "id")), name: part.at("name").given?.text() };
    const outcome = unwrapped(part, of.id);
    const content = readResultContent(outcome.atAny(...RESULT_KEYS), reader);
    const isError = isFailed(part) || outcome.at("exception").given !== undefined;
    return [{ type: "result", source: part, ...of, content, isError }];
  },
};

/** Microsoft's Agent Framework logs its own record of the result, as JSON text. */
function unwrapped(part: Field, id: string | undefined): Field {
  const record = asFields(parseShallow(asText(part.at("response").value)));
  return record.type === "function_result" && record.call_id === id ? part.with(record) : part;
}
