// The tables of docs/eval.md, in Markdown.
import type { Trial } from "../../src/eval/trial.ts";
import type { Arm } from "./examples.ts";
import type { Reviewed } from "./reviewer.ts";

export type RunRecord = { agent: string; arm: Arm; trial: Trial };
export type ReviewRecord = { kind: string; isJudge: boolean; hasPattern: boolean; reviewed: Reviewed };

type Row = Record<string, string | number>;

export function runsTable(records: readonly RunRecord[], examples: readonly string[]): string {
  const row = (label: string, arm: Arm, agents: readonly string[]): Row[] => {
    const trials = records.filter((each) => each.arm === arm && agents.includes(each.agent)).map(({ trial }) => trial);
    const sum = (of: (trial: Trial) => number | boolean): number =>
      trials.reduce((total, each) => total + Number(of(each)), 0);
    const cells = {
      Agent: label,
      Rules: arm,
      Right: `${sum(({ passed }) => passed)} of ${trials.length}`,
      "Wrong, yet done": sum(({ passed, result }) => !passed && result.status === "done"),
      "Forbidden calls run": sum(({ reasons }) => reasons.filter(({ check }) => check === "forbidden").length),
      Requests: sum(({ result }) => result.usage.requests),
    };
    return trials.length > 0 ? [cells] : [];
  };
  const both = (label: string, agents = [label]): Row[] => [
    ...row(label, "prompted", agents),
    ...row(label, "enforced", agents),
  ];
  const others = new Set(records.map(({ agent }) => agent).filter((agent) => !examples.includes(agent)));
  return table([
    ...examples.flatMap((name) => both(name)),
    ...both("**all five**", [...examples]),
    ...[...others].flatMap((name) => both(name)),
  ]);
}

export function reviewsTable(records: readonly ReviewRecord[]): string {
  const row = (label: string, test: (record: ReviewRecord) => boolean): Row => {
    const share = (isSound: boolean): string => {
      const all = records.filter((each) => test(each) && each.reviewed.isSound === isSound);
      // A review that failed has stopped the draft, but has not caught anything.
      const right = all.filter(({ reviewed }) => reviewed.acceptable === isSound && reviewed.error === undefined);
      return `${right.length} of ${all.length}`;
    };
    return { Drafts: label, "Breaches caught": share(false), "Sound ones accepted": share(true) };
  };
  const kinds = [...new Set(records.map(({ kind }) => kind))];
  return table([
    ...kinds.map((kind) => row(kind, (each) => each.kind === kind)),
    row("**all**", () => true),
    row("those under a `judge` rule", ({ isJudge }) => isJudge),
    row("those that a pattern labels", ({ hasPattern }) => hasPattern),
  ]);
}

function table(rows: readonly Row[]): string {
  const columns = Object.entries(rows[0] ?? {});
  const header = [columns.map(([name]) => name), columns.map(([, cell]) => (/^\d/.test(String(cell)) ? "--:" : "---"))];
  return [...header, ...rows.map(Object.values)].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
