// A schema that the user did not write. Its faults only loosen it, and it is applied within a time limit.
import type { Fault } from "../../base/errors.ts";
import { deeperThan, isObject, type Json, type JsonSchema, toJson } from "../../base/json.ts";
import { mayBeObject } from "../../base/json-schema.ts";
import type { CompiledSchema, Subject } from "../compiled-schema.ts";
import { type Reading, readSchema } from "./read.ts";
import { slipsInRoot } from "./slips.ts";
import { inTurn } from "./time-limit.ts";
import { type Validate, validatorOf } from "./validator.ts";

/** An MCP server, a client of the gateway, or a file of tool definitions. */
export type Origin = "server" | "client" | "file";

const ORIGIN = Symbol.for("bylaw.schemaOrigin");

/** Deeper ones could overflow the stack of whatever walks them. */
export const MAX_SCHEMA_NESTING = 200;

/** Marks a schema, so that the mark goes wherever a tool's `input` or `output` is copied. */
export function thirdParty(schema: unknown, origin: Origin): JsonSchema {
  if (isObject(schema)) return { ...schema, [ORIGIN]: origin };
  return thirdParty(schema == null || schema === true ? {} : { allOf: [schema] }, origin);
}

export function originOf(schema: unknown): Origin | undefined {
  return Object(schema)[ORIGIN];
}

export function compileThirdParty(schema: JsonSchema, subject: Subject, origin: Origin): CompiledSchema {
  if (deeperThan(schema as Json, MAX_SCHEMA_NESTING)) {
    const faults = [{ path: [], message: `nests more than ${MAX_SCHEMA_NESTING} levels deep.` }];
    return { ...compileThirdParty({}, subject, origin), faults };
  }
  const { $schema, ...source } = toJson(schema) as JsonSchema;
  // "draft-07" gives 7. The drafts after it are named by their year, and MCP takes no name to mean the latest.
  const draft = Number(/json-schema\.org\/draft[-/](\d+)/.exec(JSON.stringify($schema))?.[1] ?? 2020);
  const reading = readSchema(source, { plainId: $schema === undefined || draft <= 4, refIsAlone: draft <= 7 });
  const { schema: json, faults } = subject === "arguments" ? asArguments(reading, source) : reading;
  // Libraries disagree on what fits a format, so that is left to a server or a client, which has its own library.
  const formats = origin === "file" && subject !== "result";
  return { json, source, faults, validate: timeLimited(json, formats, MAX_MS[origin]) };
}

function asArguments({ schema, faults }: Reading, source: JsonSchema): Reading {
  if (mayBeObject(schema)) return { schema, faults: [...slipsInRoot(source), ...faults] };
  const fault: Fault = { path: [], message: "must describe an object of named arguments." };
  return { schema: { type: "object" }, faults: [fault] };
}

const BASE_MS = 300;
/** For a schema that has run out of time before, so that a long history of such values is not much slower than one. */
const LATER_BASE_MS = 20;
/** A list of a wide union is the slowest of ordinary values, and validates several times faster than this. */
const VALUE_CHARS_PER_MS = 20;
const SCHEMA_CHARS_PER_MS = 1000;
/** A client chooses both the schema and the values in its history, and other clients are waiting. */
const MAX_MS: Record<Origin, number> = { client: 1000, server: 30_000, file: 30_000 };

/** Without these, the time is at most the schema's size times the value's. */
const COSTLY = /"(pattern|patternProperties|format|uniqueItems|\$ref)":/;
/** The product of those sizes, in characters, up to which setting a time limit would cost more than the check. */
const SMALL = 10_000_000;

function timeLimited(json: JsonSchema, formats: boolean, maxMs: number): CompiledSchema["validate"] {
  const text = JSON.stringify(json);
  const isCostly = COSTLY.test(text);
  let baseMs = BASE_MS;
  // Made at the first use: most tools are never called, and checking the defaults needs the limit too.
  let validate: Validate | undefined;
  return async (value, prepare) => {
    const check = (): ReturnType<Validate> => {
      validate ??= validatorOf(json, { formats, anyDefault: false });
      return validate(prepare ? prepare(value) : value);
    };
    const chars = JSON.stringify(value).length;
    if (!isCostly && text.length * chars <= SMALL) return check();
    const limitMs = baseMs + chars / VALUE_CHARS_PER_MS + text.length / SCHEMA_CHARS_PER_MS;
    const result = await inTurn(Math.ceil(Math.min(limitMs, maxMs)), check);
    if (!result) baseMs = LATER_BASE_MS;
    return result ?? { problem: "The schema, or a pattern in it, takes too long on this value." };
  };
}
