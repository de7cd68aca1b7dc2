import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";

const SNIPPETS = ".cache/doc-snippets";

/** Each snippet keeps its line numbers, so that an error points into the page. */
function extractSnippets() {
  rmSync(SNIPPETS, { recursive: true, force: true });
  mkdirSync(SNIPPETS, { recursive: true });
  for (const page of ["README.md", ...readdirSync("docs").map((name) => `docs/${name}`)]) {
    if (!page.endsWith(".md")) continue;
    const text = readFileSync(page, "utf8");
    for (const { 1: code, index } of text.matchAll(/^```ts\n(.*?)^```/gms)) {
      const line = text.slice(0, index).split("\n").length;
      writeFileSync(`${SNIPPETS}/${page.replace("/", "-")}-${line}.ts`, `${"\n".repeat(line)}${code}export {};\n`);
    }
  }
  return readdirSync(SNIPPETS);
}

test("types are inferred from schemas, and the docs' code compiles against the built package", () => {
  expect(extractSnippets().length).toBeGreaterThan(10);
  const { stdout, status } = spawnSync("npx", ["tsc", "--project", "test/types"], { encoding: "utf8" });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});
