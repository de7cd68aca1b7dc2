// Libraries often keep one call in several fields of a message. It must count once, and no other call may hide there.

import { canonical, isObject, valueAt } from "../../base/json.ts";
import { memoise } from "../../base/memoise.ts";
import type { Field } from "../../models/server/field.ts";
import type { WrittenCall } from "../../models/server/transcript.ts";
import { asText, type Fields, parseShallow } from "../../models/wire/json.ts";
import { ARGUMENT_KEYS, holdsAnything, NAME_KEYS } from "./fields.ts";

export const HIDDEN_CALLS = "holds calls or results in a form that Bylaw does not read.";

const CALLS_KEY = /^(calls|(tool|function)_?(call|use|invocation|request|result|response|output)s?)$/i;

/** Those of `calls` that are no copy of one of `known`. Each known call accounts for one copy. */
export function withoutCopies<T extends WrittenCall>(calls: readonly T[], known: readonly WrittenCall[]): readonly T[] {
  if (calls.length === 0 || known.length === 0) return calls;
  const searched = new Map<string, number>();
  const matched = new Set<WrittenCall>();
  const takeOriginal = (mark: string): boolean => {
    const originals = byMark(known).get(mark) ?? [];
    let next = searched.get(mark) ?? 0;
    while (matched.has(originals[next] as WrittenCall)) next++;
    searched.set(mark, next);
    const original = originals[next];
    if (original) matched.add(original);
    return original !== undefined;
  };
  return calls.filter((call) => !marksOf(call).some(takeOriginal));
}

/** A message's calls are compared with each of its fields and texts, so they are indexed once. */
const byMark = memoise((calls: readonly WrittenCall[]): ReadonlyMap<string, WrittenCall[]> => {
  const index = new Map<string, WrittenCall[]>();
  for (const call of calls) {
    for (const mark of marksOf(call)) {
      if (!index.has(mark)) index.set(mark, []);
      index.get(mark)?.push(call);
    }
  }
  return index;
});

/** Two calls of a tool are the same if they share an id, or their arguments. */
function marksOf({ id, name, args }: WrittenCall): string[] {
  const value = typeof args === "string" ? (parseShallow(args || "{}") ?? args) : (args ?? {});
  return [...(id ? [canonical({ name, id })] : []), canonical({ name, value })];
}

/** Whether a field that no form reads has calls or results, other than copies of the `known` calls. */
export function hidesCalls(field: Field, known: readonly WrittenCall[], isTool: (name: string) => boolean): boolean {
  const { key, value } = field;
  const mayBeJson = typeof value === "string" && /call|tool/i.test(String(key));
  const found = callsWithin(mayBeJson ? parseShallow(value) : value).filter(({ name }) => isTool(name));
  if (found.length === 0) return isNamedForCalls(field);
  return found.some((call) => !marksOf(call).some((mark) => byMark(known).has(mark)));
}

export function holdsCalls(value: unknown): boolean {
  return callsWithin(value).length > 0;
}

/** For a part of an unknown type. */
export function mayBeCall(part: Field): boolean {
  const words = [part.at("type").text(), ...Object.keys(part.object())];
  return (
    words.some((word) => /tool|call|function|action|result|^(name|response|output)$/i.test(word)) ||
    holdsCalls(part.value)
  );
}

export function isNamedForCalls({ key, value }: Field): boolean {
  return CALLS_KEY.test(String(key)) && holdsAnything(value);
}

function callsWithin(value: unknown, outerId?: unknown): WrittenCall[] {
  if (Array.isArray(value)) return value.flatMap((item) => callsWithin(item));
  if (!isObject(value)) return [];
  const call = asCall(value);
  if (call) return [{ ...call, id: asText(value.call_id ?? value.id ?? outerId) }];
  return Object.values(value).flatMap((member) => callsWithin(member, value.id));
}

/** An object that has a name and arguments, and is not the definition of a tool. */
export function asCall(value: Fields): WrittenCall | undefined {
  const key = [...ARGUMENT_KEYS, "params"].find((each) => value[each] !== undefined && value[each] !== null);
  const name = key && NAME_KEYS.map((each) => asText(value[each])).find(Boolean);
  const isDefinition =
    key === "parameters" && ("description" in value || isObject(valueAt(value, [key, "properties"])));
  return key && name && !isDefinition ? { name, args: value[key] } : undefined;
}
