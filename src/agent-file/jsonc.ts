// Reads JSON with comments and trailing commas, as editors write their settings.
import { findNodeAtLocation, type Node, type ParseError, parse, parseTree, printParseErrorCode } from "jsonc-parser";
import { describeFault, type Fault } from "../base/errors.ts";
import { type DataFile, FileError, type FileFault } from "./document.ts";
import { readText } from "./read.ts";

const OPTIONS = { allowTrailingComma: true };

/** The errors whose names do not say what to mend. */
const HINTS: Readonly<Record<string, string>> = {
  InvalidSymbol: "Text needs straight double quotes, a comment starts with //, and a Markdown fence must go.",
  InvalidEscapeCharacter: "Write each backslash twice.",
  InvalidUnicode: "Write each backslash twice.",
  EndOfFileExpected: "The whole file must be inside one pair of braces.",
};

/** Throws a `FileError` for bad syntax. */
export async function readJsoncFile(file: string): Promise<DataFile> {
  const text = await readText(file);
  const at = (offset: number, message: string): FileFault => {
    const lines = text.slice(0, offset).split("\n");
    return { file, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1, message };
  };
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, OPTIONS);
  // One syntax error causes a cascade of others, so only the first is reported.
  const [first] = errors;
  if (first) throw new FileError([at(first.offset, explain(first))]);
  return {
    value: parse(text, [], OPTIONS),
    locate: (fault, message = describeFault(fault)) => at(tree ? offsetOf(fault, tree) : 0, message),
  };
}

function explain({ error }: ParseError): string {
  const name = printParseErrorCode(error);
  const words = name.replace(/\B[A-Z]/g, " $&").toLowerCase();
  return `This is not JSON: ${words}. ${HINTS[name] ?? ""}`.trimEnd();
}

function offsetOf({ path, atKey }: Fault, tree: Node): number {
  const node = findNodeAtLocation(tree, [...path]);
  if (!node) return offsetOf({ path: path.slice(0, -1), message: "" }, tree);
  return (atKey ? (node.parent ?? node) : node).offset;
}
