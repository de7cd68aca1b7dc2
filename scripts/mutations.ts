// Takes each fix out of the source in turn, and expects the seeded tests to notice: npm run test:mutations [NAME...]
import { execFile } from "node:child_process";
import { availableParallelism } from "node:os";
import { MUTATIONS } from "../test/guarantees/mutations.ts";

const chosen = process.argv.slice(2);
const waiting = Object.entries(MUTATIONS).filter(([name]) => chosen.length === 0 || chosen.includes(name));

async function work(): Promise<void> {
  for (let next = waiting.shift(); next; next = waiting.shift()) {
    const [name, { test = "together" }] = next;
    const env = { ...process.env, MUTATION: name, GUARANTEES_TEST: "whole", NO_COLOR: "1" };
    const args = ["node_modules/vitest/vitest.mjs", "run", "--project", "unit", `test/guarantees/${test}`];
    const output = await new Promise<string>((resolve) => {
      execFile(process.execPath, args, { env }, (_failure, stdout, stderr) => resolve(stdout + stderr));
    });
    // Only a failed assertion counts. A mutant that does not load, or that crashes, proves nothing.
    const failure =
      test === "races"
        ? /^AssertionError: (?<why>[^:\n]*)/m
        : /Property failed after (?<cases>\d+) tests.*?Caused by: AssertionError: (?<why>[^:\n]*)/s;
    const { cases, why } = failure.exec(output)?.groups ?? {};
    const isCaught = why !== undefined;
    console.log(
      isCaught ? `caught  ${name}${cases ? `, by case ${cases}` : ""}: ${why}` : `MISSED  ${name}\n${output}`,
    );
    if (!isCaught) process.exitCode = 1;
  }
}

await Promise.all(Array.from({ length: availableParallelism() }, work));
