// Finds the faults in an expression before it runs, and learns which tools it reads.
import { didYouMean } from "../../base/text.ts";
import { type Builtin, wrongKind } from "../builtin.ts";
import { checkSaidMode, LOOKUPS } from "../helpers.ts";
import { article, type Kind } from "../values.ts";
import { type CheckContext, checkTexts, leavesOf, report, textOf } from "./check-context.ts";
import { checkExposed, checkFresh, checkLookup } from "./check-tools.ts";
import { checkPathInPattern, escapeFault, pathFault } from "./escapes.ts";
import { builtinFor, compilePattern, FUNCTIONS, METHODS, TYPE_NAMES } from "./library.ts";
import { MACROS, type Node, type NodeOf } from "./syntax.ts";
import { checkZone, parseDuration, parseTimestamp, TIME_METHODS } from "./time.ts";
import { literalFaults, mismatchedKind, neverEqual, neverKeys, noField } from "./type-errors.ts";
import * as types from "./types.ts";
import { ANY, ofKind, type Type } from "./types.ts";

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
  const [first = ANY, second = ANY] = given;
  context.calls(name, types.textsOf(first));
  if (name === "seen") context.reads();
  if (name === "fresh") return checkFresh(node, second, context);
  if (name === "exposed") checkExposed(node, first, context);
  if (name === "type") return TYPE_OF;
  if (Object.hasOwn(LOOKUPS, name)) return checkLookup(node, given, context) ?? ofKind(builtin.returns);
  if (["abs", "min", "max"].includes(name)) return typeOfExtreme(given);
  if (args[1] && name === "said") checkTexts(args[1], second, checkSaidMode, context);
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

/** The result is of one of the kinds of the arguments, or of the items of the only one. */
function typeOfExtreme(given: readonly Type[]): Type {
  const values = given.flat().flatMap((variant) => (variant.kind === "list" ? types.itemsOf([variant]) : variant));
  return types.union(types.kindsOf(values)?.map(ofKind) ?? []);
}

function unknownFunction({ name, method }: NodeOf<"call">): string {
  if (builtinFor({ name, method: !method }))
    return method ? `Write ${name}(x), not x.${name}().` : `Write x.${name}(…).`;
  const known = method ? [...Object.keys(METHODS), ...MACROS] : [...Object.keys(FUNCTIONS), "has"];
  return `Unknown function "${name}".${didYouMean(name, known)}`;
}

function wrongCount({ name, method, args }: NodeOf<"call">, builtin: Builtin): string | undefined {
  const { params, required, isVariadic } = builtin;
  if (isVariadic) return args.length > 0 ? undefined : `${name}() takes a list, or two or more values.`;
  if (args.length >= required && args.length <= params.length) return undefined;
  const counts = [...new Set([required, params.length])].map((count) => count - Number(method)).join(" or ");
  return `${name}() takes ${counts} argument${counts === "1" ? "" : "s"}.`;
}

function checkPattern(node: Node, type: Type, context: CheckContext): void {
  for (const source of types.sourcesOf(type)) {
    const message = escapeFault(source);
    if (message) context.fault(message, (leavesOf(node).find((leaf) => leaf.text === source) ?? node).at);
  }
  checkTexts(node, type, compilePattern, context);
  checkTexts(node, type, checkPathInPattern, context);
}
