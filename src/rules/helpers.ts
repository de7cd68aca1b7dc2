// The helpers that Bylaw adds to CEL. Function rules get the same ones.
import { abbreviate, didYouMean } from "../base/text.ts";
import type { CallRecord } from "../log/history.ts";
import { type Frame, MissingLookup } from "./frame.ts";
import {
  article,
  Duration,
  exact,
  expect,
  finite,
  is,
  type Kind,
  kindOf,
  type OfKind,
  type Value,
  type ValueMap,
} from "./values.ts";

/** A parameter takes one kind, one of several, or any value. */
type Param = Kind | readonly Kind[] | "any";
type Arg<P> = P extends Kind ? OfKind<P> : P extends readonly Kind[] ? OfKind<P[number]> : Value;
type Args<Params, Optional> = Params extends readonly [infer First, ...infer Rest]
  ? [Arg<First>, ...Args<Rest, Optional>]
  : [Optional] extends [never]
    ? []
    : [Arg<Optional>?];

export type Builtin = {
  /** The kinds that each parameter takes, or `undefined` for any. */
  params: readonly (readonly Kind[] | undefined)[];
  required: number;
  returns: Kind | "any";
  run(frame: Frame, ...args: Value[]): Value;
};

export function builtin<const Params extends readonly Param[], const Optional extends Param = never>(
  signature: { takes: Params; optional?: Optional; returns: Kind | "any" },
  run: (frame: Frame, ...args: Args<Params, Optional>) => Value,
): Builtin {
  const { takes, optional, returns } = signature;
  const params = [...takes, ...(optional ? [optional] : [])].map((param: Param) =>
    param === "any" ? undefined : [param].flat(),
  );
  return { params, required: takes.length, returns, run: run as Builtin["run"] };
}

export function invoke(name: string, { params, required, run }: Builtin, frame: Frame, args: Value[]): Value {
  if (args.length < required) throw new Error(`${name}() needs more arguments.`);
  args.forEach((arg, i) => {
    const kinds = params[i];
    if (kinds && !kinds.includes(kindOf(arg))) throw new Error(wrongKind(name, kinds, kindOf(arg)));
  });
  return run(frame, ...args);
}

export function wrongKind(name: string, wanted: readonly Kind[], given: Kind): string {
  return `${name}() needs ${wanted.map(article).join(" or ")}, not ${article(given)}.`;
}

export function unknownTool(name: string, tools: Iterable<string>): string {
  const shown = abbreviate(name, 80);
  return `There is no tool "${shown}".${didYouMean(shown, tools)}`;
}

const TOOLS = ["string", "list"] as const;

/** Throws on an unknown name, which would otherwise look like a tool that was never called. */
function toolNames(frame: Frame, tools: string | readonly Value[]): string[] {
  const list = is("list", tools) ? tools : [tools];
  frame.meter.spend(list.length);
  return list.map((tool) => {
    const name = expect("string", tool, "A tool's name");
    if (!frame.setting.tools.has(name)) throw new Error(unknownTool(name, frame.setting.tools.keys()));
    return name;
  });
}

/** A helper of the form `name(tools, argsMatch?)`. */
function callLookup(returns: Kind | "any", run: (frame: Frame, tools: string[], args: ValueMap) => Value): Builtin {
  return builtin({ takes: [TOOLS], optional: "map", returns }, (frame, tools, args = {}) =>
    run(frame, toolNames(frame, tools), args),
  );
}

/** A helper of the form `name(tools, fields)`. */
function objectLookup(returns: Kind, run: (frame: Frame, tools: string[], fields: ValueMap) => Value): Builtin {
  return builtin({ takes: [TOOLS, "map"], returns }, (frame, tools, fields) =>
    run(frame, toolNames(frame, tools), fields),
  );
}

function latest(frame: Frame, tools: string[], args: ValueMap): CallRecord {
  const call = frame.evidence.latest(tools, args);
  if (!call) throw new MissingLookup({ tools, args });
  return call;
}

/** The helpers whose first argument names the tools that they read. */
export const LOOKUPS: Readonly<Record<string, Builtin>> = {
  last: callLookup("any", (frame, tools, args) => latest(frame, tools, args).result ?? null),
  called: callLookup(
    "boolean",
    (frame, tools, args) => frame.evidence.latest(tools, args) !== undefined || frame.miss({ tools, args }),
  ),
  age: callLookup("duration", (frame, tools, args) => {
    const { tool, endedAt } = latest(frame, tools, args);
    if (endedAt === undefined) throw new Error(`It is not known when ${tool} was called.`);
    return Duration.ofMs(frame.moment.now - endedAt);
  }),
  results: callLookup("list", (frame, tools, args) =>
    frame.evidence.successes(tools, args).map((call) => call.result ?? null),
  ),
  count: callLookup(
    "number",
    (frame, tools, args) => frame.evidence.successes(tools, args).length || Number(frame.miss({ tools, args })),
  ),
  attempts: callLookup("number", (frame, tools, args) => frame.evidence.attempts(tools, args)),
  find: objectLookup("map", (frame, tools, fields) => {
    const found = frame.evidence.find(tools, fields);
    if (!found) throw new MissingLookup({ tools, fields });
    return found;
  }),
  found: objectLookup(
    "boolean",
    (frame, tools, fields) => frame.evidence.find(tools, fields) !== undefined || frame.miss({ tools, fields }),
  ),
};

export const HELPERS: Readonly<Record<string, Builtin>> = {
  ...LOOKUPS,
  seen: builtin({ takes: [["string", "number", "boolean", "null"]], returns: "boolean" }, (frame, leaf) =>
    frame.evidence.seen(leaf),
  ),
  said: builtin({ takes: [["string", "number"]], returns: "boolean" }, (frame, token) => frame.evidence.said(token)),
  sum: builtin({ takes: ["list"], returns: "number" }, (frame, list) => {
    frame.meter.spend(list.length);
    let total = 0;
    for (const item of list) {
      const number = expect("number", item, "An item of sum()");
      total = exact(finite(total + number), total, number);
    }
    return total;
  }),
  range: builtin({ takes: ["number"], returns: "list" }, (frame, length) => {
    if (!Number.isInteger(length)) throw new Error("range() needs a whole number.");
    frame.meter.spend(Math.max(length, 0));
    return Array.from({ length }, (_, i) => i);
  }),
};
