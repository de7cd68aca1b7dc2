// How a function of the rule language is declared and called.
import type { Frame } from "./frame.ts";
import { article, type Kind, kindOf, type OfKind, type Value } from "./values.ts";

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
  /** Whether it takes any number of further arguments, of any kind. */
  isVariadic?: boolean;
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
