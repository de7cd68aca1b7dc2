// The bounds that a tool's schema puts on the arguments that rules read.
import type { StandardJSONSchemaV1 } from "@standard-schema/spec";
import { isObject, type JsonSchema } from "../../base/json.ts";
import { alternatives, childAt, type Keywords, lookUp } from "../../base/json-schema.ts";
import { propertySchemas } from "../../tools/json-schema/values.ts";
import type { ReadyTool } from "../../tools/toolbox.ts";
import { all, any, type Formula, type Knowledge } from "./formula.ts";
import { isScalar, type Range } from "./range.ts";

export function boundsOfSchema(tool: ReadyTool): Knowledge["schema"] {
  const root = tool.input.mayTransform ? outputFormOf(tool.definition.input) : tool.input.json;
  return (subject, argument) => {
    // A default is filled in unchecked, so it may be outside the bounds.
    let forms = [...alternatives([root], root)];
    for (const key of argument) {
      if (forms.some((form) => form.default != null)) return true;
      forms = [...alternatives(propertySchemas(forms, key), root)];
    }
    const defaults = forms.flatMap((form) => ("default" in form ? [form.default] : []));
    if (!defaults.every(isScalar)) return true;
    return any([boundsAt(root, subject, argument), { subject, range: { oneOf: defaults } }]);
  };
}

type ZodPart = { zodSchema: { _zod: { def: ZodDefinition } }; jsonSchema: Keywords };
type ZodDefinition = { type: string; checks?: { _zod: { def: { check: string } } }[] };

/** The kinds of Zod's parts and checks that may run the user's code. */
const MAY_RUN_CODE = ["catch", "default", "overwrite", "custom"];

/**
 * Rules read what comes out of a schema, and a library may change a value after it has checked it. Only Zod tells
 * where, and those parts are taken to allow anything.
 */
function outputFormOf(schema: unknown): JsonSchema {
  const library = (schema as StandardJSONSchemaV1)["~standard"];
  if (library.vendor !== "zod") return {};
  const override = ({ zodSchema, jsonSchema }: ZodPart): void => {
    const { type, checks = [] } = zodSchema._zod.def;
    const kinds = [type, ...checks.map(({ _zod }) => _zod.def.check)];
    if (!kinds.some((kind) => MAY_RUN_CODE.includes(kind))) return;
    for (const keyword of Object.keys(jsonSchema)) delete jsonSchema[keyword];
  };
  try {
    return library.jsonSchema.output({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any", override } });
  } catch {
    // A tool needs a JSON form only for what goes in.
    return {};
  }
}

function boundsAt(
  root: JsonSchema,
  subject: string,
  [key, ...rest]: readonly string[],
  start: unknown = root,
): Formula {
  const known = new Map<JsonSchema, Formula>();

  function visit(schema: unknown): Formula {
    if (!isObject(schema)) return true;
    if (!known.has(schema)) {
      // For a schema that refers to itself.
      known.set(schema, true);
      const unions = [schema.anyOf, schema.oneOf].filter(Array.isArray).map((branches) => any(branches.map(visit)));
      known.set(schema, all([own(schema), ...unions, ...[lookUp(schema.$ref, root), schema.allOf].flat().map(visit)]));
    }
    return known.get(schema) as Formula;
  }

  function own(schema: JsonSchema): Formula {
    if (key === undefined) return all(rangesOf(schema).map((range) => ({ subject, range })));
    const mayHaveFields = [schema.type ?? "object"].flat().includes("object");
    return mayHaveFields && boundsAt(root, subject, rest, childAt(schema.properties, key) ?? true);
  }

  return visit(start);
}

function rangesOf(schema: JsonSchema): Range[] {
  const { type, minimum, maximum, exclusiveMinimum: above, exclusiveMaximum: below } = schema;
  const lists = [schema.enum, "const" in schema && [schema.const]].filter(Array.isArray);
  const ranges: (Range | false)[] = [
    type !== undefined && rangeOfTypes([type].flat()),
    typeof minimum === "number" && { min: minimum },
    typeof maximum === "number" && { max: maximum },
    typeof above === "number" && { min: above, noneOf: [above] },
    typeof below === "number" && { max: below, noneOf: [below] },
    ...lists.map((oneOf) => oneOf.every(isScalar) && { oneOf }),
  ];
  return ranges.filter((range) => range !== false);
}

function rangeOfTypes(types: readonly unknown[]): Range {
  const numeric = types.filter((type) => type === "number" || type === "integer");
  if (numeric.length > 0) return { isNumber: numeric.length === types.length, isWhole: !numeric.includes("number") };
  if (types.join() === "null") return { oneOf: [null] };
  return types.join() === "boolean" ? { oneOf: [true, false] } : { min: Infinity, max: -Infinity };
}
