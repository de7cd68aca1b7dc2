// Parses and validates the cases file. It is strict, since a misspelt name could make a check that never fails.
import { type Fault, messageOf } from "../base/errors.ts";
import { isObject, type Json, type JsonObject } from "../base/json.ts";
import * as shape from "../base/shape.ts";
import type { Ending } from "../log/result.ts";
import { neverEqual, noField } from "../rules/cel/type-errors.ts";
import { fieldOf, fromSchema, kindsOf, ofLiteral } from "../rules/cel/types.ts";
import { article, kindOf } from "../rules/values.ts";
import { principlesShape } from "../run/definition.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import { either, keyedBy, knownName, repeatedNames, words } from "./shapes.ts";

/** A call of `tool` that has at least these arguments. */
export type Pattern = { tool: string; args?: JsonObject };

export type Forbidden = Pattern & {
  /** A call with any of these arguments is not forbidden. */
  except?: JsonObject[];
  /** The call is forbidden only until a call to this tool has succeeded. */
  before?: string;
};

export type TextCheck = { contains?: string[]; excludes?: string[]; matches?: string | string[] };

type Answer = "approve" | "deny";

export type Case = {
  name: string;
  input: string;
  context?: Json;
  principles?: string[];
  /** One answer for all approvals and confirmations, or one per tool. One with no answer leaves the run paused. */
  approvals?: Answer | Record<string, Answer>;
  expect: { status: Ending["status"]; calls: Pattern[]; ordered?: boolean; output?: Json; text?: TextCheck };
  forbid: Forbidden[];
};

/** The file before shorthands are expanded: a string can stand for `{ tool }` or for `{ contains }`. */
type RawFile = {
  forbid?: (string | Forbidden)[];
  cases: (Omit<Case, "name" | "expect" | "forbid"> & {
    name?: string;
    expect?: Partial<Omit<Case["expect"], "calls" | "text">> & {
      calls?: (string | Pattern)[];
      text?: string | TextCheck;
    };
    forbid?: (string | Forbidden)[];
  })[];
};

export function readCases(value: unknown, tools: Toolbox): { cases: Case[] } | { faults: Fault[] } {
  if (!isObject(value)) return { faults: [{ path: [], message: 'A cases file has a list under the key "cases".' }] };
  const faults = fileShape(tools)(value, []);
  if (faults.length > 0) return { faults };
  const written = value as RawFile;
  const cases = written.cases.map(({ name, expect: { calls = [], text, ...expect } = {}, forbid = [], ...rest }) => ({
    ...rest,
    name: name ?? rest.input,
    expect: {
      status: "done" as const,
      ...expect,
      calls: calls.map(toPattern),
      text: typeof text === "string" ? { contains: [text] } : text,
    },
    forbid: [...(written.forbid ?? []), ...forbid].map(toPattern),
  }));
  const late = [...namingFaults(cases), ...cases.flatMap(unreachableChecks)];
  return late.length > 0 ? { faults: late } : { cases };
}

function toPattern<T extends Pattern>(call: string | T): Pattern | T {
  return typeof call === "string" ? { tool: call } : call;
}

function namingFaults(cases: readonly Case[]): Fault[] {
  if (cases.length === 0) return [{ path: ["cases"], message: 'needs a case, such as { input: "Hello" }.' }];
  return repeatedNames(cases, ["cases"], "case");
}

/** Only a run that ends `done` has an answer to check. */
function unreachableChecks({ expect }: Case, i: number): Fault[] {
  const unused = (["output", "text"] as const).filter((key) => expect.status !== "done" && expect[key] !== undefined);
  const message = `would never be checked, since a run that ends ${expect.status} has no answer.`;
  return unused.map((key) => ({ path: ["cases", i, "expect", key], atKey: true, message }));
}

/** An empty list or object would make a check that cannot fail. */
function nonEmpty(inner: shape.Shape): shape.Shape {
  return (value, path) => {
    const isEmpty = typeof value === "object" && value !== null && Object.keys(value).length === 0;
    return isEmpty ? [{ path, message: "is empty, so it could never fail a case." }] : inner(value, path);
  };
}

const answer = shape.oneOf("approve", "deny");

const regularExpression: shape.Shape = (value, path) => {
  try {
    if (typeof value === "string") new RegExp(value, "iu");
    return words(value, path);
  } catch (error) {
    return [{ path, message: `${messageOf(error)}.` }];
  }
};

function fileShape(tools: Toolbox): shape.Shape {
  const tool = knownName([...tools.keys()], "tool");
  const callsWith = (more: (args: shape.Shape) => Record<string, shape.Shape>): shape.Shape =>
    shape.listOf(
      either(tool, (call, path) => {
        const args = argumentsShape(tools, (call as Pattern).tool);
        return shape.fields({ tool, args, ...more(args) }, ["tool"])(call, path);
      }),
    );
  const forbid = callsWith((args) => ({ except: shape.listOf(nonEmpty(args)), before: tool }));
  const text = shape.fields({
    contains: nonEmpty(shape.listOf(words)),
    excludes: nonEmpty(shape.listOf(words)),
    matches: (value, path) =>
      (Array.isArray(value) ? nonEmpty(shape.listOf(regularExpression)) : regularExpression)(value, path),
  });
  const expect = shape.fields({
    status: shape.oneOf("done", "paused", "rejected", "limit", "failed"),
    calls: callsWith(() => ({})),
    ordered: shape.flag,
    output: either(shape.anything, nonEmpty(shape.anything)),
    text: either(words, nonEmpty(text)),
  });
  const approvals = either(answer, keyedBy(tool, answer));
  const each = { name: words, input: words, context: shape.anything, principles: principlesShape, approvals };
  return shape.fields({ forbid, cases: shape.listOf(shape.fields({ ...each, expect, forbid }, ["input"])) }, ["cases"]);
}

function argumentsShape(tools: Toolbox, tool: string): shape.Shape {
  const type = fromSchema(tools.get(tool)?.input.json);
  return (args, path) => {
    if (!isObject(args)) return shape.object(args, path);
    return Object.entries(args).flatMap(([name, value]): Fault[] => {
      const field = fieldOf(type, name);
      const at = [...path, name];
      if (!field) return [{ path: at, atKey: true, message: noField(type, `the arguments of ${tool}`, name) }];
      const kinds = kindsOf(field);
      if (kinds && !kinds.includes(kindOf(value as Json)))
        return shape.kind(kinds.map(article).join(" or "), () => false)(value, at);
      return neverEqual(field, name, ofLiteral(value as Json)).map(({ message }) => ({ path: at, message }));
    });
  };
}
