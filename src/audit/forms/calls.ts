// The calls of a message. Libraries often keep the same call in several fields, and it must count once.
import { equal, isObject, type Json, parseExact } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import { customArguments } from "../../models/server/tools.ts";
import { holdsAnything, readId } from "./fields.ts";
import type { CallPiece } from "./form.ts";

const NAME_KEYS = ["name", "toolName", "tool_name", "tool"] as const;
const ARGUMENT_KEYS = ["arguments", "args", "input", "parameters", "tool_input", "tool_args"] as const;
/** What a call with no arguments may have, beside its name. */
const OTHER_KEYS =
  /^(type|index|function|status|state|step|error|result|caller|extras|.*(id|options|metadata|executed|signature|_name|kind))$/i;
const CALLS_KEY = /^(tool|function)_?(call|use|invocation|request|result|response|output)s?$/i;

/** Reads a call whose name and arguments are its own fields, or are under `function`. */
export function readCall(source: Field): CallPiece {
  const id = readId(source.atAny("call_id", "toolCallId", "tool_call_id", "toolUseId", "id"));
  const custom = source.at("type").value === "custom" && source.at("custom").given;
  if (custom)
    return { type: "call", source, id, name: custom.at("name").text(), args: customArguments(custom.at("input")) };
  const call = source.at("function").given ?? source.with(source.object());
  const [name, args] = [call.atAny(...NAME_KEYS), call.atAny(...ARGUMENT_KEYS)];
  if (!args.given) {
    const other = call
      .except(NAME_KEYS)
      .find(({ key, value }) => !OTHER_KEYS.test(String(key)) && holdsAnything(value));
    other?.refuse('may hold the arguments of this call, which Bylaw reads from "arguments".');
  }
  return { type: "call", source, id, name: name.text(), args: args.value };
}

/** Those of `calls` that are no copy of one of `known`. Each known call accounts for one copy. */
export function withoutCopies(calls: readonly CallPiece[], known: readonly CallPiece[]): CallPiece[] {
  const unmatched = [...known];
  return calls.filter((call) => {
    const index = unmatched.findIndex((each) => isSameCall(each, call));
    if (index >= 0) unmatched.splice(index, 1);
    return index < 0;
  });
}

function isSameCall(a: CallPiece, b: CallPiece): boolean {
  const parsed = ({ args }: CallPiece) =>
    (typeof args === "string" ? (parseExact(args || "{}") ?? args) : (args ?? {})) as Json;
  return a.name === b.name && ((a.id !== undefined && a.id === b.id) || equal(parsed(a), parsed(b)));
}

/** Whether a field that no form reads has calls or results, other than copies of the `known` calls. */
export function hidesCalls(field: Field, known: readonly CallPiece[]): boolean {
  const found = callsWithin(field, field.value);
  if (found.length === 0) return CALLS_KEY.test(String(field.key)) && holdsAnything(field.value);
  return found.some((call) => !known.some((each) => isSameCall(each, call)));
}

/** What has a description beside its name is a tool's definition. */
function callsWithin(source: Field, value: unknown, outerId?: unknown): CallPiece[] {
  if (Array.isArray(value)) return value.flatMap((item) => callsWithin(source, item));
  if (!isObject(value)) return [];
  const name = NAME_KEYS.map((key) => value[key]).find((each) => typeof each === "string");
  const argumentsKey = ARGUMENT_KEYS.find((key) => key in value);
  const id = value.call_id ?? value.id ?? outerId;
  if (name && argumentsKey && !("description" in value))
    return [{ type: "call", source, id: typeof id === "string" ? id : undefined, name, args: value[argumentsKey] }];
  return Object.values(value).flatMap((member) => callsWithin(source, member, value.id));
}
