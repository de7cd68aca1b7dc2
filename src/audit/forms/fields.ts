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

/** Some libraries number their calls. */
export function readId(id: Field): string | undefined {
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
