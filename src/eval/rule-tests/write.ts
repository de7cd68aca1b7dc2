// A test as YAML.
import { Document, isMap, isSeq, Scalar, visit } from "yaml";
import type { RuleTest } from "./format.ts";

/** Text that reads the same with no quotes, unless it looks like a number or another value, which the library sees to. */
const PLAIN = /^[\p{L}\p{N}_][\p{L}\p{N}_ .,:?!@/'-]*$/u;
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/u;
const MAX_FLOW_CHARS = 90;

/**
 * One item of a list, indented as under `tests`. So it is a whole file by itself, and can also be appended to one.
 * Any unusual character is inside double quotes, where the caller may write it as an escape.
 */
export function testAsYaml(test: RuleTest): string {
  const document = new Document([test], { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      const { value } = node;
      if (typeof value === "string" && (!PLAIN.test(value) || INVISIBLE.test(value))) node.type = Scalar.QUOTE_DOUBLE;
      // Written out in digits, it would be refused as too long to keep exactly.
      if (Number.isInteger(value) && !Number.isSafeInteger(value)) node.format = "EXP";
    },
    Collection(_key, node, path) {
      // `path` is the document, the list, the test, and one of its keys. Below the test, what is short goes on one line.
      const isSteps = path.length === 4 && isSeq(node);
      const isMessage = isMap(node) && node.items.length === 1 && (node.has("user") || node.has("assistant"));
      node.flow = path.length > 2 && !isSteps && !isMessage && JSON.stringify(node).length <= MAX_FLOW_CHARS;
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).replace(/[^\n]+/g, "  $&");
}
