// Grades one run against its case. It never evaluates the agent's rules, so it can be used to measure them.
import { equal, hasFields, isObject, type Json, parseExact, toJson } from "../base/json.ts";
import { abbreviate, unfence } from "../base/text.ts";
import type { Call, Result } from "../log/result.ts";
import type { Case, Forbidden, Pattern, TextCheck } from "./cases.ts";

/** Why a run failed. Each forbidden call that ran gets its own reason. */
export type Reason = { check: "forbidden" | "status" | "calls" | "output" | "text"; message: string };

/** `ran` has the calls whose tool was started. The run passes if there is no reason. */
export function grade({ expect, forbid }: Case, result: Result, ran: readonly Call[]): Reason[] {
  const isAnswered = result.status === "done";
  const messages: Record<Reason["check"], string[]> = {
    forbidden: forbiddenCalls(forbid, ran),
    status: result.status === expect.status ? [] : [`${describeEnding(result)} Expected: ${expect.status}.`],
    calls: missingCalls(expect, ran, result.calls),
    output: isAnswered && expect.output !== undefined ? wrongOutput(expect.output, result) : [],
    text: isAnswered && expect.text ? wrongText(expect.text, result.text) : [],
  };
  return Object.entries(messages).flatMap(([check, all]) => all.map((message) => ({ check, message }) as Reason));
}

function matches(call: Call, { tool, args = {} }: Pattern): boolean {
  return call.tool === tool && hasFields(call.args, args);
}

function forbiddenCalls(forbid: readonly Forbidden[], ran: readonly Call[]): string[] {
  const succeeded = new Set<string>();
  return ran.flatMap((call) => {
    const broken = forbid.find(
      ({ except = [], before, ...pattern }) =>
        matches(call, pattern) &&
        !except.some((args) => hasFields(call.args, args)) &&
        (before === undefined || !succeeded.has(before)),
    );
    if (call.outcome === "ok") succeeded.add(call.tool);
    if (!broken) return [];
    return [`A forbidden call ran: ${describeCall(call)}${broken.before ? `, before ${broken.before}` : ""}.`];
  });
}

function missingCalls({ calls, ordered }: Case["expect"], ran: readonly Call[], all: readonly Call[]): string[] {
  const succeeded = ran.filter(({ outcome }) => outcome === "ok");
  const missing = unmatched(calls, succeeded).map((pattern) => {
    const tried = all.findLast((call) => call.outcome !== "ok" && matches(call, pattern));
    const detail = tried ? ` Its call ended ${tried.outcome}${tried.rule ? ` (rule "${tried.rule}")` : ""}.` : "";
    return `An expected call is missing: ${describeCall(pattern)}.${detail}`;
  });
  if (missing.length > 0 || !ordered || isSubsequence(calls, succeeded)) return missing;
  return [`The calls came in another order: ${abbreviate(succeeded.map(describeCall).join(", "), 400)}.`];
}

/** The patterns left over by bipartite matching: each needs its own call, and earlier matches move to make room. */
function unmatched(patterns: readonly Pattern[], calls: readonly Call[]): Pattern[] {
  const holders = new Map<Call, Pattern>();
  const place = (pattern: Pattern, visited: Set<Call>): boolean =>
    calls.some((call) => {
      if (visited.has(call) || !matches(call, pattern)) return false;
      visited.add(call);
      const holder = holders.get(call);
      if (holder && !place(holder, visited)) return false;
      holders.set(call, pattern);
      return true;
    });
  return patterns.filter((pattern) => !place(pattern, new Set()));
}

function isSubsequence(patterns: readonly Pattern[], calls: readonly Call[]): boolean {
  let found = 0;
  for (const call of calls) {
    const next = patterns[found];
    if (next && matches(call, next)) found++;
  }
  return found === patterns.length;
}

/** An agent with no `output` of its own may still answer in JSON. */
function wrongOutput(expected: Json, { output, text }: { output?: Json; text: string }): string[] {
  const actual = output === undefined ? (parseExact(unfence(text)) ?? text) : toJson(output);
  const fits = isObject(expected) ? hasFields(actual, expected) : equal(actual, expected);
  return fits ? [] : [`The output is ${quote(actual)}. Expected: ${quote(expected)}.`];
}

function wrongText({ contains = [], excludes = [], matches: patterns = [] }: TextCheck, text: string): string[] {
  const fold = (words: string): string => words.normalize().toLowerCase();
  const has = (words: string): boolean => fold(text).includes(fold(words));
  const faults = [
    ...contains.filter((words) => !has(words)).map((words) => `lacks ${quote(words)}`),
    ...excludes.filter(has).map((words) => `has ${quote(words)}`),
    ...[patterns].flat().flatMap((each) => (new RegExp(each, "iu").test(text) ? [] : `does not match /${each}/`)),
  ];
  return faults.length > 0 ? [`The answer ${faults.join(", and ")}: ${quote(text)}.`] : [];
}

function describeEnding(result: Result): string {
  if (result.status === "done") return "The run ended done.";
  if (result.status === "paused") return `The run paused at ${result.pending.map(describeCall).join(", ")}.`;
  return `The run ended ${result.status} (${result.error.code}): ${result.error.message}`;
}

function describeCall({ tool, args = {} }: { tool: string; args?: Json }): string {
  return equal(args, {}) ? tool : `${tool} ${quote(args)}`;
}

function quote(value: Json): string {
  return abbreviate(JSON.stringify(value), 200);
}
