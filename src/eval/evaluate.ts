// Runs every case k times on each arm, and totals the results.
import { addUsage, NO_USAGE, type Usage } from "../log/result.ts";
import type { Agent } from "../run/options.ts";
import type { Case } from "./cases.ts";
import { runTrial, type Trial } from "./trial.ts";

/** One configuration in the comparison. `prompt` names the text that was added to the instructions. */
type Arm = { model: string; prompt?: string; rules: "enforced" | "off" };

type Totals = {
  cases: number;
  /** The cases that passed all k times. Divided by `cases`, this is pass^k. */
  casesPassed: number;
  trials: number;
  trialsPassed: number;
  denials: number;
  /** Forbidden calls that ran. */
  forbidden: number;
  usage: Usage;
  ms: number;
};

export type CaseReport = { name: string; passed: boolean; trials: Trial[] };
export type ArmReport = Arm & { totals: Totals; cases: CaseReport[] };

/** `passed` counts only the arms with rules enforced. The others are baselines. */
export type Report = { k: number; passed: boolean; arms: ArmReport[] };

export type Plan = {
  arms: readonly (Arm & { agent: Agent })[];
  cases: readonly Case[];
  k: number;
  concurrency: number;
  /** Stops early. The report then has the trials that finished. */
  signal: AbortSignal;
  onTrial(trial: Trial, subject: Case, arm: Arm): void;
};

export async function evaluate(plan: Plan): Promise<Report> {
  const arms: ArmReport[] = [];
  for (const { agent, ...arm } of plan.arms) {
    const cases = await runCases(agent, arm, plan);
    if (cases.length > 0) arms.push({ ...arm, totals: totalsOf(cases), cases });
  }
  const passed = arms.every(({ rules, cases }) => rules === "off" || cases.every((each) => each.passed));
  return { k: plan.k, passed: passed && !plan.signal.aborted, arms };
}

async function runCases(
  agent: Agent,
  arm: Arm,
  { cases, k, concurrency, signal, onTrial }: Plan,
): Promise<CaseReport[]> {
  const entries = cases.map((subject) => ({ subject, trials: [] as Trial[] }));
  const jobs = entries.flatMap((entry) => Array.from({ length: k }, () => entry));
  const queue = jobs.values();
  const work = async (): Promise<void> => {
    for (const { subject, trials } of queue) {
      const trial = signal.aborted ? undefined : await runTrial(agent, subject, signal);
      if (!trial || signal.aborted) return;
      trials.push(trial);
      onTrial(trial, subject, arm);
    }
  };
  await Promise.all(jobs.slice(0, concurrency).map(work));
  return entries
    .filter(({ trials }) => trials.length > 0)
    .map(({ subject, trials }) => ({ name: subject.name, passed: count(trials, isPassed) === k, trials }));
}

function totalsOf(cases: readonly CaseReport[]): Totals {
  const trials = cases.flatMap((each) => each.trials);
  const calls = trials.flatMap(({ result }) => result.calls);
  const reasons = trials.flatMap((trial) => trial.reasons);
  return {
    cases: cases.length,
    casesPassed: count(cases, isPassed),
    trials: trials.length,
    trialsPassed: count(trials, isPassed),
    denials: count(calls, ({ outcome }) => outcome === "denied"),
    forbidden: count(reasons, ({ check }) => check === "forbidden"),
    usage: trials.reduce((sum, { result }) => addUsage(sum, result.usage), NO_USAGE),
    ms: trials.reduce((sum, { ms }) => sum + ms, 0),
  };
}

function isPassed({ passed }: { passed: boolean }): boolean {
  return passed;
}

function count<T>(items: readonly T[], test: (item: T) => boolean): number {
  return items.filter(test).length;
}

export function describeArm({ model, prompt, rules }: Arm): string {
  return [model, prompt, rules === "off" && "without rules"].filter(Boolean).join(", ");
}

/** Why a case failed, each reason once, with how often it came up if the case ran several times. */
export function describeReasons({ trials }: CaseReport): string[] {
  const counts = new Map<string, number>();
  for (const { reasons } of trials) {
    for (const message of new Set(reasons.map((each) => each.message)))
      counts.set(message, (counts.get(message) ?? 0) + 1);
  }
  return [...counts].map(([message, n]) =>
    trials.length > 1 ? `${message} (${n} of ${trials.length} runs)` : message,
  );
}
