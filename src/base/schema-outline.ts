// Writes a JSON Schema for a person who has to type a value that fits it.
import { isObject, type JsonSchema } from "./json.ts";
import { lookUp, typesOf } from "./json-schema.ts";
import { abbreviate } from "./text.ts";

/** A schema may refer to itself, so what lies deeper is left out. */
const MAX_DEPTH = 5;
const MAX_CHARS = 1000;

/** Such as `{ "id": string, "tags"?: string[] }`. It gives types and choices, and no bounds or formats. */
export function outlineOf(root: JsonSchema): string {
  function choicesOf(schema: unknown, depth: number): string[] {
    if (!isObject(schema)) return ["any"];
    if (depth > MAX_DEPTH) return ["…"];
    if ("const" in schema) return [JSON.stringify(schema.const)];
    if (Array.isArray(schema.enum)) return schema.enum.map((value) => JSON.stringify(value));
    const target = lookUp(schema.$ref, root);
    const branches = target ? [target] : (schema.anyOf ?? schema.oneOf);
    const types = typesOf(schema);
    if (types.length > 0) return types.map((type) => ofType(type, schema, depth + 1));
    if (Array.isArray(branches)) return branches.flatMap((branch) => choicesOf(branch, depth + 1));
    return [Array.isArray(schema.allOf) ? schema.allOf.map((part) => outline(part, depth + 1)).join(" & ") : "any"];
  }

  function ofType(type: unknown, { items, properties, required }: JsonSchema, depth: number): string {
    if (type === "array") {
      const item = choicesOf(items, depth);
      return item.length > 1 ? `(${item.join(" | ")})[]` : `${item[0]}[]`;
    }
    if (type !== "object") return String(type);
    const fields = Object.entries(isObject(properties) ? properties : {}).map(([name, field]) => {
      const mark = Array.isArray(required) && required.includes(name) ? "" : "?";
      return `${JSON.stringify(name)}${mark}: ${outline(field, depth)}`;
    });
    return fields.length > 0 ? `{ ${fields.join(", ")} }` : "object";
  }

  function outline(schema: unknown, depth: number): string {
    return abbreviate([...new Set(choicesOf(schema, depth))].join(" | "), MAX_CHARS);
  }
  return outline(root, 0);
}
