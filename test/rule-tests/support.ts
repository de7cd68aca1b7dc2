import { parseData } from "../../src/agent-file/document.ts";
import { compilePolicy } from "../../src/check/policy.ts";
import { describeFailure, describeNotes } from "../../src/cli/test-report.ts";
import { readTests } from "../../src/eval/rule-tests/read.ts";
import { runTest } from "../../src/eval/rule-tests/run.ts";

export const NOW = Date.parse("2030-01-10T12:00:00Z");

/** Reads and runs a file of tests as the command does. Gives its faults, or else each test's result and what is printed for it. */
export async function runTests(agent: object, text: string, toolErrors?: RegExp) {
  const policy = compilePolicy(agent);
  const data = parseData("t.yaml", text);
  const read = readTests(data.value, policy);
  if ("faults" in read) {
    const faults = read.faults.map((fault) => data.locate(fault));
    return { faults: faults.map(({ line, column, message }) => `${line}:${column} ${message}`), results: [], policy };
  }
  const results = [];
  for (const test of read.tests) {
    const result = await runTest(test, { policy, now: NOW, toolErrors });
    results.push({ ...result, failure: describeFailure(result).join("\n"), notes: describeNotes(result).join("\n") });
  }
  return { faults: [], results, policy };
}
