// Reads the fields that many forms have, under any of their spellings.
import { isObject } from "../../base/json.ts";
import { abbreviate } from "../../base/text.ts";
import type { Field } from "../../models/server/field.ts";

export const NAME_KEYS = ["name", "toolName", "tool_name", "tool", "action"] as const;
export const ARGUMENT_KEYS = [
  "arguments",
  "args",
  "input",
  "parameters",
  "tool_input",
  "tool_args",
  "action_input",
] as const;

/** A role or a type, as an error shows it. */
export function quote(word: unknown): string {
  return abbreviate(JSON.stringify(word), 60);
}

/** Says what kind of thing a value is. An error shows none of its content, which may be private. */
export function describeShape(value: unknown): string {
  if (value === undefined) return "null";
  if (!isObject(value)) return Array.isArray(value) ? "a list" : `a ${typeof value}`;
  return typeof value.type === "string"
    ? `the type ${quote(value.type)}`
    : `an object with ${quote(Object.keys(value))}`;
}

/** The fields that a call or a result may have beside its value. */
const LABEL =
  /^(type|role|index|function|status|state|step|error|is_?error|caller|extras|approval|title|dynamic|cache_control|.+options|.*(id|name|metadata|executed|signature|kind))$/i;

/**
 * The first of `keys` that is present. A call may have no arguments and a tool may return nothing, so all may be absent,
 * unless the value seems to be under another name. `others` are fields that are known to hold something else.
 */
export function valueIn(holder: Field, keys: readonly [string, ...string[]], others: readonly string[] = []): Field {
  const field = holder.atAny(...keys);
  if (field.given) return field;
  const stray = holder.except(others).find(({ key, value }) => !LABEL.test(String(key)) && holdsAnything(value));
  return stray?.refuse(`is not a field that Bylaw reads, and "${keys[0]}" is missing.`) ?? field;
}

/** Some libraries number their calls. Microsoft's ids are lists as JSON text, which Langfuse parses. */
export function readId(id: Field): string | undefined {
  if (Array.isArray(id.value)) return JSON.stringify(id.value);
  return typeof id.value === "number" ? String(id.value) : id.given?.text() || undefined;
}

/** Whether a result is marked as a failure. */
export function isFailed(result: Field): boolean {
  const status = result.at("status").value;
  const flags = ["is_error", "isError", "error", "tool_call_error"];
  return status === "error" || status === "failed" || flags.some((flag) => result.at(flag).value === true);
}

/** Whether a value is anything but absent, `false`, or an empty text, list or object. */
export function holdsAnything(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}
