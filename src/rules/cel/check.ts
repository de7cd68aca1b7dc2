// Finds the faults in an expression before it runs, and learns which tools it reads.
import { messageOf } from "../../base/errors.ts";
import { didYouMean } from "../../base/text.ts";
import { type Builtin, LOOKUPS, unknownTool, wrongKind } from "../helpers.ts";
import { article, type Kind } from "../values.ts";
import { checkPathInPattern, escapeFault, pathFault } from "./escapes.ts";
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
  /** The known strings that the rules have tested for so far. See `checkTexts`. */
  tested: Set<string>;
  /** The variables of the enclosing macros. */
  locals?: ReadonlyMap<string, Type>;
};

const BOOLEAN = ofKind("boolean");
const TYPE_OF = types.oneOf(["boolean", "number", "string", "list", "map", "null", "timestamp", "duration"]);
const TEXT_TESTS = ["size", "contains", "startsWith", "endsWith", "matches"];
const FROM_PYTHON = new Map(Object.entries({ True: " Write true.", False: " Write false.", None: " Write null." }));

export function check(node: Node, context: CheckContext): Type {
  switch (node.is) {
    case "literal":
      return checkLiteral(node, context);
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
      return types.ofListLiteral(node.items.map((item) => check(item, context)));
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

function checkLiteral({ value, text, at }: NodeOf<"literal">, context: CheckContext): Type {
  const message = typeof value === "string" ? pathFault(value) : undefined;
  if (!message) return types.ofLiteral(value, text);
  context.fault(message, at);
  // The type leaves the text out, so that a pattern made of it is not reported a second time.
  return ofKind("string");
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
  const index = key.is === "literal" && typeof key.value === "number" ? key.value : -1;
  if (name === undefined) return types.union(type.map((variant) => variant.items?.[index] ?? types.partsOf([variant])));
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

/** The parts of a node that its value is made of. */
function leavesOf(node: Node): Node[] {
  if (node.is === "list") return node.items.flatMap(leavesOf);
  if (node.is === "map") return node.entries.flat().flatMap(leavesOf);
  if (node.is === "choice") return [node.yes, node.no].flatMap(leavesOf);
  return node.is === "binary" && node.operator === "+" ? [node.left, node.right].flatMap(leavesOf) : [node];
}

/** Notes the strings that both sides of a comparison can be. */
function noteTested(a: Type, b: Type, context: CheckContext): void {
  const others = new Set(types.textsOf(b));
  for (const text of types.textsOf(a)) if (others.has(text)) context.tested.add(text);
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
    return isNumeric ? ofKind("number") : operator === "+" ? types.concat(a, b) : ANY;
  }
  noteTested(a, b, context);
  const mismatch = mismatchedKind(b, types.kindsOf(a));
  const isEquality = operator === "==" || operator === "!=";
  if (mismatch || isEquality) report(neverEqual(a, left.text, b), right, context);
  if (!mismatch && isEquality) report(literalFaults(b, right.text, a), left, context);
  return BOOLEAN;
}

function checkIn({ left, right }: NodeOf<"binary">, context: CheckContext): Type {
  const [sought, within] = [check(left, context), checkAs(["list", "map"], right, context)];
  noteTested(sought, types.itemsOf(within), context);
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
  if (name === "type") return TYPE_OF;
  if (Object.hasOwn(LOOKUPS, name)) return checkLookup(node, given, context) ?? ofKind(builtin.returns);
  const [first = ANY, second = ANY] = given;
  if (args[1] && name === "matches") checkPattern(args[1], second, context);
  if (args[1] && Object.hasOwn(TIME_METHODS, name)) checkTexts(args[1], second, checkZone, context);
  if (args[0] && name === "duration") checkTexts(args[0], first, parseDuration, context);
  if (args[0] && name === "timestamp") checkTexts(args[0], first, parseTimestamp, context);
  if (TEXT_TESTS.includes(name)) for (const text of types.textsOf(first)) context.tested.add(text);
  if (!["string", "list", "any"].includes(builtin.returns)) return ofKind(builtin.returns);
  // The result may be used as a pattern, as in `words.join("|")`, and so may each piece of a split string.
  if (name === "split") return types.listOf([{ sources: types.sourcesOf(first) }]);
  const sources = types.sourcesOf(given.flat());
  return ofKind(builtin.returns).map((variant) => ({ ...variant, sources }));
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

/**
 * Tries `read` on each string that `node` is known to be. A string that reaches it through a variable is skipped if
 * the rules also test for it, since the test may keep it away: `limit == "never" || age("get") < duration(limit)`.
 */
function checkTexts(node: Node, type: Type, read: (text: string) => unknown, context: CheckContext): void {
  const literals = leavesOf(node).map(textOf);
  for (const text of types.textsOf(type)) {
    if (context.tested.has(text) && !literals.includes(text)) continue;
    try {
      read(text);
    } catch (error) {
      report([{ message: messageOf(error), pointAt: text }], node, context);
    }
  }
}

function checkPattern(node: Node, type: Type, context: CheckContext): void {
  for (const source of types.sourcesOf(type)) {
    const message = escapeFault(source);
    if (message) context.fault(message, (leavesOf(node).find((leaf) => leaf.text === source) ?? node).at);
  }
  checkTexts(node, type, compilePattern, context);
  checkTexts(node, type, checkPathInPattern, context);
}

/** Returns the look-up's result type if the tools' schemas determine it. */
function checkLookup(
  node: NodeOf<"call">,
  [first = ANY, fields = ANY]: Type[],
  context: CheckContext,
): Type | undefined {
  const { name } = node;
  const [named, match] = node.args as [Node, Node?];
  for (const each of named.is === "list" ? named.items : [named]) context.reads(textOf(each));
  const names = first.flatMap((variant) => (variant.kind === "list" ? types.itemsOf([variant]) : variant));
  const requireTool = (tool: string) => {
    if (!context.tools.has(tool)) throw new Error(unknownTool(tool, context.tools.keys()));
  };
  checkTexts(named, names, requireTool, context);
  const tools = names.map(({ text }) => (text === undefined ? undefined : context.tools.get(text)));
  const result = types.union(tools.map((tool) => tool?.result ?? ANY));
  const isFind = name === "find" || name === "found";
  const matched = types.union(isFind ? [types.mapsWithin(result)] : tools.map((tool) => tool?.args ?? ANY));
  const label = `the ${isFind ? "results" : "arguments"} of ${types.textsOf(names).join(" or ")}`;
  if (match) report(neverMatches(matched, label, fields), match, context);
  if (name === "results") return types.listOf(result);
  return name === "last" ? result : name === "find" ? matched : undefined;
}
