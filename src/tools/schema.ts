// One interface for the three kinds of schema: a Standard Schema, the user's own JSON Schema, and someone else's.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { DefinitionError, type Fault, formatPath, messageOf, type Path, throwFaults } from "../base/errors.ts";
import { deeperThan, isObject, type Json, type JsonSchema, toJson } from "../base/json.ts";
import { mayBeObject } from "../base/json-schema.ts";
import { type Reading, readSchema } from "./json-schema/read.ts";
import { findSlips } from "./json-schema/slips.ts";
import { timeLimit } from "./json-schema/time-limit.ts";
import { listProblems, type Validate, validatorOf } from "./json-schema/validator.ts";

export type CompiledSchema = {
  /** In draft 2020-12. */
  json: JsonSchema;
  /** The schema as it was written, where `json` may differ from that. */
  source?: JsonSchema;
  /** The faults in someone else's schema. Those parts of it are not checked. */
  faults?: readonly Fault[];
  /** Whether `validate` may change the values that it is given, and not only add defaults. */
  mayTransform?: boolean;
  /** Never rejects. `value` has the schema's defaults and transforms, and shares nothing with the argument. */
  validate(value: Json): Promise<{ value: unknown } | { problem: string }>;
};

/** What a schema describes. A result's `format` is never checked: a finished effect must not fail for a time zone. */
type Subject = "arguments" | "result" | "answer";

const THIRD_PARTY = Symbol.for("bylaw.thirdPartySchema");

/** Deeper ones could overflow the stack of whatever walks them. */
export const MAX_SCHEMA_NESTING = 200;

/** Marks a schema that came from a server or a client. The user cannot mend it, so its faults only loosen it. */
export function thirdParty(schema: unknown): JsonSchema {
  if (isObject(schema)) return { ...schema, [THIRD_PARTY]: true };
  return thirdParty(schema == null || schema === true ? {} : { allOf: [schema] });
}

export function compileSchema(schema: unknown, path: Path, subject: Subject): CompiledSchema {
  const has = (key: PropertyKey): boolean => Object(schema) === schema && key in (schema as object);
  const compile = has("~standard") ? standard : has(THIRD_PARTY) ? theirs : own;
  const compiled = compile(schema as StandardSchemaV1 & JsonSchema, path, subject);
  return {
    ...compiled,
    validate: (value) => compiled.validate(value).catch((error: unknown) => ({ problem: messageOf(error) })),
  };
}

function standard(schema: StandardSchemaV1, path: Path, subject: Subject): CompiledSchema {
  const library = schema["~standard"] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  const { $schema: _draft, ...json } = jsonFormOf(library, path, subject === "result" ? "output" : "input");
  return {
    json,
    mayTransform: true,
    async validate(value) {
      const result = await library.validate(toJson(value));
      if (!result.issues) return { value: result.value };
      const keysOf = (issue: StandardSchemaV1.Issue): Path =>
        (issue.path ?? []).map((step) => (typeof step === "object" ? step.key : step) as string | number);
      return { problem: listProblems(result.issues, (issue) => [formatPath(keysOf(issue)), issue.message]) };
    },
  };
}

/** `side` chooses the JSON form of a schema that transforms: what goes in, or what comes out. */
function jsonFormOf(library: Partial<StandardJSONSchemaV1.Props>, path: Path, side: "input" | "output"): JsonSchema {
  let reason = `this version of ${library.vendor} does not offer one`;
  try {
    if (library.jsonSchema) return library.jsonSchema[side]({ target: "draft-2020-12" });
  } catch (error) {
    reason = messageOf(error);
  }
  const message = `has no JSON Schema form (${reason}). Use JSON types in Zod 4.2 or later, or plain JSON Schema.`;
  throw new DefinitionError([{ path, message }]);
}

/** Every keyword that the user wrote is enforced, whichever draft the schema names. */
function own(schema: JsonSchema, path: Path, subject: Subject): CompiledSchema {
  throwFaults(under(path, findSlips(schema)));
  const { $schema: _draft, ...source } = toJson(schema) as JsonSchema;
  const { schema: json, faults } = readSchema(source);
  throwFaults(under(path, faults));
  const validate = validatorOf(json, { formats: subject !== "result", anyDefault: true });
  return { json, source, validate: async (value) => validate(value) };
}

function theirs(schema: JsonSchema, path: Path, subject: Subject): CompiledSchema {
  if (deeperThan(schema as Json, MAX_SCHEMA_NESTING)) {
    const faults = [{ path, message: `nests more than ${MAX_SCHEMA_NESTING} levels deep.` }];
    return { ...theirs({}, path, subject), faults };
  }
  const { $schema, ...source } = toJson(schema) as JsonSchema;
  // "draft-07" gives 7. The drafts after it are named by their year, and MCP takes no name to mean the latest.
  const draft = Number(/json-schema\.org\/draft[-/](\d+)/.exec(JSON.stringify($schema))?.[1] ?? 2020);
  const reading = readSchema(source, { plainId: $schema === undefined || draft <= 4, refIsAlone: draft <= 7 });
  const { schema: json, faults } = subject === "arguments" ? asArguments(reading) : reading;
  const formats = subject !== "result" && draft <= 7;
  return { json, source, faults: under(path, faults), validate: timeLimited(json, formats) };
}

function asArguments(reading: Reading): Reading {
  if (mayBeObject(reading.schema)) return reading;
  return { schema: { type: "object" }, faults: [{ path: [], message: "must describe an object of named arguments." }] };
}

/** Without these, the time is at most the schema's size times the value's. */
const COSTLY = /"(pattern|patternProperties|format|uniqueItems|\$ref)":/;
/** The product of those sizes, in characters, up to which setting a time limit would cost more than the check. */
const SMALL = 10_000_000;

function timeLimited(json: JsonSchema, formats: boolean): CompiledSchema["validate"] {
  const text = JSON.stringify(json);
  const isCostly = COSTLY.test(text);
  const limit = timeLimit();
  // Made at the first use: most tools are never called, and checking the defaults needs the limit too.
  let validate: Validate | undefined;
  return async (value) => {
    const chars = JSON.stringify(value).length;
    const check = (): ReturnType<Validate> => {
      validate ??= validatorOf(json, { formats, anyDefault: false });
      return validate(value);
    };
    const result = isCostly || text.length * chars > SMALL ? await limit(text.length + chars, check) : check();
    return result ?? { problem: "The schema, or a pattern in it, takes too long on this value." };
  };
}

function under(path: Path, faults: readonly Fault[]): Fault[] {
  return faults.map((fault) => ({ ...fault, path: [...path, ...fault.path] }));
}
