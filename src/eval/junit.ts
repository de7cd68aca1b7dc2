// Test results as JUnit XML.

/** `failure` has the lines that say why the test failed, and is empty if it passed. */
type Test = { name: string; ms: number; failure: readonly string[]; notes?: readonly string[] };

export type Suite = { name: string; ms: number; tests: readonly Test[] };

export function toJunit(name: string, suites: readonly Suite[]): string {
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="${escapeXml(name)}">`,
    ...suites.flatMap(suite),
    "</testsuites>",
    "",
  ].join("\n");
}

function suite({ name, ms, tests }: Suite): string[] {
  const failures = tests.filter(({ failure }) => failure.length > 0).length;
  return [
    `  <testsuite name="${escapeXml(name)}" tests="${tests.length}" failures="${failures}" errors="0" time="${ms / 1000}">`,
    ...tests.map((each) => `    ${test(each, name)}`),
    "  </testsuite>",
  ];
}

function test({ name, ms, failure, notes = [] }: Test, suiteName: string): string {
  const opening = `<testcase classname="${escapeXml(suiteName)}" name="${escapeXml(name)}" time="${ms / 1000}"`;
  const reasons = failure.map(escapeXml);
  const body = [
    reasons.length > 0 ? `<failure message="${reasons[0]}">${reasons.join("\n")}</failure>` : "",
    notes.length > 0 ? `<system-out>${notes.map(escapeXml).join("\n")}</system-out>` : "",
  ].join("");
  return body ? `${opening}>${body}</testcase>` : `${opening}/>`;
}

/** XML 1.0 has no way at all to write most control characters, or half a surrogate pair. */
function escapeXml(text: string): string {
  return text
    .replace(/[<>&"'\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`)
    .replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, "\ufffd");
}
