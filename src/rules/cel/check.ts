// Finds the faults in an expression before it runs, and learns which tools it reads.
import { messageOf } from "../../base/errors.ts";
import { didYouMean } from "../../base/text.ts";
import { type Builtin, LOOKUPS, unknownTool, wrongKind } from "../helpers.ts";
import { article, type Kind } from "../values.ts";
import { builtinFor, compilePattern, FUNCTIONS, METHODS, TYPE_NAMES } from "./library.ts";
import { MACROS, type Node, type NodeOf } from "./syntax.ts";
import { checkZone, parseDuration, parseTimestamp, TIME_METHODS } from "./time.ts";
import {
  inWhatIsWritten,
  type Misfit,
  neverEqual,
  neverKeys,
  neverMatches,
  noField,
  otherKind,
} from "./type-errors.ts";
import * as types from "./types.ts";
import { ANY, ofKind, type ToolTypes, type Type } from "./types.ts";

/** What an expression can refer to, and where to report on it. */
export type Surroundings = {
  tools: ToolTypes;
  /** The names in reach, for suggestions. */
  names: readonly string[];
  /** The type of a name in reach, or why it is not in reach here, or `undefined` if there is no such name. */
  lookUp(name: string): Type | string | undefined;
  /** With no tool, the expression may read any. */
  reads(tool?: string): void;
  fault(message: string, offset: number): void;
};

type Place = Surroundings & { locals?: ReadonlyMap<string, Type> };

const BOOLEAN = ofKind("boolean");
const FROM_PYTHON = new Map(Object.entries({ True: " Write true.", False: " Write false.", None: " Write null." }));

export function check(node: Node, place: Place): Type {
  switch (node.is) {
    case "literal":
      return types.ofLiteral(node.value);
    case "name":
      return checkName(node, place);
    case "member":
      return checkMember(node, place);
    case "has":
      checkMember(node, place);
      return BOOLEAN;
    case "call":
      return checkCall(node, place);
    case "list":
      return types.written(types.listOf(types.union(node.items.map((item) => check(item, place)))));
    case "map":
      return checkMap(node, place);
    case "loop":
      return checkLoop(node, place);
    case "bind":
      return check(node.body, withLocal(place, node.variable, check(node.value, place)));
    case "not":
      return checkAs(["boolean"], node.operand, place);
    case "negate":
      return checkAs(["number", "duration"], node.operand, place);
    case "binary":
      return checkBinary(node, place);
    case "and":
    case "or":
      checkAs(["boolean"], node.left, place);
      checkAs(["boolean"], node.right, place);
      return BOOLEAN;
    case "choice":
      checkAs(["boolean"], node.test, place);
      return types.union([check(node.yes, place), check(node.no, place)]);
  }
}

/** Checks a node that must be of one of these kinds. */
export function checkAs(wanted: readonly Kind[], node: Node, place: Place): Type {
  const type = check(node, place);
  const given = otherKind(type, wanted);
  if (!given) return type;
  place.fault(`This must be ${wanted.map(article).join(" or ")}, but it is ${article(given)}.`, node.at);
  return ANY;
}

function withLocal(place: Place, name: string, type: Type): Place {
  return { ...place, locals: new Map(place.locals).set(name, type) };
}

function checkName({ name, at }: NodeOf<"name">, place: Place): Type {
  const found = place.locals?.get(name) ?? place.lookUp(name);
  if (typeof found === "object") return found;
  if (Object.hasOwn(TYPE_NAMES, name)) return ofKind("string");
  const cure =
    FROM_PYTHON.get(name) ||
    didYouMean(name, [...(place.locals?.keys() ?? []), ...place.names]) ||
    " If it is text, put it in quotes.";
  place.fault(found ?? `Unknown variable "${name}".${cure}`, at);
  return ANY;
}

function textOf(node: Node | undefined): string | undefined {
  return node?.is === "literal" && typeof node.value === "string" ? node.value : undefined;
}

function checkMember({ target, key }: NodeOf<"member" | "has">, place: Place): Type {
  const type = check(target, place);
  check(key, place);
  const name = textOf(key);
  if (name === undefined) return types.partsOf(type);
  const field = types.fieldOf(type, name);
  if (!field) place.fault(noField(type, target.text, name), key.at);
  return field ?? ANY;
}

function checkMap({ entries }: NodeOf<"map">, place: Place): Type {
  const fields = entries.flatMap(([key, value]) => {
    // As JavaScript, `{id: id}` looks right. As CEL, its key is the value of `id`, and it would match nothing.
    if (key.is !== "name") check(key, place);
    else
      place.fault(
        `Put the key in quotes: "${key.name}". For the value of ${key.name}, write string(${key.name}).`,
        key.at,
      );
    const [name, type] = [textOf(key), check(value, place)];
    return name === undefined ? [] : [[name, type] as const];
  });
  return fields.length < entries.length ? ofKind("map") : types.written(types.mapOf(Object.fromEntries(fields)));
}

function report(misfits: readonly Misfit[], node: Node, place: Place): void {
  for (const { message, culprit } of misfits) {
    const written = culprit === undefined ? undefined : leavesOf(node).find((leaf) => textOf(leaf) === culprit);
    place.fault(message, (written ?? node).at);
  }
}

function leavesOf(node: Node): Node[] {
  return node.is === "list"
    ? node.items.flatMap(leavesOf)
    : node.is === "map"
      ? node.entries.flat().flatMap(leavesOf)
      : [node];
}

function checkLoop(node: NodeOf<"loop">, place: Place): Type {
  const item = types.itemsOf(checkAs(["list", "map"], node.target, place));
  const inner = withLocal(place, node.variable, item);
  if (node.test) checkAs(["boolean"], node.test, inner);
  if (node.pick) return types.listOf(check(node.pick, inner));
  return node.macro === "filter" ? types.listOf(item) : BOOLEAN;
}

function checkBinary(node: NodeOf<"binary">, place: Place): Type {
  const { operator, left, right } = node;
  if (operator === "in") return checkIn(node, place);
  if (operator === "*" || operator === "/" || operator === "%") {
    for (const side of [left, right]) checkAs(["number"], side, place);
    return ofKind("number");
  }
  const [a, b] = [check(left, place), check(right, place)];
  if (operator === "+" || operator === "-") {
    const isNumeric = [a, b].some((type) => types.kindsOf(type)?.join() === "number");
    return isNumeric ? ofKind("number") : ANY;
  }
  const clash = otherKind(b, types.kindsOf(a));
  const isEquality = operator === "==" || operator === "!=";
  if (clash || isEquality) report(neverEqual(a, left.text, b), right, place);
  if (!clash && isEquality) report(inWhatIsWritten(b, right.text, a), left, place);
  return BOOLEAN;
}

function checkIn({ left, right }: NodeOf<"binary">, place: Place): Type {
  const [sought, within] = [check(left, place), checkAs(["list", "map"], right, place)];
  const kinds = types.kindsOf(within)?.filter((kind) => kind !== "null");
  if (kinds?.join() === "map") report(neverKeys(within, right.text, sought), left, place);
  if (kinds?.join() === "list") {
    const item = types.itemsOf(within.filter(({ kind }) => kind === "list"));
    const inList = neverEqual(sought, left.text, item);
    report(inList, right, place);
    if (inList.length === 0) report(inWhatIsWritten(item, `An item of ${right.text}`, sought), left, place);
  }
  return BOOLEAN;
}

function checkCall(node: NodeOf<"call">, place: Place): Type {
  const { name, args } = node;
  const given = args.map((arg) => check(arg, place));
  const builtin = builtinFor(node);
  const problem = builtin ? wrongCount(node, builtin) : unknownFunction(node);
  if (problem) place.fault(problem, node.at);
  if (problem || !builtin) return ANY;
  args.forEach((arg, i) => {
    const wanted = builtin.params[i];
    const kind = otherKind(given[i] ?? ANY, wanted);
    if (wanted && kind) place.fault(wrongKind(name, wanted, kind), arg.at);
  });
  if (name === "seen") place.reads();
  if (name === "matches") checkText(args[1], compilePattern, place);
  if (name === "duration") checkText(args[0], parseDuration, place);
  if (name === "timestamp") checkText(args[0], parseTimestamp, place);
  if (Object.hasOwn(TIME_METHODS, name)) checkText(args[1], checkZone, place);
  if (name === "type") return types.oneOf([...new Set(Object.values(TYPE_NAMES)), "timestamp", "duration"]);
  return (Object.hasOwn(LOOKUPS, name) && checkLookup(node, given[1] ?? ANY, place)) || ofKind(builtin.returns);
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

function checkText(node: Node | undefined, read: (text: string) => unknown, place: Place): void {
  const text = textOf(node);
  if (!node || text === undefined) return;
  try {
    read(text);
  } catch (error) {
    place.fault(messageOf(error), node.at);
  }
}

/** Gives the look-up's type, where the tools' schemas say more than its signature. */
function checkLookup({ name, args: [first, match] }: NodeOf<"call">, fields: Type, place: Place): Type | undefined {
  const named = first?.is === "list" ? first.items : first ? [first] : [];
  const tools = named.map((node) => checkTool(node, place));
  const result = types.union(tools.map((tool) => tool?.result ?? ANY));
  const isFind = name === "find" || name === "found";
  const matched = types.union(isFind ? [types.mapsWithin(result)] : tools.map((tool) => tool?.args ?? ANY));
  const owner = `the ${isFind ? "results" : "arguments"} of ${named.map(textOf).join(" or ")}`;
  if (match) report(neverMatches(matched, owner, fields), match, place);
  if (name === "results") return types.listOf(result);
  return name === "last" ? result : name === "find" ? matched : undefined;
}

function checkTool(node: Node, place: Place): { args: Type; result: Type } | undefined {
  const name = textOf(node);
  place.reads(name);
  if (name === undefined) return undefined;
  if (!place.tools.has(name)) place.fault(unknownTool(name, place.tools.keys()), node.at);
  return place.tools.get(name);
}
