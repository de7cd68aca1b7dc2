// Runs an agent's cases with its rules enforced, and with the same rules only in the prompt.
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { readDataFile } from "../../src/agent-file/document.ts";
import { readAgentFile } from "../../src/agent-file/load.ts";
import { describeFault } from "../../src/base/errors.ts";
import { type Case, readCases } from "../../src/eval/cases.ts";
import { runTrial, type Trial } from "../../src/eval/trial.ts";
import type { Model, Settings } from "../../src/models/model.ts";
import type { AgentOptions } from "../../src/run/options.ts";
import { prepareTools } from "../../src/tools/toolbox.ts";

export type Arm = "enforced" | "prompted";

export async function casesOf(path: string): Promise<Case[]> {
  const { options } = await readAgentFile(join(path, "../agent.yaml"));
  const read = readCases((await readDataFile(path)).value, prepareTools(options.tools ?? {}));
  if ("faults" in read) throw new Error(`${path}: ${read.faults.map(describeFault).join("\n")}`);
  return read.cases;
}

export async function runCase(
  folder: string,
  subject: Case,
  arm: Arm,
  how: { model: Model; settings: Settings },
): Promise<Trial> {
  const file = await readAgentFile(join(folder, "agent.yaml"), { overrides: how });
  const { signal } = new AbortController();
  if (arm === "enforced") return runTrial(await file.createAgent(), subject, signal);
  const rules =
    subject.principles?.join("\n") ??
    (await readFile(new URL(`rules/${basename(folder)}.txt`, import.meta.url), "utf8"));
  const instructions = `${file.options.instructions?.trim()}\n\n${rules.trim()}`;
  const prompted: Partial<AgentOptions> = { instructions, rules: undefined, let: undefined, outputFrom: undefined };
  return runTrial(await file.createAgent(prompted), { ...subject, principles: undefined }, signal);
}
