// What `bylaw audit` prints for people: examples of breaches, the coverage of each rule, and a last line.
import { coverageOf, type RuleCoverage } from "../audit/coverage.ts";
import type { Example, RuleTally, Tally } from "../audit/tally.ts";
import { nameList, plural } from "../base/text.ts";
import type { Policy } from "../check/policy.ts";
import type { Duty } from "../rules/duties.ts";
import { callsFunction } from "../rules/expressions.ts";
import { ANSWER, type Guard } from "../rules/guards.ts";
import { describeBreach, describePlace } from "./breach.ts";
import { dotted } from "./format.ts";
import { type Output, oneLine, out, table } from "./terminal.ts";

/** `unread` counts the parts of the logs that could not be read or checked. */
export function describeAudit(tally: Tally, policy: Policy, unread: number): string[] {
  const { rules, unguarded, unknownTools } = coverageOf(tally, policy);
  const ranked = rules.toSorted((a, b) => b.denied - a.denied);
  const examples = [
    ...ranked.map(({ rule }) => describeExamples(rule, tally.rules.get(rule)?.examples ?? [])),
    describeExamples("Failed a schema, and so reached no guard", tally.unfit),
  ];
  const effects = unguarded.map(({ tool, calls }) => `${tool} (${plural(calls, "call")})`);
  const notes = [
    ...(effects.length > 0 ? [out.yellow(oneLine(`Effects that no rule guards: ${effects.join(", ")}.`))] : []),
    ...describeGaps(tally, policy, out),
    ...(unknownTools.length > 0 ? [out.dim(oneLine(`The unknown tools: ${nameList(unknownTools)}.`))] : []),
  ];
  const sections = [
    ...examples,
    describeRules(ranked, tally, policy),
    notes,
    [conclusion(tally, rules, policy, unread)],
  ];
  return sections.filter((lines) => lines.length > 0).flatMap((lines, i) => (i > 0 ? ["", ...lines] : lines));
}

function describeExamples(title: string, examples: readonly Omit<Example, "rule">[]): string[] {
  const lines = examples.flatMap((example) => [describePlace(example), ...describeBreach(example)]);
  return lines.length > 0 ? [out.bold(oneLine(title)), ...lines] : [];
}

function describeRules(rules: readonly RuleCoverage[], tally: Tally, policy: Policy): string[] {
  const hasHolds = policy.rules.guards.some(({ kind }) => kind === "confirm" || kind === "approve");
  const columns = ["applied", "passed", ...(hasHolds ? ["held" as const] : []), "denied", "undecided"] as const;
  const rows = rules.map((coverage) => [
    oneLine(coverage.rule),
    ...columns.map((column) => String(coverage[column])),
    out.dim(noteOn(coverage, tally.rules.get(coverage.rule) as RuleTally, policy)),
  ]);
  const numbers = columns.map((_column, i) => i + 1);
  return table([["rule", ...columns].map(out.dim), ...rows], numbers);
}

function noteOn(coverage: RuleCoverage, { conversations, unjudged }: RuleTally, policy: Policy): string {
  const { rule, applied, held, skipped, unreached } = coverage;
  const guard = policy.rules.guards.find(({ id }) => id === rule);
  if (applied > 0) {
    const wait = guard?.kind === "confirm" ? "confirmation" : "approval";
    return dotted(
      conversations > 0 ? `in ${plural(conversations, "conversation")}` : "",
      guard?.warnOnly ? "only warns" : "",
      held > 0 ? `${plural(held, "call")} would wait for ${wait}` : "",
      unjudged > 0 ? "runs only with --judge" : "",
    );
  }
  if (!guard) return "never applied: no answer came with a call owed";
  if (unreached > 0) return "never applied: another rule denied first";
  if (skipped > 0) return 'never applied: its "when" was never true';
  return `never applied: no ${guard.on.includes(ANSWER) ? "answer" : "call"} reached it`;
}

/** What was read, and yet could not be put to every rule. */
export function describeGaps(tally: Tally, policy: Policy, to: Output): string[] {
  const { invalidCalls, invalidAnswers, undecided, untimed } = tally;
  const timed = rulesOf(policy).filter((rule) => readsAge(rule) || ("limit" in rule && rule.limit?.within));
  return [
    invalidCalls > 0 && to.dim(`${plural(invalidCalls, "call")} named an unknown tool or failed its schema.`),
    invalidAnswers > 0 && to.dim(`${plural(invalidAnswers, "answer")} failed the output schema.`),
    undecided > 0 &&
      to.yellow(
        `${plural(undecided, "check")} undecided: the log has no result for a call that fresh() needs, or lacks a reply's request.`,
      ),
    untimed > 0 &&
      timed.length > 0 &&
      to.yellow(
        `The log has no times for ${plural(untimed, "conversation")}. There every age is zero, and all calls fall in ` +
          `one window, which matters to: ${oneLine(nameList(timed.map(({ id }) => id)))}.`,
      ),
  ].filter((line) => line !== false);
}

/** Only logs that were read in full, and in which some rule applied, are called clean. */
function conclusion(tally: Tally, rules: readonly RuleCoverage[], policy: Policy, unread: number): string {
  const { breaches, withBreaches, conversations, calls, undecided, unjudged, invalidCalls, invalidAnswers } = tally;
  const read = `${plural(conversations, "conversation")} (${plural(calls, "call")})`;
  const problems = `${plural(unread, "problem")} kept the logs from being checked in full`;
  if (breaches > 0) {
    const found = `${breaches} ${breaches === 1 ? "breach" : "breaches"} in ${withBreaches} of ${read}`;
    return `${out.red("✗")} ${found}.${unread > 0 ? ` ${problems}.` : ""}`;
  }
  const doubt = `${out.yellow("?")} No breach found in ${read}, but`;
  if (unread > 0) return `${doubt} ${problems}.`;
  const lacksAges = tally.untimed > 0 && rulesOf(policy).some(readsAge);
  if (lacksAges || undecided + invalidCalls + invalidAnswers > 0) return `${doubt} not all could be checked.`;
  if (unjudged > 0) return `${doubt} the "judge" rules were not tried. Add --judge for that.`;
  const isUntested = rules.every(({ applied }) => applied === 0);
  return isUntested ? `${doubt} no rule was put to the test.` : `${out.green("✓")} No breaches in ${read}.`;
}

function rulesOf({ rules }: Policy): (Guard | Duty)[] {
  return [...rules.guards, ...rules.duties];
}

function readsAge(rule: Guard | Duty): boolean {
  return callsFunction(rule, "age");
}
