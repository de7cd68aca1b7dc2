import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { readAgentFile } from "../../src/agent-file/load.ts";
import { untestedRules } from "../../src/eval/rule-tests/run.ts";
import { runTests } from "../rule-tests/support.ts";

const agents = readdirSync("examples", { recursive: true, encoding: "utf8" })
  .filter((name) => /(^|\/)agent\.yaml$/.test(name))
  .map((name) => join("examples", name));

test("the examples are found", () => {
  expect(agents).toEqual(
    expect.arrayContaining(["examples/airline/agent.yaml", "examples/python-loops/home/agent.yaml"]),
  );
});

test.each(agents)("the rule tests of %s pass, and put each of its rules to the test", async (path) => {
  const { options, toolErrors, close } = await readAgentFile(path, { purpose: "rules" });
  await close();
  if (!options.rules?.length) return;
  const text = readFileSync(join(dirname(path), "rules.test.yaml"), "utf8");
  const { faults, results, policy } = await runTests(options, text, toolErrors);
  expect(faults).toEqual([]);
  expect(results.filter(({ passed }) => !passed).map(({ test, failure }) => [test.name, failure])).toEqual([]);
  expect(untestedRules(policy, results)).toEqual({ never: [], onlyByError: [] });
  expect(results.map(({ verdict }) => verdict.outcome)).toContain("allowed");
});
