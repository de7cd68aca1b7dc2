// Takes each fix out of the source in turn, and expects the seeded tests to notice: npm run test:mutations [NAME...]
import { spawnSync } from "node:child_process";
import { MUTATIONS } from "../test/guarantees/mutations.ts";

const chosen = process.argv.slice(2);
for (const [name, { test = "together" }] of Object.entries(MUTATIONS)) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  const env = { ...process.env, MUTATION: name, GUARANTEES_TEST: "whole", NO_COLOR: "1" };
  const args = ["node_modules/vitest/vitest.mjs", "run", "--project", "unit", `test/guarantees/${test}`];
  const { stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: "utf8" });
  // Only a failed assertion counts. A mutant that does not load, or that crashes, proves nothing.
  const [, cases, why] = /Property failed after (\d+) tests.*?Caused by: AssertionError: ([^:\n]*)/s.exec(stderr) ?? [];
  console.log(cases ? `caught  ${name}, by case ${cases}: ${why}` : `MISSED  ${name}\n${stdout}${stderr}`);
  if (!cases) process.exitCode = 1;
}
