import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { findInexactInteger, type Json } from "../../src/base/json.ts";

type Mistake = ReturnType<typeof printParseErrorCode>;

/** Each browser words these in its own way, and none for people. */
const ADVICE: Partial<Record<Mistake, string>> = {
  InvalidSymbol: 'put names and text in straight double quotes (")',
  InvalidNumberFormat: "write the number in plain digits",
  UnexpectedEndOfNumber: "write the number in plain digits",
  PropertyNameExpected: "a name is missing, or there is a comma too many",
  ValueExpected: "a value is missing, or there is a comma too many",
  ColonExpected: "a colon is missing",
  CommaExpected: "a comma is missing",
  CloseBraceExpected: "a closing } is missing",
  CloseBracketExpected: "a closing ] is missing",
  UnexpectedEndOfString: "a closing quote is missing",
  InvalidCommentToken: "take out the comment",
  InvalidEscapeCharacter: "write a backslash as two",
  EndOfFileExpected: "something follows the end",
};

/** Parses JSON that a person typed. Throws an error about `what` if it is invalid, or would not be sent exactly. */
export function readTypedJson(typed: string, what: string): Json {
  const text = typed.trimEnd();
  const errors: ParseError[] = [];
  parse(text, errors, { disallowComments: true });
  if (errors[0]) throw new Error(`${what} must be JSON. ${describe(errors[0], text)}`);
  const value: Json = JSON.parse(text, (_key, each) => {
    if (each === Infinity || each === -Infinity) throw new Error(`${what} must not hold a number that large.`);
    return each;
  });
  const inexact = findInexactInteger(text);
  if (inexact) throw new Error(`${inexact} would be rounded. Write it as a string.`);
  return value;
}

function describe({ error, offset }: ParseError, text: string): string {
  if (text === "") return "Nothing is written.";
  const line = text.slice(0, offset).split("\n").length;
  return `On line ${line}, ${ADVICE[printParseErrorCode(error)] ?? "a character is not allowed"}.`;
}
