// Parses CEL into a syntax tree with cel-js. Evaluation is Bylaw's own, because rules need JSON's one kind of number,
// every string as an ordinary key, regular expressions that cannot backtrack, and a bound on cost.
import type * as Cel from "@marcbachmann/cel-js";
import { loadCel } from "../../base/packages.cjs";

export type Operator = Cel.BinaryOperator;
export type Macro = "all" | "exists" | "exists_one" | "filter" | "map";

/** `at` is the offset to point at in a fault, and `text` is the node's source. */
export type Node = { at: number; text: string } & (
  | { is: "literal"; value: null | boolean | number | string }
  | { is: "name"; name: string }
  | { is: "member" | "has"; target: Node; key: Node }
  /** A method's receiver is its first argument. */
  | { is: "call"; name: string; method: boolean; args: Node[] }
  | { is: "list"; items: Node[] }
  | { is: "map"; entries: [key: Node, value: Node][] }
  /** `test` is the predicate, and `pick` is the expression that `map` applies to each item. */
  | { is: "loop"; macro: Macro; target: Node; variable: string; test?: Node; pick?: Node }
  | { is: "bind"; variable: string; value: Node; body: Node }
  | { is: "not" | "negate"; operand: Node }
  | { is: "binary"; operator: Operator; left: Node; right: Node }
  | { is: "and" | "or"; left: Node; right: Node }
  | { is: "choice"; test: Node; yes: Node; no: Node }
);
export type NodeOf<Tag extends Node["is"]> = Node & { is: Tag };

export function childrenOf(node: Node): Node[] {
  return Object.values(node).flat(2).filter(isNode);
}

/** A copy with each direct child replaced. */
export function mapChildren(node: Node, change: (child: Node) => unknown): Node {
  const visit = (part: unknown): unknown =>
    Array.isArray(part) ? part.map(visit) : isNode(part) ? change(part) : part;
  return Object.fromEntries(Object.entries(node).map(([key, part]) => [key, visit(part)])) as Node;
}

function isNode(part: unknown): part is Node {
  return typeof part === "object" && part !== null;
}

export const MACROS: readonly string[] = ["all", "exists", "exists_one", "filter", "map"] satisfies Macro[];

export class ParseError extends Error {
  readonly offset: number;

  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

const STRING = /("""|'''|"|')(?:\\.|[^\\])*?\1/gs;

/** CEL allows comments, but YAML may join the next line onto one, and in Python `n // 2` is a division. */
const NO_COMMENTS = 'Rules have no "//" comments, since one could hide the rest of the rule. To divide, write "/".';

let parser: Cel.Environment | undefined;

/** Throws a `ParseError`. */
export function parse(source: string): Node {
  parser ??= new (loadCel().Environment)({ limits: { maxAstNodes: 2000 } });
  const code = withoutStrings(source);
  if (code.includes("//")) throw new ParseError(NO_COMMENTS, code.indexOf("//"));
  let ast: Cel.ASTNode;
  try {
    ast = parser.parse(source).ast;
  } catch (error) {
    const word = /(?<![.\w])(and|or|not)\b/i.exec(code);
    if (word) throw new ParseError(`Syntax error. Write &&, || and ! for "and", "or" and "not".`, word.index);
    const { summary, range } = error as Cel.ParseError;
    throw new ParseError(`Syntax error. ${explain(summary)}.`, Math.min(range?.start ?? 0, source.length));
  }
  return convert(ast);
}

/** The source with spaces in place of its strings. */
export function withoutStrings(source: string): string {
  return source.replace(STRING, (text) => " ".repeat(text.length));
}

const PUNCTUATION: Readonly<Record<string, string>> = {
  EOF: "end of the expression",
  IDENTIFIER: "a name",
  RPAREN: '")"',
  RBRACKET: '"]"',
  RBRACE: '"}"',
  COLON: '":"',
  COMMA: '","',
};

function explain(summary: string): string {
  const plain = summary.replace(/\b[A-Z]{3,}\b/g, (token) => PUNCTUATION[token] ?? token.toLowerCase());
  return plain.endsWith(": =") ? `${plain}. Compare with == or !=` : plain;
}

function convert(ast: Cel.ASTNode): Node {
  const span = { at: ast.pos, text: ast.input.slice(ast.start, ast.end) };
  switch (ast.op) {
    case "value":
      return { ...span, is: "literal", value: literal(ast.args, ast.pos) };
    case "id":
      return { ...span, is: "name", name: ast.args };
    case ".":
    case ".?":
      return {
        ...span,
        is: "member",
        target: convert(ast.args[0]),
        key: { ...span, is: "literal", value: ast.args[1] },
      };
    case "[]":
    case "[?]":
      return { ...span, is: "member", target: convert(ast.args[0]), key: convert(ast.args[1]) };
    case "call":
      return convertCall(span, ast.args[0], ast.args[1].map(convert));
    case "rcall": {
      const [name, receiver, args] = ast.args;
      const at = ast.input.indexOf(name, receiver.end);
      return convertMethod({ ...span, at }, name, convert(receiver), args.map(convert));
    }
    case "list":
      return { ...span, is: "list", items: ast.args.map(convert) };
    case "map":
      return { ...span, is: "map", entries: ast.args.map(([key, value]) => [convert(key), convert(value)]) };
    case "!_":
    case "-_":
      return { ...span, is: ast.op === "!_" ? "not" : "negate", operand: convert(ast.args) };
    case "&&":
    case "||":
      return { ...span, is: ast.op === "&&" ? "and" : "or", left: convert(ast.args[0]), right: convert(ast.args[1]) };
    case "?:":
      return {
        ...span,
        is: "choice",
        test: convert(ast.args[0]),
        yes: convert(ast.args[1]),
        no: convert(ast.args[2]),
      };
    default:
      return { ...span, is: "binary", operator: ast.op, left: convert(ast.args[0]), right: convert(ast.args[1]) };
  }
}

type Span = Pick<Node, "at" | "text">;

function literal(value: unknown, at: number): NodeOf<"literal">["value"] {
  if (value instanceof Uint8Array) throw new ParseError("Rules have no bytes. Use a string.", at);
  if (value === null || typeof value === "string" || typeof value === "boolean" || typeof value === "number")
    return value;
  const number = Number(value);
  if (Number.isSafeInteger(number)) return number;
  throw new ParseError(`${value} is too large to be exact. Compare it as a string.`, at);
}

function convertCall(span: Span, name: string, args: Node[]): Node {
  if (name !== "has") return { ...span, is: "call", name, method: false, args };
  const [member] = args;
  if (args.length !== 1 || member?.is !== "member") throw new ParseError("Write has(object.field).", span.at);
  return { ...span, is: "has", target: member.target, key: member.key };
}

function convertMethod(span: Span, name: string, target: Node, args: Node[]): Node {
  const [first, second, third] = args;
  const variable = first?.is === "name" ? first.name : undefined;
  if (name === "bind" && target.text === "cel" && variable && second && third && args.length === 3) {
    return { ...span, is: "bind", variable, value: second, body: third };
  }
  if (!MACROS.includes(name)) return { ...span, is: "call", name, method: true, args: [target, ...args] };
  if (!variable || !second || args.length > (name === "map" ? 3 : 2)) {
    throw new ParseError(`Write list.${name}(x, an expression of x).`, span.at);
  }
  const body = third ? { test: second, pick: third } : name === "map" ? { pick: second } : { test: second };
  return { ...span, is: "loop", macro: name as Macro, target, variable, ...body };
}
