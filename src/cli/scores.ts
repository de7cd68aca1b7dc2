// The progress bar and the report of an evaluation.
import { abbreviate, plural } from "../base/text.ts";
import { type ArmReport, describeArm, describeReasons, type Plan, type Report } from "../eval/evaluate.ts";
import { dollars, dotted, duration } from "./format.ts";
import { showStatus } from "./status.ts";
import { clean, err, oneLine, out, table, wrap } from "./terminal.ts";

const BAR_WIDTH = 20;

/** A bar on a terminal, and a line for each run elsewhere. */
export function showProgress(total: number): Plan["onTrial"] {
  const began = Date.now();
  let done = 0;
  let failed = 0;
  const draw = (): void => {
    const bar = "█".repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, "░");
    showStatus(`${bar} ${dotted(`${done}/${total}`, failed > 0 ? `${failed} failed` : "")}`, began);
  };
  err.line(err.dim(`${plural(total, "run")}. The agent's tools really run.`));
  draw();
  return ({ passed }, { name }, arm) => {
    done++;
    if (!passed) failed++;
    if (err.isTerminal) draw();
    else err.line(`${done}/${total} ${passed ? "✓" : "✗"} ${dotted(title(name), oneLine(describeArm(arm)))}`);
  };
}

export function describeReport({ k, passed, arms }: Report, interrupted: boolean): string[] {
  const enforced = arms.filter(({ rules }) => rules === "enforced");
  const cases = enforced.flatMap((arm) => arm.cases);
  const failed = cases.filter((each) => !each.passed).length;
  const times = k > 1 ? ` all ${k} times` : "";
  const verdict = interrupted
    ? `${out.yellow("!")} Interrupted. These are the runs that finished.`
    : passed
      ? `${out.green("✓")} ${plural(cases.length, "case")} passed${times}.`
      : `${out.red("✗")} ${failed} of ${plural(cases.length, "case")} did not pass${times}.`;
  return [...arms.flatMap(describeFailures), ...scoreTable(arms, k), "", verdict];
}

function describeFailures(arm: ArmReport): string[] {
  const paint = arm.rules === "enforced" ? out.red : out.yellow;
  const lines = arm.cases.flatMap((each) => {
    const reasons = describeReasons(each).flatMap((reason) => wrap(clean(reason), Math.max(20, out.columns - 4)));
    return reasons.length > 0 ? [`  ${paint("✗")} ${title(each.name)}`, ...reasons.map((line) => `    ${line}`)] : [];
  });
  return lines.length > 0 ? [out.bold(oneLine(describeArm(arm))), ...lines, ""] : [];
}

/** A model's name can be long, so it is a heading above its rows instead of a column. */
function scoreTable(arms: readonly ArmReport[], k: number): string[] {
  const hasCost = arms.some(({ totals }) => totals.usage.cost);
  const names = [`pass^${k}`, k > 1 && "runs", "denials", "forbidden", "requests", "tokens", hasCost && "cost", "time"];
  const rows = arms.map(({ rules, totals }) => {
    const { cases, casesPassed, trials, trialsPassed, denials, forbidden, usage, ms } = totals;
    return [
      rules === "enforced" ? "  enforced" : "  no rules",
      `${casesPassed}/${cases} ${`${Math.floor((100 * casesPassed) / cases)}%`.padStart(4)}`,
      k > 1 && `${trialsPassed}/${trials}`,
      String(denials),
      forbidden > 0 ? out.red(String(forbidden)) : "0",
      String(usage.requests),
      (usage.input + usage.output).toLocaleString("en"),
      hasCost && (usage.cost === undefined ? "-" : dollars(usage.cost)),
      duration(ms),
    ];
  });
  const cells = [["", ...names], ...rows].map((row) => row.filter((cell) => cell !== false));
  const [header = "", ...lines] = table(cells, [1, 2, 3, 4, 5, 6, 7, 8]);
  return [
    out.dim(header),
    ...arms.flatMap((arm, i) => [
      ...(arm.rules === "enforced" ? [out.bold(oneLine(describeArm(arm)))] : []),
      lines[i] ?? "",
    ]),
  ];
}

function title(name: string): string {
  return abbreviate(oneLine(name), 80);
}
