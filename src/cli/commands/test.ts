import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileErrorOf, readDataFile } from "../../agent-file/document.ts";
import { plural } from "../../base/text.ts";
import type { Policy } from "../../check/policy.ts";
import type { Suite } from "../../eval/junit.ts";
import type { RuleTest } from "../../eval/rule-tests/format.ts";
import { readTests } from "../../eval/rule-tests/read.ts";
import { runTest, type TestResult, untestedRules } from "../../eval/rule-tests/run.ts";
import { EXIT, usageError } from "../exit.ts";
import { writeJunit } from "../junit.ts";
import { readRules } from "../rules.ts";
import { keepStdoutForAnswers } from "../session.ts";
import { oneLine, out } from "../terminal.ts";
import { describeFailure, describeNotes } from "../test-report.ts";

const DEFAULT_TESTS = "rules.test.yaml";

export async function test(path: string, given: string[], flags: { junit?: string }): Promise<number> {
  keepStdoutForAnswers();
  const options = { ...(await readRules(path)), now: Date.now() };
  const files = new Map<string, RuleTest[]>();
  for (const file of given.length > 0 ? given : [testsBeside(path)])
    files.set(file, await loadTests(file, options.policy));

  const results: TestResult[] = [];
  const suites: Suite[] = [];
  for (const [file, tests] of files) {
    out.line(out.bold(oneLine(file)));
    const reported: Suite["tests"][number][] = [];
    for (const each of tests) {
      const began = Date.now();
      const result = await runTest(each, options);
      const [failure, notes] = [describeFailure(result), describeNotes(result)];
      out.line(`  ${result.passed ? out.green("✓") : out.red("✗")} ${oneLine(each.name)}`);
      for (const line of [...failure, ...notes.map(out.yellow)]) out.line(`      ${line}`);
      results.push(result);
      reported.push({ name: each.name, ms: Date.now() - began, failure, notes });
    }
    suites.push({ name: file, ms: reported.reduce((sum, { ms }) => sum + ms, 0), tests: reported });
    out.line();
  }
  printSummary(options.policy, results);
  if (flags.junit) await writeJunit(flags.junit, "bylaw test", suites);
  return results.every(({ passed }) => passed) ? EXIT.done : EXIT.failed;
}

function testsBeside(path: string): string {
  const file = join(dirname(path), DEFAULT_TESTS);
  if (existsSync(file)) return file;
  throw usageError(`There is no ${file}. Write the tests there, or name their file after the agent's.`);
}

async function loadTests(file: string, policy: Policy): Promise<RuleTest[]> {
  const data = await readDataFile(file, { hasFreeData: true });
  const read = readTests(data.value, policy);
  if ("faults" in read) throw fileErrorOf(data, read.faults);
  return read.tests;
}

function printSummary(policy: Policy, results: readonly TestResult[]): void {
  const { never, onlyByError } = untestedRules(policy, results);
  const note = (title: string, rules: readonly string[]): void => {
    if (rules.length > 0) out.line(`${out.yellow("note:")} ${title}: ${oneLine(rules.join(", "))}`);
  };
  note("No passing test makes these rules deny, hold or warn", never);
  note("These rules are tested only where they cannot be worked out", onlyByError);
  const failed = results.filter(({ passed }) => !passed).length;
  const all = plural(results.length, "test");
  out.line(failed > 0 ? `${out.red("✗")} ${failed} of ${all} failed.` : `${out.green("✓")} ${all} passed.`);
}
