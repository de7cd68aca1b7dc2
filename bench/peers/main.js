// Bylaw beside its peers: npm run bench -- [WORKLOAD...] [--only NAME...] [--rounds N] [--chart FILE]
import { execFile, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs, promisify } from "node:util";
import { chart, TITLES, table } from "./report.js";
import { WORKLOADS } from "./workloads.js";

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: "string", multiple: true },
    rounds: { type: "string", default: "3" },
    chart: { type: "string" },
  },
});

const server = fork(join(import.meta.dirname, "server.js"));
const url = `http://127.0.0.1:${(await once(server, "message"))[0]}/v1`;

/** No key or tracing setting of the user's reaches a contender. */
const env = { DO_NOT_TRACK: "1", LANGSMITH_TRACING: "false", OPENAI_AGENTS_DISABLE_TRACING: "1", PI_TELEMETRY: "0" };

async function measure(name, { plan, durable }) {
  const folder = mkdtempSync(join(tmpdir(), "bylaw-bench-"));
  try {
    const placed = JSON.stringify({ ...plan, db: durable && join(folder, "runs.db") });
    const args = [join(import.meta.dirname, "measure.js"), name, url, placed];
    const { stdout } = await promisify(execFile)(process.execPath, args, { env });
    const bytes = readdirSync(folder).reduce((total, file) => total + statSync(join(folder, file)).size, 0);
    return { ...JSON.parse(stdout), bytesPerRun: bytes / (plan.warmUps + plan.runs) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];

const rows = [];
for (const workload of WORKLOADS.filter(({ name }) => positionals.length === 0 || positionals.includes(name))) {
  const names = workload.durable ? ["bylaw", "langchain"] : (flags.only ?? Object.keys(TITLES));
  const samples = new Map(names.map((name) => [name, []]));
  // Contenders take turns, so that a slow spell of the machine falls on all of them.
  for (let round = 1; round <= Number(flags.rounds); round++) {
    console.error(`${workload.name}, round ${round} of ${flags.rounds}`);
    for (const [name, taken] of samples) taken.push(await measure(name, workload));
  }
  for (const figure of workload.figures) {
    const values = Object.fromEntries([...samples].map(([name, taken]) => [name, median(taken.map(figure.of))]));
    rows.push({ ...figure, values });
  }
}
server.disconnect();

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}\n\n${table(rows)}`);
if (flags.chart) writeFileSync(flags.chart, chart(rows));
