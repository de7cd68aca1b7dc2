// References can apply ever more schemas to one value, without moving on to a property or an item of it.
// Nothing that walks such a schema would finish.
import type { Fault } from "../../base/errors.ts";
import { isObject, type JsonSchema } from "../../base/json.ts";
import { allSchemas, type Keywords, lookUp, subschemas } from "../../base/json-schema.ts";

const SAME_VALUE = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"];
const MAX_APPLIED = 5000;
const MAX_DEPTH = 200;

/** Deletes from `root` each reference that closes a loop, or that applies too many schemas to one value. Gives those that had one. */
export function cutLoops(root: JsonSchema): Map<JsonSchema, Fault> {
  const faults = new Map<JsonSchema, Fault>();
  /** How many schemas each applies. While that is being counted it is infinite, which is how a loop shows. */
  const sizes = new Map<JsonSchema, number>();

  function sizeOf(schema: Keywords, depth: number): number {
    if (sizes.has(schema) || depth > MAX_DEPTH) return sizes.get(schema) ?? Infinity;
    sizes.set(schema, Infinity);
    let size = 1;
    for (const [[keyword], child] of subschemas(schema)) {
      if (isObject(child) && SAME_VALUE.includes(String(keyword))) size += sizeOf(child, depth + 1);
    }
    const target = lookUp(schema.$ref, root);
    const referred = target ? sizeOf(target, depth + 1) : 0;
    if (referred > MAX_APPLIED) {
      faults.set(schema, {
        path: [],
        message: `"${schema.$ref}" leads in a circle, or to over ${MAX_APPLIED} schemas for one value.`,
      });
      delete schema.$ref;
    } else size += referred;
    sizes.set(schema, size);
    return size;
  }

  for (const schema of allSchemas(root)) sizeOf(schema, 0);
  return faults;
}
