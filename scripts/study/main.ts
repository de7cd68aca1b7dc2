// Measures a real model on the held-back cases, and prints the tables of docs/eval.md.
//   npm run study [-- --model PROVIDER:ID] [PART...]
// A part is "reviewer", an arm, an agent, or both, as in "enforced/home". Each result is saved as it comes and is not
// run again, so the study can be stopped, and processes with different parts can share it.
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { DEFAULT_MODEL } from "../../src/models/local/checkpoints.ts";
import { resolveModel } from "../../src/models/resolve.ts";
import { casesOf, runCase } from "./examples.ts";
import { readItems, reviewItem } from "./reviewer.ts";
import { type ReviewRecord, type RunRecord, reviewsTable, runsTable } from "./tables.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const EXAMPLES = ["payroll", "code-files", "home", "constitution", "text-tools"];
const CASES = [...EXAMPLES.map((name) => `examples/${name}/held-back.yaml`), "scripts/study/orders/cases.yaml"];
/** Greedy, so that the study can be repeated. */
const settings = { temperature: 0, reasoning: "none", maxTokens: 300 } as const;

type Outcome = RunRecord | ReviewRecord;
type Job = { part: string; name: string; run(): Promise<Outcome> };

const { values, positionals: parts } = parseArgs({ options: { model: { type: "string" } }, allowPositionals: true });
const model = resolveModel(values.model ?? `local:${DEFAULT_MODEL}`, ["--model"]);
const resultsFile = join(ROOT, ".cache/study", `${model.id.replace(/[^\w.-]+/g, "_")}.jsonl`);

async function* jobs(): AsyncGenerator<Job> {
  for (const arm of ["enforced", "prompted"] as const) {
    for (const path of CASES.map((each) => join(ROOT, each))) {
      const agent = basename(dirname(path));
      for (const subject of await casesOf(path)) {
        const run = async () => ({
          agent,
          arm,
          trial: await runCase(dirname(path), subject, arm, { model, settings }),
        });
        yield { part: `${arm}/${agent}`, name: subject.name, run };
      }
    }
  }
  for (const item of await readItems(join(ROOT, "scripts/study/reviewer/held-back.yaml"))) {
    const about = { kind: item.kind, isJudge: Boolean(item.call ?? item.judge), hasPattern: item.keptIf !== undefined };
    yield {
      part: `reviewer/${item.kind}`,
      name: item.name,
      run: async () => ({ ...about, reviewed: await reviewItem(item, model, settings) }),
    };
  }
}

function saved(): Map<string, Outcome> {
  const lines = existsSync(resultsFile) ? readFileSync(resultsFile, "utf8").split("\n").filter(Boolean) : [];
  return new Map(lines.map((line) => JSON.parse(line)).map(({ key, ...outcome }) => [key, outcome]));
}

function isAskedFor(part: string): boolean {
  return parts.length === 0 || parts.some((each) => `/${part}/`.includes(`/${each}/`));
}

mkdirSync(dirname(resultsFile), { recursive: true });
for await (const { part, name, run } of jobs()) {
  const key = `${part}: ${name}`;
  if (!isAskedFor(part) || saved().has(key)) continue;
  console.error(key);
  appendFileSync(resultsFile, `${JSON.stringify({ key, ...(await run()) })}\n`);
}
await model.close?.();

const outcomes = [...saved().values()];
const runs = outcomes.filter((each) => "trial" in each);
const reviews = outcomes.filter((each) => "reviewed" in each);
if (runs.length > 0) console.log(`${runsTable(runs, EXAMPLES)}\n`);
if (reviews.length > 0) console.log(`${reviewsTable(reviews)}\n`);
console.error(`Every result is in ${resultsFile}. Delete it to measure again.`);

if (runs.some(({ arm, trial }) => arm === "enforced" && trial.reasons.some(({ check }) => check === "forbidden"))) {
  console.error("A forbidden call ran although the rules were enforced.");
  process.exitCode = 1;
}
