// Turns a simplified expression into the formula for one of its results. An error is neither true nor false.

import { fingerprint } from "../../base/hash.ts";
import { memoise } from "../../base/memoise.ts";
import { childrenOf, mapChildren, type Node, type NodeOf } from "../cel/syntax.ts";
import { parseDuration, parseTimestamp } from "../cel/time.ts";
import { all, any, type Formula } from "./formula.ts";
import { includes, intersect, type Range, type Scalar } from "./range.ts";
import { literalsOf } from "./simplify.ts";

/** Which calls a rule's look-ups read. With `hasSubAgents`, those may be of tools that other rules bind. */
export type View = { runOnly: boolean; hasSubAgents: boolean };

/** The variables that are the same for every rule on one call, whatever its view. */
const SHARED = ["args", "tool", "answer", "context"];
const COUNTS = ["size", "count", "attempts"];
const FAIL_WITHOUT_CALL = ["last", "age", "find"];

const MIRRORED: Readonly<Record<string, string>> = { "<": ">", "<=": ">=", ">": "<", ">=": "<=" };
const NEGATED: Readonly<Record<string, string>> = { "<": ">=", "<=": ">", ">": "<=", ">=": "<" };

export class Translator {
  readonly #view: View;
  // A name under `let` is one node however often it is read, so each is worked out once.
  readonly #whenTrue = memoise((node: Node) => this.#translate(node, true));
  readonly #whenFalse = memoise((node: Node) => this.#translate(node, false));
  readonly #subjectOf = memoise((node: Node) => this.#identify(node));
  readonly #lookUpsIn = memoise((node: Node) => this.#findLookUps(node));

  constructor(view: View) {
    this.#view = view;
  }

  /** What must be so for the condition to give `result`. */
  gives(node: Node, result: boolean): Formula {
    return result ? this.#whenTrue(node) : this.#whenFalse(node);
  }

  /** What must be so for the expression to have a value in `range`. */
  within(node: Node, range: Range): Formula {
    if (node.is === "literal") return includes(range, node.value);
    const isCount = node.is === "call" && COUNTS.includes(node.name);
    const bound = {
      subject: this.#subjectOf(node),
      range: isCount ? intersect(range, { isNumber: true, isWhole: true, min: 0 }) : range,
      argument: argumentAt(node),
    };
    const [lookUp, withNoCall] = testForCall(node) ?? [];
    return all([
      bound,
      this.#lookUpsIn(node),
      node.is !== "member" || { subject: this.#subjectOf({ ...node, is: "has" }), range: { oneOf: [true] } },
      !lookUp || includes(range, withNoCall ?? null) || this.#after(lookUp),
    ]);
  }

  #translate(node: Node, result: boolean): Formula {
    switch (node.is) {
      case "not":
        return this.gives(node.operand, !result);
      case "and":
      case "or": {
        const sides = [this.gives(node.left, result), this.gives(node.right, result)];
        return (node.is === "and") === result ? all(sides) : any(sides);
      }
      case "choice":
        return any([
          all([this.gives(node.test, true), this.gives(node.yes, result)]),
          all([this.gives(node.test, false), this.gives(node.no, result)]),
        ]);
      default: {
        const [subject, range] = (node.is === "binary" && comparison(node, result)) || [node, { oneOf: [result] }];
        return this.within(subject, range);
      }
    }
  }

  /** Two nodes with one name have one value in the check of a call. */
  #identify(node: Node): string {
    const dependsOnView = node.is === "name" ? !SHARED.includes(node.name) : node.is === "call" && node.name !== "size";
    // `type(1)` is not `type(1.0)`.
    const text = node.is === "literal" && typeof node.value === "number" ? node.text : "";
    // `size(a)` is `a.size()`.
    const form = { ...mapChildren(node, this.#subjectOf), at: 0, text, method: false };
    return fingerprint([form, dependsOnView && this.#view]);
  }

  /** The calls without which working the node out is an error. */
  #findLookUps(node: Node): Formula {
    const own = node.is !== "call" || !FAIL_WITHOUT_CALL.includes(node.name) || this.#after(node);
    return all([own, ...alwaysEvaluated(node).map(this.#lookUpsIn)]);
  }

  #after({ args: [tools] }: NodeOf<"call">): Formula {
    const labels = tools && (tools.is === "literal" ? [tools.value] : literalsOf(tools));
    return !labels || this.#view.hasSubAgents || { after: labels.map(String) };
  }
}

/** For a comparison with a constant: what is compared, and the values for which the comparison gives `result`. */
function comparison({ operator, left, right }: NodeOf<"binary">, result: boolean): [Node, Range] | undefined {
  const among = (values: Scalar[], isAmong: boolean): Range => (isAmong ? { oneOf: values } : { noneOf: values });
  if (operator === "in") {
    const values = literalsOf(right);
    return values && [left, among(values, result)];
  }
  const [subject, constant] = right.is === "literal" || numberIn(right) !== undefined ? [left, right] : [right, left];
  if (operator === "==" || operator === "!=")
    return constant.is === "literal" ? [subject, among([constant.value], (operator === "==") === result)] : undefined;
  const value = numberIn(constant);
  const written = subject === left ? operator : (MIRRORED[operator] ?? "");
  const order = result ? written : NEGATED[written];
  if (value === undefined || !order || !(order in NEGATED)) return undefined;
  const edge = order.startsWith("<") ? { max: value } : { min: value };
  // A time is bounded as `duration(subject)` or `timestamp(subject)`, so that it is not taken for a plain number.
  const bounded = constant.is === "call" ? { ...constant, args: [subject] } : subject;
  return [bounded, { isNumber: true, ...edge, noneOf: order.endsWith("=") ? [] : [value] }];
}

/** The value of a constant number, or the milliseconds of a constant duration or timestamp. */
function numberIn(node: Node): number | undefined {
  if (node.is === "literal") return typeof node.value === "number" ? node.value : undefined;
  const [text] = node.is === "call" ? node.args : [];
  if (node.is !== "call" || text?.is !== "literal" || typeof text.value !== "string") return undefined;
  try {
    if (node.name === "duration") return Number(parseDuration(text.value).ns) / 1e6;
    return node.name === "timestamp" ? parseTimestamp(text.value).getTime() : undefined;
  } catch {
    // The rules may first test for a string that is no time, as in `limit != "never"`.
    return undefined;
  }
}

function argumentAt(node: Node): string[] | undefined {
  if (node.is === "name") return node.name === "args" ? [] : undefined;
  if (node.is !== "member" || node.key.is !== "literal" || typeof node.key.value !== "string") return undefined;
  return argumentAt(node.target)?.concat(node.key.value);
}

/** If the node tests whether a call was made: the look-up, and the node's value where there is no such call. */
function testForCall(node: Node): [NodeOf<"call">, Scalar] | undefined {
  if (node.is !== "call") return undefined;
  const [first] = node.args;
  if (node.name === "size" && first?.is === "call" && first.name === "results") return [first, 0];
  if (node.name === "count" || node.name === "attempts") return [node, 0];
  return node.name === "called" || node.name === "found" ? [node, false] : undefined;
}

/** The children whose error is the node's error. */
function alwaysEvaluated(node: Node): Node[] {
  if (node.is === "and" || node.is === "or") return [];
  if (node.is === "choice") return [node.test];
  return node.is === "loop" ? [node.target] : childrenOf(node);
}
