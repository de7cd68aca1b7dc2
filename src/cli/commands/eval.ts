import { fileErrorOf, readDataFile } from "../../agent-file/document.ts";
import { placeModel } from "../../agent-file/format.ts";
import { type AgentFile, readAgentFile } from "../../agent-file/load.ts";
import { readText } from "../../agent-file/read.ts";
import { didYouMean } from "../../base/text.ts";
import { type Case, readCases } from "../../eval/cases.ts";
import { describeArm, describeReasons, evaluate, type Plan, type Report } from "../../eval/evaluate.ts";
import type { Suite } from "../../eval/junit.ts";
import { runnerOf } from "../../run/agent.ts";
import { memory } from "../../stores/memory.ts";
import { prepareTools } from "../../tools/toolbox.ts";
import { EXIT, usageError } from "../exit.ts";
import { writeJunit } from "../junit.ts";
import { describeReport, showProgress } from "../scores.ts";
import { keepStdoutForAnswers, settingsOf } from "../session.ts";
import { clearStatus } from "../status.ts";
import { json, out } from "../terminal.ts";

type Flags = {
  model?: string[];
  prompt?: string[];
  withoutRules?: boolean;
  settings?: string;
  case?: string[];
  k: number;
  concurrency: number;
  junit?: string;
  json?: boolean;
};

type Arms = Plan["arms"][number][];

export async function evalCases(path: string, casesPath: string, flags: Flags): Promise<number> {
  keepStdoutForAnswers();
  const [first] = flags.model ?? [];
  const file = await readAgentFile(path, { overrides: { model: first && placeModel(first, ".") } });
  const arms: Arms = [];
  try {
    const cases = select(await loadCases(casesPath, file), flags.case);
    // Do everything that can fail before the first paid request.
    for await (const arm of createArms(file, flags)) arms.push(arm);
    if (flags.junit) await writeJunit(flags.junit, "bylaw eval", []);
    const { report, interrupted } = await runAll({ arms, cases, k: flags.k, concurrency: flags.concurrency });
    out.line(
      flags.json ? json(report, out.isTerminal ? 2 : undefined) : describeReport(report, interrupted).join("\n"),
    );
    if (flags.junit) await writeJunit(flags.junit, "bylaw eval", suitesOf(report));
    return interrupted ? EXIT.interrupted : report.passed ? EXIT.done : EXIT.failed;
  } finally {
    await Promise.all(arms.length > 0 ? arms.map(({ agent }) => agent.close()) : [file.close()]);
  }
}

async function loadCases(path: string, file: AgentFile): Promise<Case[]> {
  const data = await readDataFile(path);
  const read = readCases(data.value, prepareTools(file.options.tools ?? {}));
  if ("faults" in read) throw fileErrorOf(data, read.faults);
  return read.cases;
}

function select(cases: Case[], wanted: readonly string[] | undefined): Case[] {
  const names = cases.map(({ name }) => name);
  const unknown = wanted?.find((name) => !names.includes(name));
  if (unknown !== undefined) throw usageError(`--case: there is no case "${unknown}".${didYouMean(unknown, names)}`);
  return cases.filter(({ name }) => wanted?.includes(name) ?? true);
}

/** `outputFrom` is removed too, since it is a kind of rule: it builds the answer from the tools' results. */
const NO_RULES = { rules: undefined, let: undefined, outputFrom: undefined };

/** One arm per model and prompt, and a second with no rules under `--without-rules`. Runs are not persisted. */
async function* createArms(file: AgentFile, flags: Flags): AsyncGenerator<Arms[number]> {
  const { options } = file;
  const shared = { settings: settingsOf(file, flags.settings), prices: options.prices ?? "auto" } as const;
  for (const chosen of flags.model ?? [undefined]) {
    const model = chosen === undefined ? options.model : placeModel(chosen, ".");
    for (const prompt of flags.prompt ?? [undefined]) {
      const parts = [options.instructions?.trimEnd(), prompt && (await readText(prompt)).trim()];
      const instructions = prompt ? parts.filter(Boolean).join("\n\n") : options.instructions;
      for (const rules of flags.withoutRules ? (["enforced", "off"] as const) : (["enforced"] as const)) {
        const removed = rules === "off" && NO_RULES;
        const agent = await file.createAgent({ ...shared, model, instructions, store: memory(), ...removed });
        yield {
          agent,
          model:
            chosen ??
            runnerOf(agent)
              .agent.models.map((each) => each.model.id)
              .join(" or "),
          prompt,
          rules,
        };
      }
    }
  }
}

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** The first signal stops the runs and keeps what has been measured. The second ends the process as usual. */
async function runAll(plan: Omit<Plan, "signal" | "onTrial">): Promise<{ report: Report; interrupted: boolean }> {
  const controller = new AbortController();
  const interrupt = (): void => controller.abort();
  for (const name of SIGNALS) process.once(name, interrupt);
  try {
    const onTrial = showProgress(plan.arms.length * plan.cases.length * plan.k);
    const report = await evaluate({ ...plan, signal: controller.signal, onTrial });
    return { report, interrupted: controller.signal.aborted };
  } finally {
    clearStatus();
    for (const name of SIGNALS) process.off(name, interrupt);
  }
}

/** A suite for each enforced arm, and a test for each case. */
function suitesOf({ arms }: Report): Suite[] {
  return arms
    .filter(({ rules }) => rules === "enforced")
    .map((arm) => ({
      name: describeArm(arm),
      ms: arm.totals.ms,
      tests: arm.cases.map((each) => {
        const [first = "It was interrupted.", ...others] = describeReasons(each);
        const ms = each.trials.reduce((sum, trial) => sum + trial.ms, 0);
        return { name: each.name, ms, failure: each.passed ? [] : [first, ...others] };
      }),
    }));
}
