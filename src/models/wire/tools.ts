// Encodes tools and the answer's schema for a profile, and caches the result.

import type { JsonSchema } from "../../base/json.ts";
import type { Keywords } from "../../base/json-schema.ts";
import { memoise } from "../../base/memoise.ts";
import { ModelError, type ToolSpec } from "../model.ts";
import { basicSchema } from "./basic.ts";
import { type Restore, toWire } from "./json.ts";
import type { Profile } from "./profile.ts";
import { hasOddNames, withSimpleNames } from "./property-names.ts";
import { fitSchema } from "./schema.ts";
import { strictSchema } from "./strict.ts";

export type WireSchema = { schema: Keywords; strict: boolean; restore?: Restore };

export type WireTools = {
  /** The tools as JSON, joined by commas. `undefined` if there are none. */
  json: string | undefined;
  /** Every tool, by name. */
  schemas: ReadonlyMap<string, WireSchema>;
};

export function toolsEncoder(
  profile: Profile,
  write: (tool: ToolSpec, input: WireSchema) => unknown,
): (tools: readonly ToolSpec[]) => WireTools {
  return memoise((tools) => {
    const schemas = new Map<string, WireSchema>();
    const items = tools.map((tool) => {
      const input = inputSchema(tool, profile);
      schemas.set(tool.name, input);
      return write(tool, input);
    });
    return { json: toWire(items).slice(1, -1) || undefined, schemas };
  });
}

/** Returns `undefined` unless the answer is a plain object. Other forms are asked for only in the instructions. */
export function outputEncoder(profile: Profile): (output: JsonSchema) => WireSchema | undefined {
  return memoise((output) => (output.type === "object" && !isUnion(output) ? wireSchema(output, profile) : undefined));
}

/** Only a tool's properties get aliases. The answer's are also named in the instructions. */
export function inputSchema({ name, input }: ToolSpec, profile: Profile): WireSchema {
  const sent = wireSchema(input, profile);
  if (!sent) throw new ModelError("bad_request", `The input of "${name}" must be an object. Wrap it in one.`);
  if (sent.strict || !profile.simplePropertyNames || !hasOddNames(sent.schema)) return sent;
  return { ...withSimpleNames(basicSchema(sent.schema)), strict: false };
}

function wireSchema(original: JsonSchema, profile: Profile): WireSchema | undefined {
  const schema = fitSchema(original, profile);
  if (!schema) return undefined;
  if (profile.basicSchemas) return { schema: basicSchema(schema), strict: false };
  const strict = profile.strictSchemas && !isUnion(original) ? strictSchema(schema) : undefined;
  return strict ? { ...strict, strict: true } : { schema, strict: false };
}

function isUnion(schema: JsonSchema): boolean {
  return "anyOf" in schema || "oneOf" in schema;
}
