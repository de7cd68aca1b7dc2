// Validates a file of rule tests. It is strict, since a misspelt name could make a test that proves nothing.
import type { Fault } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import * as shape from "../../base/shape.ts";
import { didYouMean } from "../../base/text.ts";
import type { Policy } from "../../check/policy.ts";
import { either, keyedBy, knownName, repeatedNames, words } from "../shapes.ts";
import { ageOf, OUTCOMES, type RuleTest, timeOf } from "./format.ts";
import { familyTools } from "./other-tools.ts";

const EXAMPLE = "{ name: no look-up, call: { tool: refund }, expect: { denied: RULE } }";

/** The file is a list of tests, alone or under the key `tests`. */
export function readTests(value: unknown, policy: Policy): { tests: RuleTest[] } | { faults: Fault[] } {
  const path = isObject(value) ? ["tests"] : [];
  const written = (isObject(value) ? value.tests : value) ?? [];
  const faults = [
    ...(isObject(value) ? shape.fields({ tests: shape.anything })(value, []) : []),
    ...shape.listOf(testShape(policy))(written, path),
  ];
  if (faults.length > 0) return { faults };
  const tests = written as RuleTest[];
  if (tests.length === 0)
    return { faults: [{ path: [], message: `There are no tests. List them under "tests", such as ${EXAMPLE}.` }] };
  const repeated = repeatedNames(tests, path, "test");
  return repeated.length > 0 ? { faults: repeated } : { tests };
}

function testShape(policy: Policy): shape.Shape {
  const { guards, duties } = policy.rules;
  const limited = guards.filter(({ kind }) => kind === "limit");
  const judged = guards.filter(({ kind }) => kind === "judge");
  const own = knownName([...policy.tools.keys()], "tool");
  const ownOrInner = knownName(familyTools(policy), "tool");
  const ending = { args: jsonObject, result: shape.json, error: shape.text };

  return (test, path) => {
    const at = timeShape(isObject(test) && test.now !== undefined);
    const more = { outcome: shape.oneOf(...OUTCOMES), exposed: shape.listOf(words), at };
    const callStep = all(callShape(ownOrInner, { ...ending, ...more }), atMostOne("result", "error", "outcome"));
    const fields = {
      name: words,
      now: shape.kind('a time such as "2024-05-15T15:00:00Z"', (text) => isTime(text) && ageOf(text) === undefined),
      context: shape.json,
      given: shape.listOf(stepShape(callStep, at)),
      reply: shape.fields({ before: shape.listOf(callStep), after: shape.listOf(words) }),
      fresh: shape.listOf(all(shape.fields({ tool: own, ...ending }, ["tool"]), exactlyOne("result", "error"))),
      used: keyedBy(ruleId(limited, '"limit" rule'), shape.amount),
      judge: keyedBy(ruleId(judged, '"judge" rule'), shape.oneOf("accept", "reject")),
      call: callShape(ownOrInner, {
        args: (args, at) => (typeof args === "string" ? [] : jsonObject(args, at)),
        by: shape.oneOf("model", "runtime"),
        fromClient: shape.flag,
      }),
      answer: shape.json,
      expect: expectShape(ruleId([...guards, ...duties], "rule")),
    };
    const whole = all(
      shape.fields(fields, ["name", "expect"]),
      exactlyOne("call", "answer"),
      atMostOne("answer", "reply"),
    );
    return whole(test, path);
  };
}

function stepShape(call: shape.Shape, at: shape.Shape): shape.Shape {
  const kinds = {
    user: shape.fields({ user: shape.text, ownWords: shape.text, sameRun: shape.flag, at }),
    assistant: shape.fields({ assistant: shape.text, at }),
    tool: call,
  };
  return (step, path) => {
    const keys = isObject(step) ? Object.keys(step) : [];
    const own = Object.entries(kinds).find(([key]) => keys.includes(key))?.[1];
    const hint = keys.map((key) => didYouMean(key, Object.keys(kinds))).find(Boolean) ?? "";
    const message = `must be { user: TEXT }, { assistant: TEXT } or { tool, args, result }.${hint}`;
    return own?.(step, path) ?? [{ path, message }];
  };
}

function callShape(tool: shape.Shape, more: Record<string, shape.Shape>): shape.Shape {
  return (call, path) => {
    const isUndeclared = isObject(call) && (call.undeclared === true || call.fromClient === true);
    const fields = { tool: isUndeclared ? shape.text : tool, ...more, undeclared: shape.flag };
    return shape.fields(fields, ["tool"])(call, path);
  };
}

function expectShape(rule: shape.Shape): shape.Shape {
  const rules: shape.Shape = (value, path) => (Array.isArray(value) ? shape.listOf(rule) : rule)(value, path);
  const forms = "allowed, invalid, { denied: RULE }, { held: RULE } or { warned: RULE }";
  const namesRules: shape.Shape = (value, path) =>
    ["denied", "held", "warned"].some((key) => key in (value as object))
      ? []
      : [{ path, message: `must be ${forms}.` }];
  return either(
    shape.kind(forms, (value) => value === "allowed" || value === "invalid"),
    all(
      shape.fields({ denied: rules, held: rules, warned: rules, message: words }),
      atMostOne("denied", "held"),
      namesRules,
    ),
  );
}

function ruleId(rules: readonly { id: string }[], noun: string): shape.Shape {
  return knownName(
    rules.map(({ id }) => id),
    noun,
  );
}

/** With no `now`, a test that has a fixed time would give another verdict as the days go by. */
function timeShape(hasNow: boolean): shape.Shape {
  return all(shape.kind('a time such as "10m ago" or "2024-05-15T15:00:00Z"', isTime), (text, path) =>
    hasNow || ageOf(text as string) !== undefined
      ? []
      : [{ path, message: 'is a fixed time, so the test needs a "now". Or write an age, such as "10m ago".' }],
  );
}

function isTime(text: unknown): text is string {
  try {
    return typeof text === "string" && Number.isFinite(timeOf(text, 0));
  } catch {
    return false;
  }
}

const jsonObject = all(shape.object, shape.json);

/** Gives the faults of the first shape that has any, so that each may rely on those before it. */
function all(...shapes: shape.Shape[]): shape.Shape {
  return (value, path) =>
    shapes.reduce<Fault[]>((faults, next) => (faults.length > 0 ? faults : next(value, path)), []);
}

function atMostOne(...keys: string[]): shape.Shape {
  return (value, path) => {
    const [first, second] = keys.filter((key) => key in (value as object));
    return second ? [{ path: [...path, second], atKey: true, message: `cannot stand beside "${first}".` }] : [];
  };
}

function exactlyOne(a: string, b: string): shape.Shape {
  return all(atMostOne(a, b), (value, path) =>
    a in (value as object) || b in (value as object) ? [] : [{ path, message: `"${a}" or "${b}" is required.` }],
  );
}
