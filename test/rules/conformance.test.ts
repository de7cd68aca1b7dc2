// The CEL spec's own cases. Each gives the spec's answer, or is refused or an error for a reason that is listed here,
// or is one of the few that give another answer. docs/rules.md lists the same differences.
import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { tests } from "@bufbuild/cel-spec/testdata/conformance.js";
import { DefinitionError } from "bylaw";
import { beforeAll, expect, test } from "vitest";
import { denialOf } from "./support.ts";

/** A value in the JSON form of the spec's protobuf messages, such as `{ int64Value: "1" }`. */
type SpecValue = Record<string, never>;
type Case = {
  id: string;
  expr: string;
  bindings?: Record<string, { value: SpecValue }>;
  value?: SpecValue;
  typedResult?: { result?: SpecValue };
  evalError?: unknown;
  checkOnly?: boolean;
};
type Outcome = { value: unknown } | { error: string };
/** `error` must match our message. If there is a `where`, it must match the case's id or expression. */
type Reason = { count: number; error: RegExp; where?: RegExp };

/** A case that needs one of these is skipped even if it expects an error, since it would pass for the wrong reason. */
const MISSING: Record<string, Reason> = {
  "no bytes": { count: 150, error: /no bytes|"bytes"|Syntax error/, where: /\bbytes\b|\bb[rR]?['"]|\bB[rR]?['"]/ },
  "no messages or enums": {
    count: 651,
    error: /Syntax error|Unknown (variable|function)/,
    where:
      /^(proto[23]|dynamic|enums|wrappers)|TestAllTypes|google\.protobuf|toType_(timestamp|duration)|Value\{|\bmsg\b/,
  },
  "no optional values": { count: 61, error: /Syntax error|Unknown (variable|function)/, where: /optional/ },
  "no math, encoder or block extension, and no macros of two variables": {
    count: 245,
    error: /Unknown (variable|function)|Write list\.|invalid predicate iteration variable/,
    where: /^(math_ext|encoders_ext|block_ext|macros2)/,
  },
  "only part of the strings extension": {
    count: 134,
    error: /"(charAt|format|strings|reverse)"|^(indexOf|lastIndexOf|split)\(\) takes 1 argument/,
  },
  "no uint(), and no type of types": { count: 17, error: /Unknown (function "uint"|variable "type")/ },
  "no whole numbers past 2^53": { count: 88, error: /too large to be exact/ },
  "no qualified names, quoted fields or declared functions": {
    count: 31,
    error: /A name has only letters|Unexpected character: `|Unknown (variable "[a-z]"|function "(fn|tuple)")/,
    where: /^(fields\/(qualified|quoted)|namespace|parse\/receiver_function_names|type_deductions)/,
  },
};

const STRICTER: Record<string, Reason> = {
  "no infinity or NaN": { count: 10, error: /The result is not a number/ },
  "timestamps move by whole milliseconds": { count: 2, error: /whole milliseconds/ },
  "a number starts with a digit, and an offset with a sign": {
    count: 2,
    error: /Unexpected token: dot|"02:00" is not/,
  },
  "no comments": { count: 1, error: /no "\/\/" comments/ },
  "a likely mistake is a fault in advance": {
    count: 15,
    error: /Cannot compare|This must be|There is no field|Unknown (variable "x"|function "f_unknown")|Put the key in/,
  },
};

/** The cases that give a value other than the spec's, with that value. */
const DIFFERENT: Record<string, unknown> = {
  // There is one kind of number.
  "fp_math/fp_math/mod_not_support": 3.5,
  "integer_math/int64_math/unary_minus_no_overload": -42,
  "integer_math/int64_math/uint64_overflow_negative": -1,
  "integer_math/uint64_math/negative_no_overload": -5,
  // Keys are strings.
  "fields/qualified_identifier_resolution/map_key_float": 5,
  // Timestamps keep milliseconds.
  "timestamps/timestamp_conversions/toString_timestamp_nanos": "9999-12-31T23:59:59.999Z",
  // A duration may be 10,000 years long. Functions get it in milliseconds.
  "timestamps/timestamp_range/sub_time_duration_over": 315537897599000,
  "timestamps/timestamp_range/sub_time_duration_under": -315537897599000,
};

function casesOf(suite: typeof tests, path: string[] = []): Case[] {
  const own = (suite.tests ?? []).map(({ original }) => ({ ...original, id: [...path, original.name].join("/") }));
  return [...own, ...(suite.suites ?? []).flatMap((inner) => casesOf(inner, [...path, inner.name]))];
}

/** The value as rules hold it. One that they cannot hold is returned as it is, and so equals no result. */
function plain(value: SpecValue): unknown {
  const [[kind, content]] = Object.entries(value);
  if (kind === "nullValue") return null;
  if (kind === "boolValue" || kind === "stringValue") return content;
  if (/int64|double/.test(kind)) return Number(content) + 0;
  if (kind === "listValue") return (content.values ?? []).map(plain);
  if (kind !== "mapValue") return value;
  return Object.fromEntries((content.entries ?? []).map((entry) => [plain(entry.key), plain(entry.value)]));
}

/** A variable becomes a name under `let`. Messages and bytes have no equivalent, so they stay undefined. */
function namesOf({ bindings = {} }: Case) {
  return Object.entries(bindings).flatMap(([name, { value }]) => {
    if (value.objectValue?.["@type"].endsWith(".Duration")) return [[name, `duration("${value.objectValue.value}")`]];
    return plain(value) === value ? [] : [[name, () => plain(value)]];
  });
}

async function outcomeOf(each: Case): Promise<Outcome> {
  const type = each.value?.typeValue;
  const actual = type ? `(${each.expr}) == ${type}` : each.expr;
  let value: unknown;
  const record = (scope: { actual?: unknown }) => {
    value = Object.is(scope.actual, -0) ? 0 : scope.actual;
    return true;
  };
  try {
    const denial = await denialOf(record, { let: { ...Object.fromEntries(namesOf(each)), actual } });
    return denial ? { error: String(denial.error) } : { value };
  } catch (error) {
    if (error instanceof DefinitionError) return { error: error.faults[0].message };
    throw error;
  }
}

function passes(each: Case, outcome: Outcome): boolean {
  if ("error" in outcome) return Boolean(each.evalError);
  const expected = each.value ?? each.typedResult?.result;
  return !each.evalError && isDeepStrictEqual(outcome.value, !expected || expected.typeValue ? true : plain(expected));
}

function reasonFor({ id, expr }: Case, outcome: Outcome, reasons: Record<string, Reason>): string | undefined {
  if (!("error" in outcome)) return undefined;
  const fits = ({ error, where }: Reason) =>
    error.test(outcome.error) && (!where || where.test(id) || where.test(expr));
  return Object.keys(reasons).find((reason) => fits(reasons[reason]));
}

/** A case marked `checkOnly` has no answer to compare: it is about the types that a checker infers. */
const cases = casesOf(tests).filter((each) => !each.checkOnly);
const skipped: Record<string, number> = {};
const others: Record<string, unknown> = {};
let passed = 0;

beforeAll(async () => {
  for (const each of cases) {
    const outcome = await outcomeOf(each);
    const isPass = passes(each, outcome);
    const reason = reasonFor(each, outcome, isPass ? MISSING : { ...MISSING, ...STRICTER });
    if (reason) skipped[reason] = (skipped[reason] ?? 0) + 1;
    else if (isPass) passed++;
    else others[each.id] = "value" in outcome ? outcome.value : `${each.expr}: ${outcome.error}`;
  }
});

test("only the listed cases give another answer than the spec's", () => {
  expect(others).toEqual(DIFFERENT);
});

test("each reason to skip covers the stated number of cases", () => {
  const counts = Object.entries({ ...MISSING, ...STRICTER }).map(([reason, { count }]) => [reason, count]);
  expect(skipped).toEqual(Object.fromEntries(counts));
});

test("the docs state the counts", () => {
  const different = Object.keys(DIFFERENT).length;
  const [all, same, refused] = [cases.length, passed, cases.length - passed - different].map((n) =>
    n.toLocaleString("en"),
  );
  expect(
    readFileSync("docs/rules.md", "utf8")
      .replace(/\s+/g, " ")
      .match(/the [\d,]+ evaluation cases.*? answer/)?.[0],
  ).toBe(
    `the ${all} evaluation cases of the CEL spec (v0.25.1): ${same} pass, ${refused} are skipped, and ${different} give another answer`,
  );
});
