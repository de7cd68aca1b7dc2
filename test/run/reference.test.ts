// docs/events.md against the source: each lists what the other does.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const page = readFileSync("docs/events.md", "utf8");
const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const sorted = (names) => [...new Set(names)].sort();

/** The names in a text's tables, from the cell at `column` of each row. Headings have none. */
function namesIn(text, column) {
  const rows = text.split("\n").filter((line, i, lines) => line.startsWith("|") && !lines[i + 1]?.startsWith("|-"));
  return rows.flatMap((row) => matches(row.split("|").at(column), /`([\w.]+)`/g));
}

test("every type of event is listed, and no other", () => {
  const declared = matches(readFileSync("src/log/events.ts", "utf8"), /\btype: "([\w.]+)";?(?! \}>)/g);
  expect(sorted(namesIn(page.slice(0, page.indexOf("## Error codes")), 1))).toEqual(sorted(declared));
});

/** These are given in HTTP or on a terminal, and never by a run or the library. */
const ELSEWHERE = ["not_resumed", "too_many_runs", "draining", "no_ending", "usage"];

const [errors, warnings] = page.slice(page.indexOf("## Error codes")).split("## Warning codes");

test("every error code is listed, and no other", () => {
  const declared = matches(readFileSync("src/base/codes.ts", "utf8"), /"(\w+)"/g);
  expect(sorted([...namesIn(errors, -3), ...ELSEWHERE])).toEqual(sorted(declared));
});

const source = readdirSync("src", { recursive: true })
  .filter((name) => name.endsWith(".ts"))
  .map((name) => readFileSync(`src/${name}`, "utf8"))
  .join("\n");

test("every code that is thrown is a declared one", () => {
  const thrown = matches(source, /\bBylawError\(\s*"(\w+)"/g);
  expect(thrown.length).toBeGreaterThan(20);
  expect(thrown.filter((code) => ![...namesIn(errors, -3), ...ELSEWHERE].includes(code))).toEqual([]);
});

/** Each way in which the source names a warning. What is captured has the codes as its strings. */
const NAMINGS = [
  /"warning"(?: as const)?,\s+code: ("\w+")/g,
  /[wW]arnings\b[^;]*?\{ code: ("\w+")/g,
  /\): Warning (?:\| undefined|& \{[^}]*\}) \{(?:(?!\n\}).)*?return \{ code: ("\w+")/gs,
  /\bwarn\(\s*("\w+")/g,
  /const code = type === "\w+" \?([^;]*);/g,
  /const \[code, \w+\] = ([^;]*);/g,
];

test("every warning code is listed, and no other", () => {
  const emitted = NAMINGS.flatMap((naming) => matches(source, naming)).flatMap((text) => matches(text, /"(\w+)"/g));
  expect(sorted(namesIn(warnings, -3))).toEqual(sorted(emitted));
});
