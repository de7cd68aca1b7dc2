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

/** These answer in HTTP or on a terminal, with codes that no run gives. */
const ELSEWHERE = /^(cli|server|testing\/apis|models\/serving|models\/\w+\/server)\//;

/** Each way in which the source names a code. What is captured has the codes as its strings. */
const NAMINGS = [
  /\b(?:BylawError|ModelError)\(\s*("\w+")/g,
  /\bsuper\(("\w+")/g,
  /\bfailure\((?:"(?:rejected|limit|aborted|failed)",\s*)?((?!status:)[^,]*),/g,
  /\bcode: ("\w+")/g,
  /\bwarn\(\s*("\w+")/g,
  /type ModelErrorCode =([^;]*);/g,
  /const code = [^?\n]*\?([^;]*);/g,
  /const \[code, \w+\] = ([^;]*);/g,
];

test("every error and warning code is listed, and no other", () => {
  const files = readdirSync("src", { recursive: true }).filter((name) => name.endsWith(".ts") && !ELSEWHERE.test(name));
  const source = files.map((name) => readFileSync(`src/${name}`, "utf8")).join("\n");
  const emitted = NAMINGS.flatMap((naming) => matches(source, naming)).flatMap((text) => matches(text, /"(\w+)"/g));
  expect(sorted(namesIn(page.slice(page.indexOf("## Error codes")), -3))).toEqual(sorted(emitted));
});
