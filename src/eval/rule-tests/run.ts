// Runs one rule test, and compares its verdict with what the test expects.
import type { Policy } from "../../check/policy.ts";
import type { Breach } from "../../log/events.ts";
import { Thread } from "../../log/thread.ts";
import { type Expectation, type Rules, type RuleTest, timeOf } from "./format.ts";
import { historyOf, TESTED, type TestOptions } from "./history.ts";
import { policyFor } from "./other-tools.ts";
import { TestPorts } from "./ports.ts";
import { type Verdict, verdictOnAnswer, verdictOnCall } from "./verdict.ts";

export type TestResult = {
  test: RuleTest;
  verdict: Verdict;
  /** What the test lacks for its verdict to be a run's. With any, it fails. */
  problems: string[];
  /** What the test may have left out by mistake. */
  hints: string[];
  passed: boolean;
};

export async function runTest(test: RuleTest, options: TestOptions): Promise<TestResult> {
  const policy = test.call ? policyFor(options.policy, test.call) : options.policy;
  const history = await historyOf(test, { ...options, policy });
  const ports = new TestPorts(policy, test, history.events, timeOf(test.now, options.now));
  const thread = new Thread(history.events);
  const verdict = await (test.call
    ? verdictOnCall(policy, thread, thread.call(TESTED), ports)
    : verdictOnAnswer(policy, thread, ports));
  const problems = [...history.problems, ...ports.problems];
  const hints = [...history.hints, ...(verdict.reasons.some(({ error }) => error) ? ports.hints : [])];
  return { test, verdict, problems, hints, passed: problems.length === 0 && meets(verdict, test.expect) };
}

function meets({ outcome, reasons, warnings }: Verdict, expected: Expectation): boolean {
  if (typeof expected === "string") return outcome === expected;
  const { denied, held, warned, message } = expected;
  const stoppers = denied ?? held;
  const named = stoppers === undefined ? namedBy(warned, warnings) : namedBy(stoppers, reasons);
  return (
    outcome === (denied ? "denied" : held ? "held" : "allowed") &&
    hasRules(reasons, stoppers) &&
    hasRules(warnings, warned) &&
    (message === undefined || named.some((breach) => breach.message.includes(message)))
  );
}

function hasRules(breaches: readonly Breach[], rules: Rules | undefined): boolean {
  if (rules === undefined) return true;
  const named = namedBy(rules, breaches);
  const hasEach = [rules].flat().every((id) => named.some(({ rule }) => rule === id));
  return hasEach && (typeof rules === "string" || named.length === breaches.length);
}

function namedBy(rules: Rules | undefined, breaches: readonly Breach[]): Breach[] {
  return breaches.filter(({ rule }) => [rules].flat().includes(rule));
}

/** The rules that an expectation names. */
export function rulesIn(expected: Expectation): string[] {
  return typeof expected === "string"
    ? []
    : [expected.denied, expected.held, expected.warned].flatMap((each) => each ?? []);
}

/**
 * The rules that no passing test expects to deny, hold or warn, and those that do so only where they cannot be worked out.
 * A rule that a test does not name could be deleted unnoticed, even if it had a part in that test's verdict.
 */
export function untestedRules(
  { rules }: Policy,
  results: readonly TestResult[],
): { never: string[]; onlyByError: string[] } {
  const shown = results
    .filter(({ passed }) => passed)
    .flatMap(({ test, verdict }) => namedBy(rulesIn(test.expect), [...verdict.reasons, ...verdict.warnings]));
  const [tested, cleanly] = [shown, shown.filter(({ error }) => !error)].map(
    (all) => new Set(all.map(({ rule }) => rule)),
  ) as [Set<string>, Set<string>];
  const ids = [...rules.guards, ...rules.duties].map(({ id }) => id);
  return {
    never: ids.filter((id) => !tested.has(id)),
    onlyByError: ids.filter((id) => tested.has(id) && !cleanly.has(id)),
  };
}
