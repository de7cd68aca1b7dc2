// What `why --test` and `audit --test` share: a past call is printed as a test, once that test has been tried.
import { fileErrorOf, parseData } from "../agent-file/document.ts";
import type { RuleTest } from "../eval/rule-tests/format.ts";
import type { TestOptions } from "../eval/rule-tests/history.ts";
import { readTests } from "../eval/rule-tests/read.ts";
import { runTest } from "../eval/rule-tests/run.ts";
import { testAsYaml } from "../eval/rule-tests/write.ts";
import { EXIT } from "./exit.ts";
import { err, escaped, oneLine, out } from "./terminal.ts";
import { describeFailure } from "./test-report.ts";

/** `failure` says why the test does not pass, and is empty if it does. */
export type TriedTest = { yaml: string; failure: string[] };

/** Runs the test from its text, as `bylaw test` will. Gives the first of the `tests` that passes, or else the first. */
export async function tryTests(tests: readonly RuleTest[], options: TestOptions): Promise<TriedTest> {
  const tried: TriedTest[] = [];
  for (const test of tests) {
    const yaml = escaped(testAsYaml(test));
    tried.push({ yaml, failure: await failureOf(yaml, options) });
  }
  return tried.find(({ failure }) => failure.length === 0) ?? (tried[0] as TriedTest);
}

async function failureOf(yaml: string, options: TestOptions): Promise<string[]> {
  const data = parseData("the test", yaml);
  const read = readTests(data.value, options.policy);
  if ("faults" in read) return fileErrorOf(data, read.faults).faults.map(({ message }) => oneLine(message));
  return describeFailure(await runTest(read.tests[0] as RuleTest, options));
}

/** The blank line comes first in case the file that the test is appended to has no last line ending. */
export function printTest({ yaml, failure }: TriedTest, agentFile: string): number {
  out.write(`\n${yaml}`);
  if (failure.length === 0) return EXIT.done;
  err.line(err.yellow(oneLine(`This test does not pass with ${agentFile} as it is now:`)));
  for (const line of failure) err.line(`  ${line}`);
  return EXIT.failed;
}
