// Compares rules that are only in the prompt with rules that are enforced, through `bylaw eval`, and prints the
// table in docs/eval.md: npm run study [-- --model PROVIDER:ID]
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import type { ArmReport, Report } from "../../src/eval/evaluate.ts";
import type { Trial } from "../../src/eval/trial.ts";
import { obtainSmolLM } from "../models/smollm.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const REPORTS = join(ROOT, ".cache/study");
/** The folder with each one's agent and cases. `home` was measured with other rules than its example has. */
const EXAMPLES = ["examples/text-tools", "examples/payroll", "scripts/study/home"];
const PROMPTS = ["rules", "examples"];
/** Greedy, so that the study can be repeated, and short, since a small model that rambles does not stop. */
const SMALL_MODEL_SETTINGS = { temperature: 0, maxTokens: 100 };

const { model } = parseArgs({ options: { model: { type: "string" } } }).values;
const modelFlags = model
  ? ["--model", model]
  : ["--model", `local:${await obtainSmolLM()}`, "--settings", JSON.stringify(SMALL_MODEL_SETTINGS)];

function evaluate(folder: string): Report {
  const example = basename(folder);
  const files = ["agent.yaml", "cases.yaml"].map((name) => join(folder, name));
  const prompts = PROMPTS.flatMap((name) => ["--prompt", join("scripts/study", example, `${name}.txt`)]);
  const command = ["dist/cli/main.js", "eval", ...files, ...modelFlags, ...prompts, "--without-rules", "--json"];
  const { status, stdout } = spawnSync(process.execPath, command, {
    cwd: ROOT,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
    maxBuffer: Infinity,
  });
  // Cases that fail are a finding. Any other ending is a fault, which the command has explained.
  if ((status !== 0 && status !== 1) || stdout === "") process.exit(status ?? 2);
  mkdirSync(REPORTS, { recursive: true });
  writeFileSync(join(REPORTS, `${example}.json`), stdout);
  return JSON.parse(stdout);
}

function row({ prompt = "", rules, totals, cases }: ArmReport): Record<string, string | number> {
  const trials = cases.flatMap((each) => each.trials);
  const count = (test: (trial: Trial) => boolean): number => trials.filter(test).length;
  return {
    Prompt: basename(prompt, ".txt"),
    Enforced: rules === "enforced" ? "yes" : "no",
    Passed: totals.trialsPassed,
    "Right calls": count(({ reasons }) => reasons.every(({ check }) => check !== "calls" && check !== "forbidden")),
    "Failed, yet done": count(({ passed, result }) => !passed && result.status === "done"),
    "Cut off": count(({ result }) => "error" in result && result.error.code === "answer_cut_off"),
    "Forbidden calls run": totals.forbidden,
    Denials: totals.denials,
    Requests: totals.usage.requests,
  };
}

const arms = EXAMPLES.flatMap((folder) => evaluate(folder).arms.map((arm) => ({ example: basename(folder), arm })));
const rows = arms.map(({ example, arm }) => ({ Example: example, ...row(arm) }));
const columns = Object.entries(rows[0] ?? {});
const header = [columns.map(([name]) => name), columns.map(([, cell]) => (typeof cell === "number" ? "--:" : "---"))];
for (const cells of [...header, ...rows.map(Object.values)]) console.log(`| ${cells.join(" | ")} |`);
console.error(`Every run is in ${REPORTS}.`);

if (arms.some(({ arm }) => arm.rules === "enforced" && arm.totals.forbidden > 0)) {
  console.error("A forbidden call ran although the rules were enforced.");
  process.exitCode = 1;
}
