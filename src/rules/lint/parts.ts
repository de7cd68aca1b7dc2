// Finds the parts of an expression that always give one result, whatever the tool.
import type { Notice, Path } from "../../base/errors.ts";
import { childrenOf, type Node } from "../cel/syntax.ts";
import { findConflict } from "./conflict.ts";
import { type Demands, formulaOf, operandsOf, quote } from "./demands.ts";
import { localsAt } from "./simplify.ts";

/** A warning for each outermost `&&` that is never true, and each `||` that is never false. */
export function fixedParts(node: Node, path: Path, demands: Demands, locals: readonly string[] = []): Notice[] {
  if (node.is !== "and" && node.is !== "or") {
    return childrenOf(node).flatMap((child) => fixedParts(child, path, demands, localsAt(node, child, locals)));
  }
  const operands = operandsOf(node, node.is);
  const needed = operands.map((operand) => demands.toGive(operand, node.is === "and", path, locals));
  // A constant, as in `false && …`, is there on purpose.
  const conflict = formulaOf(needed) === false ? undefined : findConflict(needed);
  if (!conflict) return operands.flatMap((operand) => fixedParts(operand, path, demands, locals));
  const message =
    node.is === "and" ? `This part is never true: ${conflict.reason}.` : `This part is never false: ${quote(node)}.`;
  return [{ level: "warning", path, offset: conflict.last.offset, message }];
}
