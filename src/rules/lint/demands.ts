// What one rule demands of a call, in parts that a warning can quote.
import type { Path } from "../../base/errors.ts";
import { abbreviate } from "../../base/text.ts";
import { type Node, parse, withoutStrings } from "../cel/syntax.ts";
import type { Source } from "../expressions.ts";
import type { GuardSource } from "../parse.ts";
import { all, any, type Formula } from "./formula.ts";
import type { Simplify } from "./simplify.ts";
import { Translator } from "./translate.ts";

/** `path` and `offset` are where `text` is written. */
export type Demand = { formula: Formula; text: string; rule?: string; path: Path; offset?: number };

/** Limits count in billionths, so an amount may be a little over `max` and still fit. */
const ROUNDING = 2e-9;

export class Demands {
  readonly #rule: GuardSource;
  readonly #path: Path;
  readonly #simplify: Simplify;
  readonly #translator: Translator;

  /** `hasSubAgents` is whether the agent has any. */
  constructor(rule: GuardSource, path: Path, simplify: Simplify, hasSubAgents: boolean) {
    this.#rule = rule;
    this.#path = path;
    this.#simplify = simplify;
    this.#translator = new Translator({
      runOnly: rule.scope === "run",
      hasSubAgents: hasSubAgents && rule.inherit === true,
    });
  }

  /** For the condition to be true. There are none for a function, which cannot be read. */
  of(key: "when" | "require"): Demand[] {
    const node = treeOf(this.#rule[key]);
    return node ? operandsOf(node, "and").map((part) => this.toGive(part, true, [...this.#path, key])) : [];
  }

  /** For the guard not to deny the call. */
  toPass(): Demand[] {
    const demands = [...this.of("require"), ...this.#ofLimit()];
    const [first] = demands;
    if (!first || this.#rule.when === undefined) return demands;
    const when = treeOf(this.#rule.when);
    if (!when) return [];
    const { path } = first;
    const [skipped, applies] = [this.toGive(when, false, path), this.toGive(when, true, path)];
    const formula = any([skipped.formula, formulaOf([applies, ...demands])]);
    const required = demands.map(({ text }) => text).join(" && ");
    const text = required === "false" ? `the ban on ${applies.text}` : `${required} when ${applies.text}`;
    return [{ ...first, formula, text }];
  }

  /** For a part of an expression to give `result`. */
  toGive(node: Node, result: boolean, path: Path, locals?: readonly string[]): Demand {
    const formula = this.#translator.gives(this.#simplify(node, locals), result);
    return { formula, text: quote(node), rule: this.#rule.id, path, offset: node.at };
  }

  #ofLimit(): Demand[] {
    const { id, limit } = this.#rule;
    const [sum, max] = [treeOf(limit?.sum ?? 1), treeOf(limit?.max)];
    const most = max && this.#simplify(max);
    if (!sum || most?.is !== "literal" || typeof most.value !== "number") return [];
    const formula = this.#translator.within(this.#simplify(sum), {
      isNumber: true,
      min: 0,
      max: most.value + ROUNDING,
    });
    const text = `the limit of ${most.value}${limit?.sum === undefined ? "" : ` on ${quote(sum)}`}`;
    return [{ formula, text, rule: id, path: [...this.#path, "limit"] }];
  }
}

export function formulaOf(demands: readonly Demand[]): Formula {
  return all(demands.map(({ formula }) => formula));
}

export function treeOf(source: Source | undefined): Node | undefined {
  return source === undefined || typeof source === "function" ? undefined : parse(String(source));
}

/** The parts of a chain such as `a && b && c`. */
export function operandsOf(node: Node, operator: "and" | "or"): Node[] {
  return node.is === operator ? [node.left, node.right].flatMap((side) => operandsOf(side, operator)) : [node];
}

/** A node's text starts and ends at an operand, so it may lack the brackets around those. They are put back. */
export function quote({ text }: Node): string {
  let [open, unopened] = [0, 0];
  for (const char of withoutStrings(text)) {
    if (char === "(") open++;
    else if (char === ")" && open > 0) open--;
    else if (char === ")") unopened++;
  }
  return abbreviate("(".repeat(unopened) + text.replace(/\s+/g, " ") + ")".repeat(open), 100);
}
