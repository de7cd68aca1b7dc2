// Reads one call, under any of the spellings that its fields have.
import type { Field } from "../../models/server/field.ts";
import { customArguments } from "../../models/server/tools.ts";
import { ARGUMENT_KEYS, holdsAnything, NAME_KEYS, readId } from "./fields.ts";
import type { CallPiece } from "./form.ts";

/** What a call with no arguments may have, beside its name. */
const OTHER_KEYS =
  /^(type|index|function|status|state|step|error|result|caller|extras|.*(id|options|metadata|executed|signature|_name|kind))$/i;

/** Reads a call whose name and arguments are its own fields, or are under `function`. */
export function readCall(source: Field): CallPiece {
  const id = readId(source.atAny("call_id", "toolCallId", "tool_call_id", "toolUseId", "id"));
  const custom = source.at("type").value === "custom" && source.at("custom").given;
  if (custom)
    return { type: "call", source, id, name: custom.at("name").text(), args: customArguments(custom.at("input")) };
  const call = source.at("function").given ?? source;
  const [name, args] = [call.atAny(...NAME_KEYS), call.atAny(...ARGUMENT_KEYS)];
  if (!args.given) {
    const other = call
      .except(NAME_KEYS)
      .find(({ key, value }) => !OTHER_KEYS.test(String(key)) && holdsAnything(value));
    other?.refuse('may hold the arguments of this call, which Bylaw reads from "arguments".');
  }
  return { type: "call", source, id, name: name.text(), args: args.value };
}
