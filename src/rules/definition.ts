// Rules as people write them.
import type { Json, JsonObject } from "../base/json.ts";

type AnyTools = Readonly<Record<string, { run(args: never, ctx: never): unknown }>>;
type NameOf<Tools> = keyof Tools & string;
type ArgsOf<Tool> = Tool extends { run(args: infer Args, ctx: never): unknown }
  ? [Args] extends [never]
    ? JsonObject
    : unknown extends Args
      ? JsonObject
      : Args
  : JsonObject;

type OneOrMore<Name> = Name | readonly Name[];
type Match = Readonly<Record<string, unknown>>;

/**
 * The argument of a rule written as a function. It has the names that CEL has, and every value is frozen. A look-up
 * that finds nothing throws, which denies the call. Result types, as in `last<Order>("get_order")`, are not checked.
 */
export type Scope<Args = JsonObject, Name extends string = string> = {
  /** The pending call. In a guard on one tool, this is what the tool would get. Elsewhere it is the JSON form of that. */
  readonly args: Args;
  readonly tool: Name;
  /** In a guard on `$answer`: the text, or the parsed value where the agent has an `output` schema. */
  readonly answer: Json;
  /** In a duty with `after`. */
  readonly trigger: { readonly args: Args; readonly result: Json };
  /** In a duty with `each`. */
  readonly item: Json;
  readonly input: string;
  readonly context: JsonObject;
  readonly now: Date;
  last<Result = Json>(tools: OneOrMore<Name>, argsMatch?: Match): Result;
  called(tools: OneOrMore<Name>, argsMatch?: Match): boolean;
  /** In milliseconds. */
  age(tools: OneOrMore<Name>, argsMatch?: Match): number;
  results<Result = Json>(tools: OneOrMore<Name>, argsMatch?: Match): Result[];
  count(tools: OneOrMore<Name>, argsMatch?: Match): number;
  attempts(tools: OneOrMore<Name>, argsMatch?: Match): number;
  find<Found = JsonObject>(tools: OneOrMore<Name>, fields: Match): Found;
  found(tools: OneOrMore<Name>, fields: Match): boolean;
  seen(value: unknown): boolean;
  said(value: unknown): boolean;
  sum(list: readonly number[]): number;
  range(n: number): number[];
  /** The names under `let`. */
  readonly [name: string]: unknown;
};

/** CEL, or a pure, synchronous function. */
type Expression<S, Value = unknown> = string | ((scope: S) => Value);
type Condition<S> = Expression<S, boolean> | boolean;

type Common<S> = {
  id: string;
  when?: Condition<S>;
  /** What the model is told. */
  message?: string;
  /** Whether look-ups read the whole thread, as they do by default, or only this run. */
  scope?: "thread" | "run";
};

/** A guard has exactly one of `require`, `judge` and `approve`. */
type Guard<On, S> = Common<S> & {
  on: On;
  require?: Condition<S>;
  /** A sentence that the reviewer model checks the call against. */
  judge?: string;
  approve?: true;
  /** How long an approval may stay pending before the call is denied. */
  expiresMs?: number;
  /** `warn` logs a breach and lets the call through. */
  mode?: "enforce" | "warn";
};

type Duty<Name, S> = Common<S> & {
  on?: undefined;
  call: Name;
  /** Without it, the call is required from the start of each run. */
  after?: OneOrMore<Name>;
  /** One call is required for each `item` of this list. */
  each?: Expression<S, unknown> | readonly Json[];
  /** Literal arguments. */
  args?: JsonObject;
  /** Computed arguments. */
  with?: Readonly<Record<string, Expression<S>>>;
};

type Untyped<Tools> = Scope<JsonObject, NameOf<Tools>>;

/** Where the tools' names are known, a guard on one of them knows the type of its `args`. */
export type Rule<Tools extends AnyTools = AnyTools> =
  string extends NameOf<Tools>
    ? Guard<OneOrMore<string>, Scope> | Duty<string, Scope>
    :
        | { [Name in NameOf<Tools>]: Guard<Name, Scope<ArgsOf<Tools[Name]>, NameOf<Tools>>> }[NameOf<Tools>]
        | Guard<"*" | "$answer" | readonly (NameOf<Tools> | "$answer")[], Untyped<Tools>>
        | Duty<NameOf<Tools>, Untyped<Tools>>;

export type RuleOptions<Tools extends AnyTools = AnyTools> = {
  rules?: readonly Rule<Tools>[];
  /** Named values that any expression can use. Each is evaluated only when it is read. */
  let?: Readonly<Record<string, Expression<Untyped<Tools>> | number | boolean>>;
  /** The answer's fields, from this run's calls. The run is done once all resolve and no duty is outstanding. */
  outputFrom?: Readonly<Record<string, Expression<Untyped<Tools>>>>;
};
