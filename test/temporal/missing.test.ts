import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { scratch } from "../stores/support/scratch.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

test("without Temporal's packages, one line names them", () => {
  const copy = scratch("bylaw");
  mkdirSync(join(copy, "node_modules"), { recursive: true });
  for (const name of ["dist", "package.json"]) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  for (const name of readdirSync(join(ROOT, "node_modules")).filter((name) => name !== "@temporalio")) {
    symlinkSync(join(ROOT, "node_modules", name), join(copy, "node_modules", name));
  }
  writeFileSync(join(copy, "agent.yaml"), "model: ollama:qwen3\n");
  for (const args of [
    ["worker", "agent.yaml"],
    ["run", "agent.yaml", "Hello", "--temporal", "127.0.0.1:1"],
  ]) {
    const { stderr } = spawnSync(process.execPath, ["dist/cli/main.js", ...args], { cwd: copy, encoding: "utf8" });
    expect(stderr).toMatch(/^.*npm install( @temporalio\/\w+){4}\n$/);
  }
});
