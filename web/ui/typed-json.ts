import { messageOf } from "../../src/base/errors.ts";
import { findInexactInteger, type Json } from "../../src/base/json.ts";

/** Parses JSON that a person typed. Throws an error about `what` if it is invalid, or would not be sent exactly. */
export function readTypedJson(text: string, what: string): Json {
  let value: Json;
  let overflows = false;
  try {
    value = JSON.parse(text, (_key, each) => {
      overflows ||= each === Infinity || each === -Infinity;
      return each;
    });
  } catch (error) {
    const cure = /[“”]/.test(text) ? ' Use straight quotes (").' : "";
    throw new Error(`${what} must be JSON. ${messageOf(error)}.${cure}`);
  }
  if (overflows) throw new Error(`${what} must not hold a number that large.`);
  const inexact = findInexactInteger(text);
  if (inexact) throw new Error(`${inexact} would be rounded. Write it as a string.`);
  return value;
}
