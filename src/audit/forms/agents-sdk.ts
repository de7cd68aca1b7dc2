// The items of the OpenAI Agents SDK for JavaScript, which are Responses items under other names.
import { isObject } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import type { Form, Reader } from "./form.ts";
import { readItem } from "./responses.ts";

export const agentsSdk: Form = {
  turns: {
    has: (value) =>
      isObject(value.rawItem ?? value.raw_item) ||
      value.type === "hosted_tool_call" ||
      ("callId" in value && "type" in value),
    read(item, reader) {
      const raw = item.atAny("rawItem", "raw_item").given;
      if (!raw) readItem(item.with(toResponsesItem(item)), reader);
      else readRunItem(item, raw, reader);
    },
  },
};

/** An item that asks for approval repeats a call that is an item already. */
function readRunItem(item: Field, raw: Field, reader: Reader): void {
  if (item.at("type").value !== "tool_approval_item") reader.readTurn(raw);
}

function toResponsesItem(item: Field): object {
  const { callId, ...fields } = item.object();
  const type = item.at("type").text();
  if (type === "hosted_tool_call") {
    const original = item.at("providerData").given?.object();
    return { ...fields, type: fields.name, ...original };
  }
  const isUnfinished = type.endsWith("_result") && (fields.status ?? "completed") !== "completed";
  return {
    ...fields,
    type: type.replace(/_result$/, "_output"),
    call_id: callId,
    ...(isUnfinished && { status: "failed" }),
  };
}
