// Reads one call, under any of the spellings that its fields have.
import type { Field } from "../../models/server/field.ts";
import { customArguments } from "../../models/server/tools.ts";
import { ARGUMENT_KEYS, NAME_KEYS, readId, valueIn } from "./fields.ts";
import type { CallPiece } from "./form.ts";

/** Reads a call whose name and arguments are its own fields, or are under `function`. */
export function readCall(source: Field): CallPiece {
  const id = readId(source.atAny("call_id", "toolCallId", "tool_call_id", "toolUseId", "id"));
  const custom = source.at("type").value === "custom" && source.at("custom").given;
  if (custom)
    return { type: "call", source, id, name: custom.at("name").text(), args: customArguments(custom.at("input")) };
  const call = source.at("function").given ?? source;
  const args = valueIn(call, ARGUMENT_KEYS, [...NAME_KEYS, "result"]).given ?? source.atAny(...ARGUMENT_KEYS);
  return { type: "call", source, id, name: call.atAny(...NAME_KEYS).text(), args: args.value };
}
