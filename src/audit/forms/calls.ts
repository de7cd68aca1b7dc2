// The calls of a message. Libraries often keep the same call in several fields, and it must count once.
import { canonical, isObject, valueAt } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import { customArguments } from "../../models/server/tools.ts";
import type { WrittenCall } from "../../models/server/transcript.ts";
import { asText, parseShallow } from "../../models/wire/json.ts";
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

/** Those of `calls` that are no copy of one of `known`. Each known call accounts for one copy. */
export function withoutCopies<T extends WrittenCall>(calls: readonly T[], known: readonly WrittenCall[]): readonly T[] {
  if (calls.length === 0 || known.length === 0) return calls;
  const marked = known.flatMap((call) => marksOf(call).map((mark) => ({ call, mark })));
  const unmatched = new Map<string, Set<WrittenCall>>(marked.map(({ mark }) => [mark, new Set()]));
  for (const { call, mark } of marked) unmatched.get(mark)?.add(call);
  return calls.filter((call) => {
    const [original] =
      marksOf(call)
        .map((mark) => unmatched.get(mark))
        .find((set) => set?.size) ?? [];
    if (original) for (const mark of marksOf(original)) unmatched.get(mark)?.delete(original);
    return !original;
  });
}

/** Two calls of a tool are the same if they share an id, or their arguments. */
function marksOf({ id, name, args }: WrittenCall): string[] {
  const value = typeof args === "string" ? (parseShallow(args || "{}") ?? args) : (args ?? {});
  return [...(id ? [canonical({ name, id })] : []), canonical({ name, value })];
}

/** Whether a field that no form reads has calls or results, other than copies of the `known` calls. */
export function hidesCalls(field: Field, known: readonly WrittenCall[]): boolean {
  const found = callsWithin(field.value);
  if (found.length === 0) return isNamedForCalls(field);
  const marks = new Set(known.flatMap(marksOf));
  return found.some((call) => !marksOf(call).some((mark) => marks.has(mark)));
}

export function isNamedForCalls({ key, value }: Field): boolean {
  return CALLS_KEY.test(String(key)) && holdsAnything(value);
}

function callsWithin(value: unknown, outerId?: unknown): WrittenCall[] {
  if (Array.isArray(value)) return value.flatMap((item) => callsWithin(item));
  if (!isObject(value)) return [];
  const name = NAME_KEYS.map((key) => asText(value[key])).find(Boolean);
  const key = ARGUMENT_KEYS.find((each) => each in value);
  const isDefinition = "description" in value || isObject(valueAt(value, ["parameters", "properties"]));
  if (name && key && !isDefinition)
    return [{ id: asText(value.call_id ?? value.id ?? outerId), name, args: value[key] }];
  return Object.values(value).flatMap((member) => callsWithin(member, value.id));
}
