// The result of a rule test, as lines of plain text.

import type { JsonObject } from "../base/json.ts";
import type { Expectation } from "../eval/rule-tests/format.ts";
import { rulesIn, type TestResult } from "../eval/rule-tests/run.ts";
import type { Verdict } from "../eval/rule-tests/verdict.ts";
import type { Breach } from "../log/events.ts";
import { MAX_COLUMNS, room } from "./breach.ts";
import { fit, fitPair, json, oneLine, table } from "./terminal.ts";

type Row = readonly [label: string, text: string | undefined];

/** Why the test failed, which is nothing if it passed. The first line stands by itself. */
export function describeFailure({ test, verdict, problems, passed }: TestResult): string[] {
  if (passed) return [];
  if (problems.length > 0) return problems.map(oneLine);
  const breaches = [...verdict.reasons, ...verdict.warnings];
  const silent = rulesIn(test.expect).filter((id) => !breaches.some(({ rule }) => rule === id));
  return [
    oneLine(`Expected ${describeExpected(test.expect)}, but it was ${describeVerdict(verdict)}.`),
    ...(verdict.problem ? [oneLine(verdict.problem)] : []),
    ...breaches.flatMap((breach) => describeBreach(breach, verdict)),
    ...(verdict.outcome === "invalid" ? [] : silent.flatMap((rule) => describeSilent(rule, verdict))),
  ];
}

/** What a reader should know before relying on the verdict. */
export function describeNotes({ verdict, hints, passed }: TestResult): string[] {
  const { reasons, warnings, undecided, built } = verdict;
  const unjudged = undecided.filter(({ lacks }) => lacks === "judge").map(({ rule }) => rule ?? "the principles");
  const errors = passed ? [...reasons, ...warnings].filter(({ error }) => error) : [];
  return [
    ...errors.map(({ rule, error }) => `${rule} could not be worked out, which counts as a breach: ${error}`),
    ...hints,
    ...(unjudged.length > 0 ? [`Not judged, since no model runs: ${unjudged.join(", ")}.`] : []),
    ...(built === undefined ? [] : [`outputFrom builds the answer, so that was checked: ${fit(built, MAX_COLUMNS)}`]),
  ].map(oneLine);
}

function describeExpected(expected: Expectation): string {
  if (typeof expected === "string") return expected;
  const { denied, held, warned, message } = expected;
  const outcome = denied ? `denied by ${list(denied)}` : held ? `held by ${list(held)}` : "allowed";
  const warning = warned && (warned.length > 0 ? `a warning from ${list(warned)}` : "no warning");
  const details = [warning, message && `${json(message)} in the message`].filter(Boolean);
  return details.length > 0 ? `${outcome} with ${details.join(" and ")}` : outcome;
}

function describeVerdict({ outcome, reasons, warnings }: Verdict): string {
  const rulesOf = (breaches: readonly Breach[]): string => list(breaches.map(({ rule }) => rule));
  const by = reasons.length > 0 ? ` by ${rulesOf(reasons)}` : "";
  return `${outcome}${by}${warnings.length > 0 ? ` with a warning from ${rulesOf(warnings)}` : ""}`;
}

function list(rules: string | readonly string[]): string {
  return [...new Set([rules].flat())].join(", ") || "no rule";
}

/** A rule that asks a person has no test, so its `when` is shown. */
function describeBreach({ rule, message, test, saw, error }: Breach, { examined }: Verdict): string[] {
  const asking = test === undefined ? examined.find(({ guard }) => guard.id === rule) : undefined;
  return section(rule, [
    ["message", message],
    ["test", test],
    ["when", asking?.guard.when?.text],
    ...sawRows(saw ?? asking?.frame.saw()),
    ["error", error],
  ]);
}

/** For a rule that the test names, and that had no part in the verdict. */
function describeSilent(rule: string, { examined, undecided }: Verdict): string[] {
  if (undecided.some((each) => each.rule === rule))
    return section(`${rule} needs the reviewer. Give its verdict in the test: judge: { ${rule}: reject }`, []);
  const found = examined.find(({ guard }) => guard.id === rule);
  if (!found) return section(`${rule} did not come into play.`, []);
  const { guard, applies, frame } = found;
  if (!applies) return section(`${rule} did not apply`, [["when", guard.when?.text], ...sawRows(frame.saw())]);
  const hasPassed = guard.kind === "require" || guard.kind === "limit";
  return section(`${rule} ${hasPassed ? "passed" : "applied"}`, [
    ["test", guard.require?.text],
    ...sawRows(frame.saw()),
  ]);
}

function sawRows(saw: JsonObject = {}): Row[] {
  return Object.entries(saw).map(([label, value]) => ["saw", fitPair(oneLine(label), json(value), room(INDENT))]);
}

const INDENT = 17;

function section(title: string, rows: readonly Row[]): string[] {
  const cells = rows.flatMap(([label, text]) => (text ? [[`  ${label}`, label === "saw" ? text : oneLine(text)]] : []));
  return [oneLine(title), ...table(cells)];
}
