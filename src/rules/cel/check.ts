// Finds the faults in an expression before it runs, and learns which tools it reads.
import { messageOf } from "../../base/errors.ts";
import { didYouMean } from "../../base/text.ts";
import { type Builtin, LOOKUPS, unknownTool, wrongKind } from "../helpers.ts";
import { article, type Kind } from "../values.ts";
import { builtinFor, compilePattern, FUNCTIONS, METHODS, TYPE_NAMES } from "./library.ts";
import { MACROS, type Node, type NodeOf } from "./syntax.ts";
import { checkZone, parseDuration, parseTimestamp, TIME_METHODS } from "./time.ts";
import {
  literalFaults,
  mismatchedKind,
  neverEqual,
  neverKeys,
  neverMatches,
  noField,
  type TypeFault,
} from "./type-errors.ts";
import * as types from "./types.ts";
import { ANY, ofKind, type ToolTypes, type Type } from "./types.ts";

/** What an expression can refer to, and where its faults are reported. */
export type CheckContext = {
  tools: ToolTypes;
  /** The names in scope, for suggestions. */
  names: readonly string[];
  /** Returns the name's type, an error message if it cannot be used here, or `undefined` if it does not exist. */
  lookUp(name: string): Type | string | undefined;
  /** Records that the expression reads this tool's calls. With no argument, it may read any tool's. */
  reads(tool?: string): void;
  fault(message: string, offset: number): void;
  /** The variables of the enclosing macros. */
  locals?: ReadonlyMap<string, Type>;
};

const BOOLEAN = ofKind("boolean");
const TYPE_OF = types.oneOf(["boolean", "number", "string", "list", "map", "null", "timestamp", "duration"]);
const FROM_PYTHON = new Map(Object.entries({ True: " Write true.", False: " Write false.", None: " Write null." }));

export function check(node: Node, context: CheckContext): Type {
  switch (node.is) {
    case "literal":
      return types.ofLiteral(node.value);
    case "name":
      return checkName(node, context);
    case "member":
      return checkMember(node, context);
    case "has":
      checkMember(node, context);
      return BOOLEAN;
    case "call":
      return checkCall(node, context);
    case "list":
      return types.asLiteral(types.listOf(types.union(node.items.map((item) => check(item, context)))));
    case "map":
      return checkMap(node, context);
    case "loop":
      return checkLoop(node, context);
    case "bind":
      return check(node.body, withLocal(context, node.variable, check(node.value, context)));
    case "not":
      return checkAs(["boolean"], node.operand, context);
    case "negate":
      return checkAs(["number", "duration"], node.operand, context);
    case "binary":
      return checkBinary(node, context);
    case "and":
    case "or":
      checkAs(["boolean"], node.left, context);
      checkAs(["boolean"], node.right, context);
      return BOOLEAN;
    case "choice":
      checkAs(["boolean"], node.test, context);
      return types.union([check(node.yes, context), check(node.no, context)]);
  }
}

/** Checks a node that must be of one of these kinds. */
export function checkAs(wanted: readonly Kind[], node: Node, context: CheckContext): Type {
  const type = check(node, context);
  const given = mismatchedKind(type, wanted);
  if (!given) return type;
  context.fault(`This must be ${wanted.map(article).join(" or ")}, but it is ${article(given)}.`, node.at);
  return ANY;
}

function withLocal(context: CheckContext, name: string, type: Type): CheckContext {
  return { ...context, locals: new Map(context.locals).set(name, type) };
}

function checkName({ name, at }: NodeOf<"name">, context: CheckContext): Type {
  const found = context.locals?.get(name) ?? context.lookUp(name);
  if (typeof found === "object") return found;
  if (Object.hasOwn(TYPE_NAMES, name)) return ofKind("string");
  const cure =
    FROM_PYTHON.get(name) ||
    didYouMean(name, [...(context.locals?.keys() ?? []), ...context.names]) ||
    " If it is text, put it in quotes.";
  context.fault(found ?? `Unknown variable "${name}".${cure}`, at);
  return ANY;
}

function textOf(node: Node | undefined): string | undefined {
  return node?.is === "literal" && typeof node.value === "string" ? node.value : undefined;
}

function checkMember({ target, key }: NodeOf<"member" | "has">, context: CheckContext): Type {
  const type = check(target, context);
  check(key, context);
  const name = textOf(key);
  if (name === undefined) return types.partsOf(type);
  const field = types.fieldOf(type, name);
  if (!field) context.fault(noField(type, target.text, name), key.at);
  return field ?? ANY;
}

function checkMap({ entries }: NodeOf<"map">, context: CheckContext): Type {
  const fields = entries.flatMap(([key, value]) => {
    // Unlike JavaScript, CEL takes the key of `{id: id}` to be the value of `id`, so it would match nothing.
    if (key.is !== "name") check(key, context);
    else
      context.fault(
        `Put the key in quotes: "${key.name}". For the value of ${key.name}, write string(${key.name}).`,
        key.at,
      );
    const [name, type] = [textOf(key), check(value, context)];
    return name === undefined ? [] : [[name, type] as const];
  });
  return fields.length < entries.length ? ofKind("map") : types.asLiteral(types.mapOf(Object.fromEntries(fields)));
}

function report(faults: readonly TypeFault[], node: Node, context: CheckContext): void {
  for (const { message, pointAt } of faults) {
    const literal = pointAt === undefined ? undefined : leavesOf(node).find((leaf) => textOf(leaf) === pointAt);
    context.fault(message, (literal ?? node).at);
  }
}

function leavesOf(node: Node): Node[] {
  return node.is === "list"
    ? node.items.flatMap(leavesOf)
    : node.is === "map"
      ? node.entries.flat().flatMap(leavesOf)
      : [node];
}

function checkLoop(node: NodeOf<"loop">, context: CheckContext): Type {
  const item = types.itemsOf(checkAs(["list", "map"], node.target, context));
  const inner = withLocal(context, node.variable, item);
  if (node.test) checkAs(["boolean"], node.test, inner);
  if (node.pick) return types.listOf(check(node.pick, inner));
  return node.macro === "filter" ? types.listOf(item) : BOOLEAN;
}

function checkBinary(node: NodeOf<"binary">, context: CheckContext): Type {
  const { operator, left, right } = node;
  if (operator === "in") return checkIn(node, context);
  if (operator === "*" || operator === "/" || operator === "%") {
    for (const side of [left, right]) checkAs(["number"], side, context);
    return ofKind("number");
  }
  const [a, b] = [check(left, context), check(right, context)];
  if (operator === "+" || operator === "-") {
    const isNumeric = [a, b].some((type) => types.kindsOf(type)?.join() === "number");
    return isNumeric ? ofKind("number") : ANY;
  }
  const mismatch = mismatchedKind(b, types.kindsOf(a));
  const isEquality = operator === "==" || operator === "!=";
  if (mismatch || isEquality) report(neverEqual(a, left.text, b), right, context);
  if (!mismatch && isEquality) report(literalFaults(b, right.text, a), left, context);
  return BOOLEAN;
}

function checkIn({ left, right }: NodeOf<"binary">, context: CheckContext): Type {
  const [sought, within] = [check(left, context), checkAs(["list", "map"], right, context)];
  const kinds = types.kindsOf(within)?.filter((kind) => kind !== "null");
  if (kinds?.join() === "map") report(neverKeys(within, right.text, sought), left, context);
  if (kinds?.join() === "list") {
    const item = types.itemsOf(within.filter(({ kind }) => kind === "list"));
    const inList = neverEqual(sought, left.text, item);
    report(inList, right, context);
    if (inList.length === 0) report(literalFaults(item, `An item of ${right.text}`, sought), left, context);
  }
  return BOOLEAN;
}

function checkCall(node: NodeOf<"call">, context: CheckContext): Type {
  const { name, args } = node;
  const given = args.map((arg) => check(arg, context));
  const builtin = builtinFor(node);
  const problem = builtin ? wrongCount(node, builtin) : unknownFunction(node);
  if (problem) context.fault(problem, node.at);
  if (problem || !builtin) return ANY;
  args.forEach((arg, i) => {
    const wanted = builtin.params[i];
    const kind = mismatchedKind(given[i] ?? ANY, wanted);
    if (wanted && kind) context.fault(wrongKind(name, wanted, kind), arg.at);
  });
  if (name === "seen") context.reads();
  if (name === "matches") checkText(args[1], compilePattern, context);
  if (name === "duration") checkText(args[0], parseDuration, context);
  if (name === "timestamp") checkText(args[0], parseTimestamp, context);
  if (Object.hasOwn(TIME_METHODS, name)) checkText(args[1], checkZone, context);
  if (name === "type") return TYPE_OF;
  return (Object.hasOwn(LOOKUPS, name) && checkLookup(node, given[1] ?? ANY, context)) || ofKind(builtin.returns);
}

function unknownFunction({ name, method }: NodeOf<"call">): string {
  if (builtinFor({ name, method: !method }))
    return method ? `Write ${name}(x), not x.${name}().` : `Write x.${name}(…).`;
  const known = method ? [...Object.keys(METHODS), ...MACROS] : [...Object.keys(FUNCTIONS), "has"];
  return `Unknown function "${name}".${didYouMean(name, known)}`;
}

function wrongCount({ name, method, args }: NodeOf<"call">, { params, required }: Builtin): string | undefined {
  if (args.length >= required && args.length <= params.length) return undefined;
  const counts = [...new Set([required, params.length])].map((count) => count - Number(method)).join(" or ");
  return `${name}() takes ${counts} argument${counts === "1" ? "" : "s"}.`;
}

function checkText(node: Node | undefined, read: (text: string) => unknown, context: CheckContext): void {
  const text = textOf(node);
  if (!node || text === undefined) return;
  try {
    read(text);
  } catch (error) {
    context.fault(messageOf(error), node.at);
  }
}

/** Returns the look-up's result type if the tools' schemas determine it. */
function checkLookup(
  { name, args: [first, match] }: NodeOf<"call">,
  fields: Type,
  context: CheckContext,
): Type | undefined {
  const named = first?.is === "list" ? first.items : first ? [first] : [];
  const tools = named.map((node) => checkTool(node, context));
  const result = types.union(tools.map((tool) => tool?.result ?? ANY));
  const isFind = name === "find" || name === "found";
  const matched = types.union(isFind ? [types.mapsWithin(result)] : tools.map((tool) => tool?.args ?? ANY));
  const owner = `the ${isFind ? "results" : "arguments"} of ${named.map(textOf).join(" or ")}`;
  if (match) report(neverMatches(matched, owner, fields), match, context);
  if (name === "results") return types.listOf(result);
  return name === "last" ? result : name === "find" ? matched : undefined;
}

function checkTool(node: Node, context: CheckContext): { args: Type; result: Type } | undefined {
  const name = textOf(node);
  context.reads(name);
  if (name === undefined) return undefined;
  if (!context.tools.has(name)) context.fault(unknownTool(name, context.tools.keys()), node.at);
  return context.tools.get(name);
}
