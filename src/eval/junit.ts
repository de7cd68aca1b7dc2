// A report as JUnit XML: a suite for each enforced arm, and a test for each case.
import { type ArmReport, type CaseReport, describeArm, describeReasons, type Report } from "./evaluate.ts";

export function toJunit({ arms }: Report): string {
  const suites = arms.filter(({ rules }) => rules === "enforced").flatMap(suite);
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<testsuites name="bylaw eval">',
    ...suites,
    "</testsuites>",
    "",
  ].join("\n");
}

function suite(arm: ArmReport): string[] {
  const name = escapeXml(describeArm(arm));
  const { cases, casesPassed, ms } = arm.totals;
  return [
    `  <testsuite name="${name}" tests="${cases}" failures="${cases - casesPassed}" errors="0" time="${ms / 1000}">`,
    ...arm.cases.map((each) => `    ${test(each, name)}`),
    "  </testsuite>",
  ];
}

function test(report: CaseReport, suiteName: string): string {
  const seconds = report.trials.reduce((sum, { ms }) => sum + ms, 0) / 1000;
  const opening = `<testcase classname="${suiteName}" name="${escapeXml(report.name)}" time="${seconds}"`;
  if (report.passed) return `${opening}/>`;
  const [first = "It was interrupted.", ...others] = describeReasons(report).map(escapeXml);
  return `${opening}><failure message="${first}">${[first, ...others].join("\n")}</failure></testcase>`;
}

/** XML 1.0 has no way at all to write most control characters, or half a surrogate pair. */
function escapeXml(text: string): string {
  return text
    .replace(/[<>&"'\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`)
    .replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, "\ufffd");
}
