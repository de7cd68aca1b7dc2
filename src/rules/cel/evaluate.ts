// Compiles a checked syntax tree into closures that evaluate it.
import { abbreviate } from "../../base/text.ts";
import { hasPlaceholder } from "../../redact/placeholder.ts";
import { type Builtin, invoke } from "../builtin.ts";
import type { Frame, Program } from "../frame.ts";
import { HELPERS } from "../helpers.ts";
import { OUTGOING, refuseRedacted, searchableFor } from "../redacted.ts";
import { Duration, exact, expect, FatalError, is, keysOf, type Value } from "../values.ts";
import { builtinFor, TYPE_NAMES } from "./library.ts";
import { hasKey, keyOf, member, OPERATORS } from "./operators.ts";
import { childrenOf, type Node, type NodeOf } from "./syntax.ts";

/** The loop variables in scope. A variable's index here is its index in `Frame.locals`. */
type Locals = readonly string[];
type Test = (frame: Frame) => boolean;

/** Throwing is slow, so an error that `&&`, `||`, `all` or `exists` catches costs this many steps. */
const ERROR_STEPS = 500;

const ARITHMETIC = ["+", "-", "*", "/", "%"];

const KEEP_PLACEHOLDERS = ["lowerAscii", "trim", "string", "dyn"];
const SEARCHES = ["contains", "startsWith", "endsWith", "matches", "size"];

export function compileNode(node: Node, locals: Locals = []): Program {
  const program = compileUnrecorded(node, locals);
  if (!isRecorded(node, locals)) return program;
  const label = labelOf(node);
  return (frame) => frame.note(label, program(frame));
}

/** Whether a denial reports the node's value in `saw`: a variable, a helper's result, or a field of either. */
function isRecorded(node: Node, locals: Locals): boolean {
  if (node.is === "member" || node.is === "has") return isRecorded(node.target, locals);
  if (node.is === "name") return !locals.includes(node.name) && !Object.hasOwn(TYPE_NAMES, node.name);
  return node.is === "call" && Object.hasOwn(HELPERS, node.name);
}

/** Every label that the expression could give a value in `saw`, and maybe some more. */
export function labelsIn(node: Node): string[] {
  return [...(isRecorded(node, []) ? [labelOf(node)] : []), ...childrenOf(node).flatMap(labelsIn)];
}

function labelOf(node: Node): string {
  return abbreviate(node.text.replace(/\s+/g, " "), 80);
}

function compileUnrecorded(node: Node, locals: Locals): Program {
  switch (node.is) {
    case "literal":
      return () => node.value;
    case "name":
      return compileName(node.name, locals);
    case "member": {
      const [target, key, text] = [
        compileUnrecorded(node.target, locals),
        compileNode(node.key, locals),
        labelOf(node.target),
      ];
      return (frame) => member(target(frame), key(frame), text);
    }
    case "has": {
      const [target, key, text] = [
        compileUnrecorded(node.target, locals),
        compileNode(node.key, locals),
        labelOf(node.target),
      ];
      return (frame) => hasKey(expect("map", target(frame) ?? {}, text), key(frame));
    }
    case "call": {
      const [first] = node.args;
      if (node.name === "type" && first?.is === "literal" && typeof first.value === "number") {
        const type = TYPE_NAMES[isDouble(first) ? "double" : /u$/i.test(first.text) ? "uint" : "int"] as Value;
        return () => type;
      }
      const builtin = builtinFor(node) as Builtin;
      const args = compileList(node.args, locals);
      // The first argument may have a placeholder if the function keeps it, or searches the very text that goes out.
      const isExempt =
        KEEP_PLACEHOLDERS.includes(node.name) || (SEARCHES.includes(node.name) && isOutgoing(first, locals));
      const isSearch = node.name === "contains" && !isExempt;
      return (frame) => {
        const values = args(frame);
        if (isSearch && hasPlaceholder(values[0]) && typeof values[1] === "string")
          values[0] = searchableFor(values[1], values[0]);
        for (let i = isExempt ? 1 : 0; i < values.length; i++) refuseRedacted(values[i]);
        return invoke(node.name, builtin, frame, values);
      };
    }
    case "list":
      return compileList(node.items, locals);
    case "map": {
      const entries = node.entries.map(
        ([key, value]) => [compileNode(key, locals), compileNode(value, locals)] as const,
      );
      return (frame) => {
        const map = Object.fromEntries(entries.map(([key, value]) => [keyOf(key(frame)), value(frame)]));
        if (entries.length > 1 && Object.keys(map).length < entries.length)
          throw new Error(`${labelOf(node)} repeats a key.`);
        return map;
      };
    }
    case "loop":
      return compileLoop(node, locals);
    case "bind": {
      const [value, body] = [compileNode(node.value, locals), compileNode(node.body, [...locals, node.variable])];
      return (frame) => {
        frame.locals[locals.length] = value(frame);
        return body(frame);
      };
    }
    case "not": {
      const operand = compileTest(node.operand, locals);
      return (frame) => !operand(frame);
    }
    case "negate": {
      const [operand, text] = [compileNode(node.operand, locals), labelOf(node.operand)];
      return (frame) => {
        const value = operand(frame);
        return value instanceof Duration ? new Duration(-value.ns) : 0 - expect("number", value, text);
      };
    }
    case "binary": {
      const [left, right] = [compileNode(node.left, locals), compileNode(node.right, locals)];
      const apply = OPERATORS[node.operator];
      if (!ARITHMETIC.includes(node.operator) || isDouble(node))
        return (frame) => apply(left(frame), right(frame), frame.meter);
      return (frame) => {
        const a = left(frame);
        const b = right(frame);
        const result = apply(a, b, frame.meter);
        return typeof result === "number" ? exact(result, a as number, b as number) : result;
      };
    }
    case "and":
    case "or": {
      const sides = [compileTest(node.left, locals), compileTest(node.right, locals)];
      return (frame) => decide(node.is === "or", sides, (side) => side(frame), frame);
    }
    case "choice": {
      const [test, yes, no] = [
        compileTest(node.test, locals),
        compileNode(node.yes, locals),
        compileNode(node.no, locals),
      ];
      return (frame) => (test(frame) ? yes(frame) : no(frame));
    }
  }
}

/** Whether the value is part of what a tool or the user will get, so that a placeholder in it stands for itself. */
function isOutgoing(node: Node | undefined, locals: Locals): boolean {
  if (node?.is === "member") return isOutgoing(node.target, locals);
  if (node?.is === "call") return KEEP_PLACEHOLDERS.includes(node.name) && isOutgoing(node.args[0], locals);
  return node?.is === "name" && OUTGOING.includes(node.name) && !locals.includes(node.name);
}

/** Whether the source itself makes the value a CEL double, as `1e18` and `double(x) * 2` do. Doubles may round. */
function isDouble(node: Node): boolean {
  if (node.is === "literal") return /^\d+[.e]/i.test(node.text);
  if (node.is === "negate") return isDouble(node.operand);
  if (node.is === "binary") return isDouble(node.right) || isDouble(node.left);
  return node.is === "call" && node.name === "double";
}

function compileName(name: string, locals: Locals): Program {
  const index = locals.lastIndexOf(name);
  if (index >= 0) return (frame) => frame.locals[index] as Value;
  if (!Object.hasOwn(TYPE_NAMES, name)) return (frame) => frame.read(name);
  return (frame) => (frame.setting.lets.has(name) ? frame.read(name) : (TYPE_NAMES[name] as Value));
}

function compileList(nodes: readonly Node[], locals: Locals): (frame: Frame) => Value[] {
  const items = nodes.map((node) => compileNode(node, locals));
  return (frame) => items.map((item) => item(frame));
}

function compileTest(node: Node, locals: Locals): Test {
  const [program, text] = [compileNode(node, locals), labelOf(node)];
  return (frame) => expect("boolean", program(frame), text);
}

function compileLoop(node: NodeOf<"loop">, locals: Locals): Program {
  const inner = [...locals, node.variable];
  const [target, text] = [compileNode(node.target, locals), labelOf(node.target)];
  const test = node.test && compileTest(node.test, inner);
  const pick = node.pick && compileNode(node.pick, inner);
  // Most operators charge no steps, so each iteration is charged by the length of the loop's body.
  const steps = 1 + (node.text.length - node.target.text.length) / 8;
  return (frame) => {
    const over = target(frame);
    const items = is("map", over) ? keysOf(over, frame.meter) : expect("list", over, text);
    const passes = (item: Value): boolean => {
      frame.meter.spend(steps);
      frame.locals[locals.length] = item;
      return !test || test(frame);
    };
    if (node.macro === "all" || node.macro === "exists") {
      const decisive = node.macro === "exists";
      if (decide(decisive, items, passes, frame) !== decisive) return !decisive;
      frame.note(node.variable, frame.locals[locals.length] as Value);
      return decisive;
    }
    const kept: Value[] = [];
    for (const item of items) if (passes(item)) kept.push(pick ? pick(frame) : item);
    return node.macro === "exists_one" ? kept.length === 1 : kept;
  };
}

/** CEL's `||` (`decisive` is true) and `&&` (false): if any item gives `decisive`, the others' errors are ignored. */
function decide<T>(decisive: boolean, items: readonly T[], test: (item: T) => boolean, frame: Frame): boolean {
  let failure: { error: unknown } | undefined;
  for (const item of items) {
    try {
      if (test(item) === decisive) return decisive;
    } catch (error) {
      if (error instanceof FatalError) throw error;
      frame.meter.spend(ERROR_STEPS);
      failure ??= { error };
    }
  }
  if (failure) throw failure.error;
  return !decisive;
}
