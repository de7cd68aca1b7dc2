// Passes a call's arguments through its tool's schema.
//
// A schema may transform values and generate defaults, so its output can be neither fed back in nor made again. Yet
// people approve and edit that output, and the tool must get exactly what they saw. So the schema always starts from
// the proposed arguments with people's changes applied, and output that has been logged wins over a fresh one.
import { messageOf } from "../base/errors.ts";
import { equal, hasFields, isObject, isPlainObject, type Json, pick, toJson, toJsonStrictly } from "../base/json.ts";
import type { CallState, Edit } from "../log/call-state.ts";
import { unquote } from "../tools/json-schema.ts";
import type { ReadyTool } from "../tools/toolbox.ts";

/** `value` is what the tool gets. `args` is its JSON form, which rules, people and the log see. */
export type Arguments = { args: Json; value: unknown };

type Parsed = Arguments | { problem: string };

export async function argumentsOf(tool: ReadyTool, call: CallState): Promise<Parsed> {
  const { proposal, edits } = call;
  if (proposal.problem) return { problem: proposal.problem };
  const parsed = await parseArguments(tool, inputOf(call));
  if ("problem" in parsed) return parsed;
  if (call.argsAreFinal) return restore(parsed, call.args);
  const edit = edits.at(-1);
  if (!edit || includes(parsed.args, edit.to)) return parsed;

  // Whatever comes out differently for the input before the edit is generated, and keeps the value that was shown.
  const before = await parseArguments(tool, inputOf(call, edits.slice(0, -1)));
  const kept = "problem" in before ? parsed.args : applyChange(parsed.args, before.args, edit.from);
  return includes(kept, edit.to) ? restore(parsed, kept) : parsed;
}

export async function parseArguments({ input }: ReadyTool, written: Json): Promise<Parsed> {
  const checked = await input.validate(unquote(written, input.json));
  if ("problem" in checked) return checked;
  try {
    return { args: toJsonStrictly(checked.value), value: checked.value };
  } catch (error) {
    return { problem: `The tool's schema made a value with no JSON form. ${messageOf(error)}` };
  }
}

/** What goes into the schema: the proposed arguments, with only those parts replaced that an approver changed. */
export function inputOf(call: CallState, edits: readonly Edit[] = call.edits): Json {
  return edits.reduce((input, { from, to }) => applyChange(input, from, to), call.proposal.args);
}

/**
 * Whether a call has the arguments in `wanted`, which are written as they go into the schema. It has them in any form
 * that the schema makes the same, such as in capitals where it makes text lower case. `args` is the call's output.
 */
export async function hasArguments(tool: ReadyTool, call: CallState, args: Json, wanted: Json): Promise<boolean> {
  const input = inputOf(call);
  if (!isObject(input) || !isObject(wanted)) return false;
  if (hasFields(input, wanted)) return true;
  const parsed = await parseArguments(tool, { ...input, ...wanted });
  if ("problem" in parsed || !isObject(parsed.args)) return false;
  // Other fields may be generated, so only the wanted ones are compared, unless the schema has renamed them.
  const fields = pick(parsed.args, Object.keys(wanted));
  return Object.keys(fields).length === Object.keys(wanted).length ? hasFields(args, fields) : equal(args, parsed.args);
}

/** Whether `whole` has every value of `part`. Its objects may have further fields, such as defaults. */
export function includes(whole: Json | undefined, part: Json): boolean {
  if (Array.isArray(part)) {
    return Array.isArray(whole) && whole.length === part.length && part.every((item, i) => includes(whole[i], item));
  }
  if (!isObject(part) || !isObject(whole)) return whole === part;
  return Object.entries(part).every(([key, each]) => Object.hasOwn(whole, key) && includes(whole[key], each));
}

/** A three-way merge: `target`, with the parts that differ between `from` and `to` taken from `to`. */
function applyChange(target: Json | undefined, from: Json | undefined, to: Json): Json {
  if (target !== undefined && equal(from, to)) return target;
  if (Array.isArray(target) && Array.isArray(from) && Array.isArray(to) && target.length === from.length) {
    return to.map((item, i) => {
      // Items may have been moved, added or removed.
      const moved = equal(from[i], item) ? i : from.findIndex((each) => equal(each, item));
      const origin = moved < 0 ? i : moved;
      return applyChange(target[origin], from[origin], item);
    });
  }
  if (!isObject(target) || !isObject(from) || !isObject(to)) return to;
  const [merged, old] = [new Map(Object.entries(target)), new Map(Object.entries(from))];
  for (const key of old.keys()) if (!Object.hasOwn(to, key)) merged.delete(key);
  for (const [key, each] of Object.entries(to)) {
    if (!equal(old.get(key), each)) merged.set(key, applyChange(merged.get(key), old.get(key), each));
  }
  return Object.fromEntries(merged);
}

function restore(parsed: Arguments, logged: Json): Arguments {
  if (equal(parsed.args, logged)) return parsed;
  const value = overwrite(parsed.value, logged);
  return { args: toJson(value), value };
}

/** `value` with the contents of `logged`. It keeps the types that JSON lacks, such as `Date`. */
function overwrite(value: unknown, logged: Json): unknown {
  if (value !== undefined && equal(toJson(value), logged)) return value;
  if (value instanceof Date && typeof logged === "string") return new Date(logged);
  if (typeof value === "bigint" && typeof logged === "string") return BigInt(logged);
  if (Array.isArray(value) && Array.isArray(logged)) return logged.map((item, i) => overwrite(value[i], item));
  if (!isObject(value)) return toJson(logged);
  const fields = Object.entries(isObject(logged) ? logged : {}).map(
    ([key, each]) => [key, overwrite(value[key], each)] as const,
  );
  if (isPlainObject(value)) return isObject(logged) ? { ...value, ...Object.fromEntries(fields) } : toJson(logged);
  // An instance of a class cannot be copied. If it cannot be changed either, it differs, and is approved again.
  for (const [key, each] of fields) Reflect.set(value, key, each);
  return value;
}
