// Turns the expressions and functions of one definition into programs, and gathers their faults.
import type { Fault, Path } from "../base/errors.ts";
import { type CheckContext, check, checkAs } from "./cel/check.ts";
import { compileNode } from "./cel/evaluate.ts";
import { type Node, ParseError, parse } from "./cel/syntax.ts";
import { ANY, ofKind, type ToolTypes, type Type } from "./cel/types.ts";
import type { Scope } from "./definition.ts";
import { type BOUND, type Program, VARIABLES } from "./frame.ts";
import { compileFunction } from "./functions.ts";
import { HELPERS } from "./helpers.ts";
import type { Kind } from "./values.ts";

/** YAML reads `require: false` and `limit: 500` as values, which are expressions too. */
export type Source = string | number | boolean | ((scope: Scope) => unknown);

/** The types of the variables that only some rules have. */
export type Bound = { [Name in (typeof BOUND)[number]]?: Type };

export type Reads = ReadonlySet<string> | "everything";

export type Compiled = { run: Program; type: Type; reads: Reads };

export function mergeReads(all: readonly Reads[]): Reads {
  return all.includes("everything") ? "everything" : new Set(all.flatMap((reads) => [...reads]));
}

const COMMON: Readonly<Record<string, Type>> = { input: ofKind("string"), context: ANY, now: ofKind("timestamp") };

const NOT_IN_SCOPE: Readonly<Record<string, string>> = {
  args: 'Only a guard on a tool has "args". A duty reads trigger.args.',
  tool: 'Only a guard on a tool has "tool".',
  answer: 'Only a guard on "$answer" has "answer".',
  trigger: 'Only a duty with "after" has "trigger".',
  item: 'Only the "with" and "when" of a duty with "each" have "item".',
};

/** Returned for a faulty expression. It never runs, since the caller throws the faults. */
const PLACEHOLDER: Compiled = { run: () => null, type: ANY, reads: new Set() };

export class Expressions {
  readonly lets = new Map<string, Program>();
  readonly #sources: ReadonlyMap<string, Source>;
  readonly #compiled = new Map<string, Compiled>();
  /** The names under `let` that are being compiled, outermost first. */
  readonly #inProgress: string[] = [];
  /** Shared by all expressions, since `when` can protect `require`. An empty string usually stands for "none". */
  readonly #tested = new Set([""]);
  readonly #boundInLets: Bound;
  readonly #tools: ToolTypes;
  readonly #faults: Fault[];

  /** Any rule may use a name under `let`, so `bound` must hold the variables of all the rules. */
  constructor(lets: Readonly<Record<string, Source>>, bound: Bound, tools: ToolTypes, faults: Fault[]) {
    this.#sources = new Map(Object.entries(lets).filter(([name]) => isUsableName(name, faults)));
    this.#boundInLets = bound;
    this.#tools = tools;
    this.#faults = faults;
    for (const [name, source] of this.#sources) this.lets.set(name, this.#compileLet(name, source).run);
  }

  compile(source: Source, path: Path, bound: Bound, kind?: Kind): Compiled {
    if (typeof source === "function") return { run: compileFunction(source), type: ANY, reads: "everything" };
    const before = this.#faults.length;
    const reads: Reads[] = [];
    const context = this.#checkContext(path, bound, reads);
    let tree: Node;
    try {
      tree = parse(String(source));
    } catch (error) {
      if (!(error instanceof ParseError)) throw error;
      context.fault(error.message, error.offset);
      return PLACEHOLDER;
    }
    const type = kind ? checkAs([kind], tree, context) : check(tree, context);
    return this.#faults.length > before ? PLACEHOLDER : { run: compileNode(tree), type, reads: mergeReads(reads) };
  }

  #checkContext(path: Path, bound: Bound, reads: Reads[]): CheckContext {
    const variables = new Map(Object.entries({ ...COMMON, ...bound }));
    return {
      tools: this.#tools,
      tested: this.#tested,
      names: [...variables.keys(), ...this.#sources.keys()],
      lookUp: (name) => {
        const source = this.#sources.get(name);
        if (source === undefined)
          return variables.get(name) ?? (VARIABLES.includes(name) ? NOT_IN_SCOPE[name] : undefined);
        if (this.#inProgress.includes(name)) {
          const cycle = [...this.#inProgress.slice(this.#inProgress.indexOf(name)), name];
          return `"${name}" is defined in terms of itself: ${cycle.join(" → ")}.`;
        }
        const compiled = this.#compileLet(name, source);
        reads.push(compiled.reads);
        return compiled.type;
      },
      reads: (tool) => reads.push(tool === undefined ? "everything" : new Set([tool])),
      fault: (message, offset) => this.#faults.push({ path, message, offset }),
    };
  }

  #compileLet(name: string, source: Source): Compiled {
    let compiled = this.#compiled.get(name);
    if (compiled) return compiled;
    this.#inProgress.push(name);
    compiled = this.compile(source, ["let", name], this.#boundInLets);
    this.#inProgress.pop();
    this.#compiled.set(name, compiled);
    return compiled;
  }
}

function isUsableName(name: string, faults: Fault[]): boolean {
  const isTaken = VARIABLES.includes(name) || Object.hasOwn(HELPERS, name);
  if (!isTaken && /^[A-Za-z_]\w*$/.test(name)) return true;
  const message = isTaken
    ? `"${name}" already has a meaning in rules. Choose another name.`
    : "A name has only letters, digits and underscores, and does not start with a digit.";
  faults.push({ path: ["let", name], atKey: true, message });
  return false;
}
