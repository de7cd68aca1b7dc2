// The parts of the AI SDK's model messages, from version 4 on.
import { isObject } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import { readCall } from "./calls.ts";
import { isFailed, readId, valueIn } from "./fields.ts";
import type { Form, Reader, ResultPiece } from "./form.ts";
import { readResultParts, readValue } from "./results.ts";

export const DENIED = "Tool execution denied.";

export const aiSdk: Form = {
  readPart(part, type, reader) {
    if (type === "tool-call") return [readCall(part)];
    // The SDK adds a result for a call that was not approved, so these say nothing more.
    if (type === "tool-approval-request" || type === "tool-approval-response") return [];
    if (type !== "tool-result" && type !== "tool-error") return undefined;
    const of = { id: readId(part.at("toolCallId")), name: part.at("toolName").given?.text() };
    const outcome =
      type === "tool-error" ? { content: readValue(part.at("error")), isError: true } : readOutcome(part, reader);
    return [{ type: "result", source: part, ...of, ...outcome }];
  },
};

function readOutcome(part: Field, reader: Reader): Pick<ResultPiece, "content" | "isError"> {
  const output = part.at("output");
  // Version 4 has the tool's value as `result`. A step's content, which has the `input` too, has it as `output`.
  const isWrapped = isObject(output.value) && ("type" in output.value || "value" in output.value);
  if ("result" in part.object() || "input" in part.object() || !isWrapped)
    return { content: readValue(valueIn(part, ["output", "result"], ["input", "args"])), isError: isFailed(part) };
  const type = output.at("type").oneOf("text", "json", "content", "error-text", "error-json", "execution-denied");
  if (type === "execution-denied")
    return { content: { text: output.at("reason").given?.text() ?? DENIED }, isError: true };
  const value = valueIn(output, ["value"]);
  if (type === "content") return { content: readResultParts(value, reader) };
  return { content: readValue(value), isError: type.startsWith("error") };
}
