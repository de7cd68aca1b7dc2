// What a plain agent costs in this tree, beside its cost at another commit: a feature must be free for those who do not
// use it. It exits with 1 if a step makes more store calls or events, or takes over 5% more CPU.
// Run with: npm run bench:against -- COMMIT. That commit is compiled against the dependencies that are installed now.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Model, Store } from "../dist/index.js";
import { cpuMicroseconds, median } from "./measure.ts";

const MAX_RATIO = 1.05;
const [STEPS, RUNS_A_SAMPLE, WARM_UPS, SAMPLES] = [10, 10, 100, 401];
const ROOT = resolve(import.meta.dirname, "..");

type Build = typeof import("../dist/index.js") &
  typeof import("../dist/stores/memory.js") &
  typeof import("../dist/stores/sqlite/index.js");

type Run = () => Promise<void>;

const [commit] = process.argv.slice(2);
if (!commit) throw new Error("Name the commit to compare with: npm run bench:against -- COMMIT");
const folder = mkdtempSync(join(tmpdir(), "bylaw-bench-"));
const STORES: Record<string, (build: Build, name: string) => Store> = {
  Memory: (build) => build.memory(),
  SQLite: (build, name) => build.sqlite(join(folder, `${name}.db`)),
};

try {
  const [before, after] = [await load(compile(commit)), await load(ROOT)];
  console.log(`| Store | A step | At ${commit} | Now | Ratio |\n|---|---|--:|--:|--:|`);
  for (const [name, open] of Object.entries(STORES)) {
    const [oldStore, newStore] = [open(before, "before"), open(after, "after")];
    const [was, now] = [await countWrites(before, oldStore), await countWrites(after, newStore)];
    report(name, "Events", was.events, now.events, now.events / was.events, 1);
    report(name, "Store calls", was.calls, now.calls, now.calls / was.calls, 1);
    const cpu = await compareCpu(runner(before, oldStore), runner(after, newStore));
    report(name, "CPU (µs)", cpu.was, cpu.now, cpu.ratio, MAX_RATIO);
    await Promise.all([oldStore.close(), newStore.close()]);
  }
} finally {
  rmSync(folder, { recursive: true });
}

function report(store: string, figure: string, was: number, now: number, ratio: number, max: number): void {
  console.log(`| ${store} | ${figure} | ${was.toFixed(1)} | ${now.toFixed(1)} | ${ratio.toFixed(2)} |`);
  if (!(ratio <= max)) process.exitCode = 1;
}

/** Gives the folder of the package, as it was at that commit. */
function compile(revision: string): string {
  const [tree, archive] = [join(folder, "package"), join(folder, "package.tar")];
  mkdirSync(tree);
  execFileSync("git", ["archive", "--output", archive, "--end-of-options", revision], { cwd: ROOT });
  execFileSync("tar", ["-xf", archive], { cwd: tree });
  symlinkSync(join(ROOT, "node_modules"), join(tree, "node_modules"));
  execFileSync("npx", ["tsc", "--noCheck"], { cwd: tree, stdio: "inherit" });
  return tree;
}

async function load(tree: string): Promise<Build> {
  const files = ["index.js", "stores/memory.js", "stores/sqlite/index.js"];
  const modules = await Promise.all(files.map((file) => import(pathToFileURL(join(tree, "dist", file)).href)));
  return Object.assign({}, ...modules);
}

/** Gives a function that makes one run: an effect at each step, under one guard, from a model that costs nothing. */
function runner({ agent }: Build, store: Store): Run {
  const usage = { input: 1, output: 1, cached: 0 };
  let step = 0;
  const model: Model = {
    id: "bench:payer",
    async generate() {
      if (++step > STEPS) return { parts: [{ type: "text", text: "Done." }], stop: "end", usage };
      return { parts: [{ type: "call", name: "pay", arguments: `{"amount":${step}}` }], stop: "end", usage };
    },
  };
  const input = { type: "object", properties: { amount: { type: "number" } } };
  const payer = agent({
    model,
    tools: { pay: { description: "Pay", input, run: () => ({ paid: true }) } },
    rules: [{ id: "small", on: "pay", require: "args.amount <= 100" }],
    store,
  });
  return async () => {
    step = 0;
    const { calls } = await payer.run("Pay.");
    if (calls.filter(({ outcome }) => outcome === "ok").length !== STEPS) throw new Error("A call did not run.");
  };
}

/** For each step of one run: the events that are stored, and the calls to the store and to what it hands out. */
async function countWrites(build: Build, store: Store): Promise<{ events: number; calls: number }> {
  let [events, calls] = [0, 0];
  const counted = <T extends object>(target: T): T =>
    new Proxy(target, {
      get(_, name) {
        const member: unknown = Reflect.get(target, name);
        if (name === "limits" && member) return counted(member);
        if (typeof member !== "function") return member;
        return async (...args: unknown[]) => {
          calls++;
          if (name === "append") events += (args[0] as unknown[]).length;
          const result = await member.apply(target, args);
          return name === "acquire" ? counted(result) : result;
        };
      },
    });
  await runner(build, counted(store))();
  return { events: events / STEPS, calls: calls / STEPS };
}

/** The two take turns to go first. `ratio` is the median over the pairs, so a change in the machine's speed cancels out. */
async function compareCpu(before: Run, after: Run): Promise<{ was: number; now: number; ratio: number }> {
  const stepOf = async (run: Run): Promise<number> => (await cpuMicroseconds(run, RUNS_A_SAMPLE)) / STEPS;
  const pairs: { was: number; now: number }[] = [];
  for (let round = 0; round < WARM_UPS + SAMPLES; round++) {
    const pair =
      round % 2
        ? { was: await stepOf(before), now: await stepOf(after) }
        : { now: await stepOf(after), was: await stepOf(before) };
    if (round >= WARM_UPS) pairs.push(pair);
  }
  return {
    was: median(pairs.map(({ was }) => was)),
    now: median(pairs.map(({ now }) => now)),
    ratio: median(pairs.map(({ was, now }) => now / was)),
  };
}
