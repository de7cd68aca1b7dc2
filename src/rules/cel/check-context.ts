// What the parts of the static check share.
import { messageOf } from "../../base/errors.ts";
import type { Catalog } from "../catalog.ts";
import type { Node } from "./syntax.ts";
import type { TypeFault } from "./type-errors.ts";
import { type Type, textsOf } from "./types.ts";

/** What an expression can refer to, and where its faults are reported. */
export type CheckContext = {
  tools: Catalog;
  /** The names in scope, for suggestions. */
  names: readonly string[];
  /** Returns the name's type, an error message if it cannot be used here, or `undefined` if it does not exist. */
  lookUp(name: string): Type | string | undefined;
  /** Records that the expression reads this tool's calls. With no argument, it may read any tool's. */
  reads(tool?: string): void;
  /** Records that the expression calls this function, with the strings that its first argument is known to be. */
  calls(name: string, texts: readonly string[]): void;
  fault(message: string, offset: number): void;
  note(message: string, offset: number): void;
  /** The known strings that the rules have tested for so far. See `checkTexts`. */
  tested: Set<string>;
  /** The variables of the enclosing macros. */
  locals?: ReadonlyMap<string, Type>;
};

export function textOf(node: Node | undefined): string | undefined {
  return node?.is === "literal" && typeof node.value === "string" ? node.value : undefined;
}

export function report(faults: readonly TypeFault[], node: Node, context: CheckContext): void {
  for (const { message, pointAt } of faults) {
    const literal = pointAt === undefined ? undefined : leavesOf(node).find((leaf) => textOf(leaf) === pointAt);
    context.fault(message, (literal ?? node).at);
  }
}

/** The parts of a node that its value is made of. */
export function leavesOf(node: Node): Node[] {
  if (node.is === "list") return node.items.flatMap(leavesOf);
  if (node.is === "map") return node.entries.flat().flatMap(leavesOf);
  if (node.is === "choice") return [node.yes, node.no].flatMap(leavesOf);
  return node.is === "binary" && node.operator === "+" ? [node.left, node.right].flatMap(leavesOf) : [node];
}

/**
 * Tries `read` on each string that `node` is known to be. A string that reaches it through a variable is skipped if
 * the rules also test for it, since the test may keep it away: `limit == "never" || age("get") < duration(limit)`.
 */
export function checkTexts(node: Node, type: Type, read: (text: string) => unknown, context: CheckContext): void {
  const literals = leavesOf(node).map(textOf);
  for (const text of textsOf(type)) {
    if (context.tested.has(text) && !literals.includes(text)) continue;
    try {
      read(text);
    } catch (error) {
      report([{ message: messageOf(error), pointAt: text }], node, context);
    }
  }
}
