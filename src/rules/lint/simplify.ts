// Rewrites an expression so that it stands alone: names under `let` are written out, and constants are worked out.
import { OPERATORS } from "../cel/operators.ts";
import { mapChildren, type Node, parse } from "../cel/syntax.ts";
import type { Source } from "../expressions.ts";
import { Meter } from "../values.ts";
import { isScalar, type Scalar } from "./range.ts";

/** `locals` are the variables of the macros around the node. */
export type Simplify = (node: Node, locals?: readonly string[]) => Node;

/** `tool` is the name of the tool that is being called, if that is known. */
export function simplifier(lets: Readonly<Record<string, Source>>, tool?: string): Simplify {
  const written = new Map<string, Node>();

  function simplify(node: Node, locals: readonly string[] = []): Node {
    if (node.is === "name") {
      // No other name has a "#", so a macro's variable is never taken for one that it hides.
      if (locals.includes(node.name)) return { ...node, name: `#${node.name}` };
      if (node.name === "tool" && tool !== undefined) return literal(node, tool);
      const source = Object.hasOwn(lets, node.name) ? lets[node.name] : undefined;
      if (source === undefined || typeof source === "function") return node;
      if (!written.has(node.name)) written.set(node.name, simplify(parse(String(source))));
      return written.get(node.name) as Node;
    }
    return folded(mapChildren(node, (child) => simplify(child, localsAt(node, child, locals))));
  }

  return simplify;
}

/** The variables of macros that are in scope in `child`. */
export function localsAt(parent: Node, child: Node, locals: readonly string[]): readonly string[] {
  const isInside = parent.is === "loop" ? child !== parent.target : parent.is === "bind" && child === parent.body;
  return isInside && "variable" in parent ? [...locals, parent.variable] : locals;
}

/** The values of a list that holds only literals. */
export function literalsOf(node: Node): Scalar[] | undefined {
  if (node.is !== "list") return undefined;
  const values = node.items.flatMap((item) => (item.is === "literal" ? [item.value] : []));
  return values.length === node.items.length ? values : undefined;
}

function literal({ at, text }: Node, value: Scalar): Node {
  return { at, text, is: "literal", value };
}

function folded(node: Node): Node {
  if (node.is === "negate" && node.operand.is === "literal" && typeof node.operand.value === "number") {
    return literal(node, 0 - node.operand.value);
  }
  if (node.is !== "binary" || node.left.is !== "literal") return node;
  const right = node.right.is === "literal" ? node.right.value : literalsOf(node.right);
  if (right === undefined) return node;
  try {
    const value = OPERATORS[node.operator](node.left.value, right, new Meter());
    return isScalar(value) ? literal(node, value) : node;
  } catch {
    // It fails in a run too, as `1 / 0` does.
    return node;
  }
}
