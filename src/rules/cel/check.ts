// Finds the faults in an expression before it runs, and learns which tools it reads.
import { messageOf } from "../../base/errors.ts";
import { didYouMean } from "../../base/text.ts";
import { type Builtin, LOOKUPS, unknownTool, wrongKind } from "../helpers.ts";
import { article, type Kind } from "../values.ts";
import { builtinFor, compilePattern, FUNCTIONS, METHODS, TYPE_NAMES } from "./library.ts";
import { MACROS, type Node, type NodeOf } from "./syntax.ts";
import { parseDuration, parseTimestamp } from "./time.ts";
import * as types from "./types.ts";
import { ANY, ofKind, type Type } from "./types.ts";

export type ToolTypes = ReadonlyMap<string, { args: Type; result: Type }>;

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

export function check(node: Node, place: Place): Type {
  switch (node.is) {
    case "literal":
      return ofKind(node.value === null ? "null" : (typeof node.value as Kind));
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
      return types.listOf(types.union(node.items.map((item) => check(item, place))));
    case "map":
      for (const part of node.entries.flat()) check(part, place);
      return ofKind("map");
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
  const given = misfit(type, wanted);
  if (!given) return type;
  place.fault(`This must be ${wanted.map(article).join(" or ")}, but it is ${article(given)}.`, node.at);
  return ANY;
}

/** The kind that the value is, if it cannot be any of those wanted. */
function misfit(type: Type, wanted: readonly Kind[] | undefined): Kind | undefined {
  const kinds = types.kindsOf(type);
  return wanted && kinds && !kinds.some((kind) => wanted.includes(kind)) ? kinds[0] : undefined;
}

function withLocal(place: Place, name: string, type: Type): Place {
  return { ...place, locals: new Map(place.locals).set(name, type) };
}

function checkName({ name, at }: NodeOf<"name">, place: Place): Type {
  const found = place.locals?.get(name) ?? place.lookUp(name);
  if (typeof found === "object") return found;
  if (Object.hasOwn(TYPE_NAMES, name)) return ofKind("string");
  const cure =
    didYouMean(name, [...(place.locals?.keys() ?? []), ...place.names]) || " If it is text, put it in quotes.";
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
  return name === undefined ? types.partsOf(type) : checkField(type, target.text, name, key.at, place);
}

function checkField(type: Type, owner: string, name: string, at: number, place: Place): Type {
  const field = types.fieldOf(type, name);
  if (!field) place.fault(noField(type, owner, name), at);
  return field ?? ANY;
}

export function noField(type: Type, owner: string, name: string): string {
  const kind = misfit(type, ["map"]);
  if (kind) return `${owner} is ${article(kind)}, so it has no field "${name}".`;
  const names = types.fieldNames(type);
  const cure = didYouMean(name, names) || (names.length > 0 ? ` It has ${names.join(", ")}.` : "");
  return `There is no field "${name}" in ${owner}.${cure}`;
}

/** Why a value of this type can never be this string, if so. A misspelt choice would quietly be unequal. */
export function noChoice(type: Type, owner: string, text: string): string | undefined {
  const choices = types.choicesOf(type);
  if (!choices || choices.includes(text)) return undefined;
  return `${owner} is never "${text}".${didYouMean(text, choices) || ` It is one of ${choices.join(", ")}.`}`;
}

function checkChoice(type: Type, owner: string, node: Node, place: Place): void {
  const text = textOf(node);
  const problem = text === undefined ? undefined : noChoice(type, owner, text);
  if (problem) place.fault(problem, node.at);
}

function checkLoop(node: NodeOf<"loop">, place: Place): Type {
  const item = types.itemsOf(checkAs(["list", "map"], node.target, place));
  const inner = withLocal(place, node.variable, item);
  if (node.test) checkAs(["boolean"], node.test, inner);
  if (node.pick) return types.listOf(check(node.pick, inner));
  return node.macro === "filter" ? types.listOf(item) : BOOLEAN;
}

function checkBinary({ operator, left, right }: NodeOf<"binary">, place: Place): Type {
  if (operator === "*" || operator === "/" || operator === "%") {
    for (const side of [left, right]) checkAs(["number"], side, place);
    return ofKind("number");
  }
  const a = check(left, place);
  if (operator === "in") {
    checkAs(["list", "map"], right, place);
    if (right.is === "list") for (const item of right.items) checkChoice(a, left.text, item, place);
    return BOOLEAN;
  }
  const b = check(right, place);
  if (operator === "+" || operator === "-") {
    const isNumeric = [a, b].some((type) => types.kindsOf(type)?.join() === "number");
    return isNumeric ? ofKind("number") : ANY;
  }
  const kinds = types.kindsOf(a);
  const other = misfit(b, kinds);
  if (kinds?.[0] && other && other !== "null" && kinds[0] !== "null") {
    const cure = [other, ...kinds].includes("duration") ? ' Write a duration as duration("5m").' : "";
    place.fault(`Cannot compare ${article(kinds[0])} with ${article(other)}.${cure}`, right.at);
  } else if (operator === "==" || operator === "!=") {
    checkChoice(a, left.text, right, place);
    checkChoice(b, right.text, left, place);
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
    const kind = misfit(given[i] ?? ANY, wanted);
    if (wanted && kind) place.fault(wrongKind(name, wanted, kind), arg.at);
  });
  if (name === "seen") place.reads();
  if (name === "matches") checkText(args[1], compilePattern, place);
  if (name === "duration") checkText(args[0], parseDuration, place);
  if (name === "timestamp") checkText(args[0], parseTimestamp, place);
  return (Object.hasOwn(LOOKUPS, name) && checkLookup(node, place)) || ofKind(builtin.returns);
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
function checkLookup({ name, args: [first, match] }: NodeOf<"call">, place: Place): Type | undefined {
  const named = first?.is === "list" ? first.items : first ? [first] : [];
  const tools = named.map((node) => checkTool(node, place));
  const result = types.union(tools.map((tool) => tool?.result ?? ANY));
  const isFind = name === "find" || name === "found";
  const matched = types.union(isFind ? [types.mapsWithin(result)] : tools.map((tool) => tool?.args ?? ANY));
  const owner = `the ${isFind ? "results" : "arguments"} of ${named.map(textOf).join(" or ")}`;
  for (const [key, value] of match?.is === "map" ? match.entries : []) {
    const field = textOf(key);
    if (field !== undefined) checkChoice(checkField(matched, owner, field, key.at, place), field, value, place);
  }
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
