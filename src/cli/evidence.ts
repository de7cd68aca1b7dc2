// The evidence for one call, as lines of text. Nothing is cut short, since people are to rely on it.
import type { JsonObject } from "../base/json.ts";
import type { VersionContent } from "../check/version.ts";
import type { CallEvidence, PersonsDecision, RulesVerdict } from "../log/evidence.ts";
import type { Pending } from "../log/result.ts";
import { describeNeeds } from "../log/signatures.ts";
import { type CallStep, describeUse, EFFECT_WARNINGS, rulesOf } from "../log/steps.ts";
import { WRITTEN_FIELDS, writtenRules } from "../rules/written-rules.ts";
import { dotted } from "./format.ts";
import { callText, describeDecision, NO_RESULT } from "./narrator.ts";
import { escaped, json, type Output, oneLine, table } from "./terminal.ts";

export type Explained = {
  run: string;
  /** The call's id, after those of the sub-agents' calls that lead to it. */
  path: string;
  step: CallStep;
  evidence: CallEvidence;
  /** Each version that the evidence names. Null if the store does not have its text. */
  versions: Map<string, VersionContent | null>;
  /** If the call ran a sub-agent: the calls that this made. */
  subCalls: CallStep[];
};

type Row = readonly [label: string, text: string | undefined];

export function describeEvidence(explained: Explained, to: Output): string[] {
  const { path, evidence, subCalls } = explained;
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? ["", to.bold(title), ...indent(lines)] : [];
  const rule = (mark: string, id: string, found: readonly Row[]): string[] => [
    `${mark} ${oneLine(id)}`,
    ...indent(rows([...definitionOf(explained, id), ...found, ...findingsOf(evidence, id)], to)),
  ];
  const { held, passed, skipped, breach, warnings, notices, lookups, reads, verdicts } = evidence;
  const [denials, asked] = [breach ? [breach] : [], verdicts.at(-1)?.asked];
  const holding: NonNullable<typeof held> = held ?? (asked ? rulesOf(asked) : []).map((id) => ({ rule: id, saw: {} }));
  const broken = (mark: string, breaches: typeof warnings): string[] =>
    breaches.flatMap(({ rule: id, saw, error, message }) =>
      rule(mark, id, [...sawRows(saw), ["error", error], ["message", message]]),
    );
  return [
    ...header(explained, to),
    ...remarksOn(evidence).flatMap((remark) => ["", remark]),
    ...section("Denied by", broken(to.red("✗"), denials)),
    ...section(
      "Held by",
      holding.flatMap(({ rule: id, saw, message }) =>
        rule(to.yellow("?"), id, [...sawRows(saw), ["message", message]]),
      ),
    ),
    ...section(
      "Passed",
      (passed ?? []).flatMap(({ rule: id, saw }) => rule(to.green("✓"), id, sawRows(saw))),
    ),
    ...section("Broken, but only warned", broken(to.yellow("!"), warnings)),
    ...section(
      'Did not apply, because "when" was false',
      (skipped ?? []).flatMap(({ rule: id, saw }) => rule("-", id, sawRows(saw))),
    ),
    ...section(
      "Warnings",
      notices.map(({ message }) => oneLine(message)),
    ),
    ...section(
      "Looked up",
      lookups.flatMap(({ tool, args, result, at }) => [
        dotted(`${oneLine(tool)} ${json(args)}`, at === undefined ? "" : new Date(at).toISOString()),
        `  ${json(result)}`,
      ]),
    ),
    ...section(
      "Read with fresh()",
      reads.flatMap(({ tool, args, result = null, error }) => [
        `${oneLine(tool)} ${json(args)}`,
        `  ${error === undefined ? json(result) : to.red(oneLine(error))}`,
      ]),
    ),
    ...section("History", history(explained, to)),
    ...section(
      "Calls of its sub-agent",
      table(subCalls.map((call) => [oneLine(`${path}/${call.id}`), callText(call)])),
    ),
  ];
}

function header({ run, path, step, evidence, versions }: Explained, to: Output): string[] {
  const { tool, args, verdict, policy, recorded, breach, error } = evidence;
  const paint = verdict === "allowed" ? to.green : verdict === "held" || verdict === null ? to.yellow : to.red;
  const { rule, trigger, args: proposed = args } = step.proposal ?? {};
  const lacksText = policy !== null && !versions.get(policy);
  return [
    `${to.bold(oneLine(tool))} ${json(args)}  ${paint(verdict ?? (policy ? "dry run" : "not checked"))}`,
    ...rows(
      [
        ["call", dotted(run, path)],
        ["made by", rule && `the runtime, for the duty ${rule}${trigger ? `, after ${trigger}` : ""}`],
        ["proposed as", json(proposed) === json(args) ? undefined : json(proposed)],
        [
          "rules",
          recorded ? dotted(policy ?? "", lacksText ? "the store does not have its text" : "") : "not recorded",
        ],
        ["outcome", outcomeOf(step, evidence)],
        ["reason", breach ? undefined : error],
      ],
      to,
    ),
  ];
}

function outcomeOf({ state, ended }: CallStep, { verdict, outcome, pending }: CallEvidence): string {
  const waits = pending.map((each) => (each.kind === "unknown" ? "a person to say what happened" : needOf(each)));
  const waiting = waits.length > 0 ? `waits for ${[...new Set(waits)].join(" and ")}` : undefined;
  const notYet = verdict === "held" ? "decided, and to be checked again when its run goes on" : "not started yet";
  if (!ended) return waiting ?? NO_RESULT[state] ?? notYet;
  const repeats = ended.repeats && `nothing ran, since it repeats ${ended.repeats}`;
  return dotted(outcome, repeats, EFFECT_WARNINGS[ended.errorKind ?? "failed"], waiting);
}

function needOf({ kind, needs }: Pending): string {
  const people = describeNeeds(needs);
  return people ? `${kind} from ${people}` : kind;
}

/** Says why there is no list of passed rules, where a reader would expect one. */
function remarksOn({ verdict, recorded, passed, warnings, early }: CallEvidence): string[] {
  if (!recorded) {
    return ["Evidence was not recorded for this call, because an earlier release of Bylaw checked it."];
  }
  if (early) return ["It was checked before an earlier call had ended, so some rules had yet to give their verdict."];
  if (verdict !== "allowed") return [];
  if (!passed) return ["No rule stopped this read. The rules that a call passed are kept only for effects."];
  return passed.length + warnings.length === 0 ? ["No rule applied to this call."] : [];
}

/** The rule as it was written in the version of the latest check. */
function definitionOf({ evidence, versions }: Explained, id: string): Row[] {
  return writtenRules(versions.get(evidence.policy ?? ""), id).flatMap(({ inheritedFrom, ...written }): Row[] => [
    ["inherited from", inheritedFrom],
    ...WRITTEN_FIELDS.map((key): Row => [key, written[key]]),
  ]);
}

/** What the store and the reviewer said for one rule. */
function findingsOf({ limits, reviews }: CallEvidence, id: string): Row[] {
  const limit = limits.findLast(({ rule }) => rule === id);
  const review = reviews.findLast(({ rule }) => rule === id);
  const verdict = review?.error ? "no verdict" : review?.acceptable ? "accepted" : "rejected";
  return [
    ["count", limit && describeUse(limit)],
    ["reviewer", review && dotted(verdict, review.model, review.critique ?? "")],
  ];
}

function sawRows(saw: JsonObject = {}): Row[] {
  return Object.entries(saw).map(([label, value]) => ["saw", `${oneLine(label)} = ${json(value)}`]);
}

function history({ step, evidence: { verdicts, decisions } }: Explained, to: Output): string[] {
  const describeVerdict = ({ verdict, policy, asked, passed = [], seq }: RulesVerdict): string[] => {
    const what = asked ? `held by ${rulesOf(asked).join(", ")}, for ${needOf(asked)}` : verdict;
    const expiry = asked?.expiresAt === undefined ? "" : `until ${new Date(asked.expiresAt).toISOString()}`;
    // An earlier try may have had its effect too. The latest one's grounds have their own section.
    const earlier = asked || seq === verdicts.at(-1)?.seq ? [] : passed;
    const grounds = earlier.flatMap(({ rule, saw }): Row[] => [["passed", rule], ...sawRows(saw)]);
    return [oneLine(dotted(what, expiry, policy ? `rules ${policy}` : "")), ...indent(rows(grounds, to))];
  };
  const describePerson = (decided: PersonsDecision): string[] => [
    dotted(to.bold(describeDecision(decided.decision, json)), decided.call === step.id ? "" : oneLine(decided.call)),
    ...indent(rows(decisionRows(decided), to)),
  ];
  return [...verdicts, ...decisions]
    .sort((a, b) => a.seq - b.seq)
    .flatMap((entry) => {
      const time = new Date(entry.at).toISOString();
      const lines = "decision" in entry ? describePerson(entry) : describeVerdict(entry);
      return lines.map((line, i) => `${i === 0 ? to.dim(time) : " ".repeat(time.length)}  ${line}`);
    });
}

function decisionRows({ decision, shown }: PersonsDecision): Row[] {
  const given: Row[] = [
    ["roles", decision.roles?.join(", ")],
    ["reason", "deny" in decision ? decision.deny : undefined],
  ];
  if (!shown) return given;
  // The user is shown the question alone, and an approver the call.
  if (shown.kind === "confirmation") return [...given, ["asked", shown.question]];
  return [...given, ["shown", `${shown.tool} ${json(shown.args)}`], ["told", shown.message]];
}

/** Leaves out the rows with no text. Spaces within a line are kept, since they may be part of a value. */
function rows(all: readonly Row[], to: Output): string[] {
  const lines = all.flatMap(([label, text]) => {
    const parts = text ? escaped(text).trim().split("\n") : [];
    return parts.map((line, i) => [to.dim(i === 0 ? label : ""), line]);
  });
  return table(lines);
}

function indent(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
