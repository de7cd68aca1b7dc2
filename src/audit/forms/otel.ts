// The parts of OpenTelemetry's GenAI messages. LangChain's own blocks for calls have the same types.
import { isObject } from "../../base/json.ts";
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
    const content = readResultContent(part.atAny(...RESULT_KEYS), reader);
    return [{ type: "result", source: part, ...of, content, isError: isFailed(part) }];
  },
};
