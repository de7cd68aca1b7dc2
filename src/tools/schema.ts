// One interface for the three kinds of schema: a Standard Schema, the user's own JSON Schema, and someone else's.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { DefinitionError, type Fault, formatPath, messageOf, type Path, throwFaults } from "../base/errors.ts";
import { type JsonSchema, toJson } from "../base/json.ts";
import type { CompiledSchema, Subject } from "./compiled-schema.ts";
import { readSchema } from "./json-schema/read.ts";
import { findSlips } from "./json-schema/slips.ts";
import { compileThirdParty, originOf } from "./json-schema/third-party.ts";
import { listProblems, validatorOf } from "./json-schema/validator.ts";

export function compileSchema(schema: unknown, path: Path, subject: Subject): CompiledSchema {
  const compiled = byKind(schema, path, subject);
  return {
    ...compiled,
    validate: (value, prepare) =>
      compiled.validate(value, prepare).catch((error: unknown) => ({ problem: messageOf(error) })),
  };
}

function byKind(schema: unknown, path: Path, subject: Subject): CompiledSchema {
  const origin = originOf(schema);
  if (origin) {
    const compiled = compileThirdParty(schema as JsonSchema, subject, origin);
    return { ...compiled, faults: under(path, compiled.faults ?? []) };
  }
  return "~standard" in Object(schema)
    ? standard(schema as StandardSchemaV1, path, subject)
    : own(schema, path, subject);
}

function standard(schema: StandardSchemaV1, path: Path, subject: Subject): CompiledSchema {
  const library = schema["~standard"] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  const { $schema: _draft, ...json } = jsonFormOf(library, path, subject === "result" ? "output" : "input");
  return {
    json,
    mayTransform: true,
    async validate(value, prepare) {
      const result = await library.validate(toJson(prepare ? prepare(value) : value));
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
function own(schema: unknown, path: Path, subject: Subject): CompiledSchema {
  throwFaults(under(path, findSlips(schema)));
  const { $schema: _draft, ...source } = toJson(schema) as JsonSchema;
  const { schema: json, faults } = readSchema(source);
  throwFaults(under(path, faults));
  const validate = validatorOf(json, { formats: subject !== "result", anyDefault: true });
  return { json, source, validate: async (value, prepare) => validate(prepare ? prepare(value) : value) };
}

function under(path: Path, faults: readonly Fault[]): Fault[] {
  return faults.map((fault) => ({ ...fault, path: [...path, ...fault.path] }));
}
