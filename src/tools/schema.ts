// One interface for the two kinds of schema that users bring: Standard Schema and plain JSON Schema.
import { type OutputUnit, Validator } from "@cfworker/json-schema";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { DefinitionError, formatPath, messageOf, type Path, throwFaults } from "../base/errors.ts";
import { type Json, type JsonSchema, toJson } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";
import { schemaFaults, withDefaults } from "./json-schema.ts";

export type CompiledSchema = {
  json: JsonSchema;
  /** Whether `validate` may change the values that it is given, and not only add defaults. */
  mayTransform?: boolean;
  /** Never rejects. `value` has the schema's defaults and transforms, and shares nothing with the argument. */
  validate(value: Json): Promise<{ value: unknown } | { problem: string }>;
};

/** `side` chooses the JSON form of a schema that transforms: what goes in, or what comes out. */
export function compileSchema(schema: unknown, path: Path, side: "input" | "output" = "input"): CompiledSchema {
  const isStandard = (typeof schema === "object" || typeof schema === "function") && schema && "~standard" in schema;
  const { json, validate, mayTransform } = isStandard
    ? standard(schema as StandardSchemaV1, path, side)
    : plain(schema, path);
  const { $schema: _dialect, ...bare } = json;
  return {
    json: bare,
    mayTransform,
    validate: (value) => validate(value).catch((error: unknown) => ({ problem: messageOf(error) })),
  };
}

function standard(schema: StandardSchemaV1, path: Path, side: "input" | "output"): CompiledSchema {
  const library = schema["~standard"] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  return {
    json: jsonFormOf(library, path, side),
    mayTransform: true,
    async validate(value) {
      const result = await library.validate(toJson(value));
      if (!result.issues) return { value: result.value };
      const keysOf = (issue: StandardSchemaV1.Issue): Path =>
        (issue.path ?? []).map((step) => (typeof step === "object" ? step.key : step) as string | number);
      return { problem: listProblems(result.issues.map((issue) => [formatPath(keysOf(issue)), issue.message])) };
    },
  };
}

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

function plain(schema: unknown, path: Path): CompiledSchema {
  throwFaults(schemaFaults(schema, path));
  const json = toJson(schema) as JsonSchema;
  // The validator mutates its schema, so it gets a copy.
  const validator = new Validator(toJson(json) as object, "2020-12", false);
  return {
    json,
    async validate(value) {
      // Validate the copy, since copying can change a value: 1e999 becomes null.
      const copy = toJson(value);
      const { valid, errors } = validator.validate(copy);
      if (valid) return { value: withDefaults(copy, json) };
      return {
        problem: listProblems(causes(errors).map(({ instanceLocation, error }) => [place(instanceLocation), error])),
      };
    },
  };
}

/** Drops the errors that only say that a nested value is invalid. */
function causes(errors: readonly OutputUnit[]): OutputUnit[] {
  const specific = errors.filter(({ keyword }) => !["properties", "items", "$ref", "allOf", "false"].includes(keyword));
  return specific.length > 0 ? specific : [...errors];
}

function place(pointer: string): string {
  return decodeURIComponent(pointer).split("/").slice(1).join(".");
}

function listProblems(problems: readonly [place: string, message: string][]): string {
  const lines = problems.slice(0, 8).map(([at, message]) => abbreviate(at ? `${at}: ${message}` : message, 400));
  return lines.join("; ");
}
