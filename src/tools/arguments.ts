// Reads the arguments that a model wrote. Nothing is repaired: a guess could act on the wrong thing.
import { deeperThan, findInexactInteger, isObject, type JsonObject, MAX_NESTING, tryParse } from "../base/json.ts";

const MAX_ARGUMENT_CHARS = 4_000_000;

type ReadArguments = { args: JsonObject; problem?: string };

export function readArguments(text: string): ReadArguments {
  const refuse = (problem: string): ReadArguments => ({ args: {}, problem });
  if (text.length > MAX_ARGUMENT_CHARS) return refuse(`The arguments are over ${MAX_ARGUMENT_CHARS} characters long.`);
  const value = text.trim() === "" ? null : tryParse(text);
  if (value === null) return { args: {} };
  if (value === undefined) {
    return refuse("The arguments were cut off, or are not valid JSON. Send the call again, shorter if need be.");
  }
  // Some servers quote the whole object.
  if (typeof value === "string" && value.startsWith("{")) return readArguments(value);
  if (!isObject(value)) return refuse("The arguments must be a JSON object.");
  if (deeperThan(value, MAX_NESTING)) return refuse(`The arguments nest more than ${MAX_NESTING} levels deep.`);
  const inexact = findInexactInteger(text);
  if (inexact) return refuse(`The number ${inexact} is too large to be kept exactly. Send it as a string.`);
  return { args: value };
}
