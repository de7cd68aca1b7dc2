// Anthropic refuses a request if any tool has a property named, say, `$filter` or `page[size]`. So the model is
// offered an alias, and its arguments are changed back before anything else reads them.
import { fingerprint } from "../../base/hash.ts";
import { isObject, type JsonSchema } from "../../base/json.ts";
import { allSchemas, type Keywords, mapSchemas } from "../../base/json-schema.ts";
import { withNote } from "./basic.ts";
import { asFields, asList, type Restore, restoring } from "./json.ts";

const SIMPLE_NAME = /^[\w.-]{1,64}$/;

export function hasOddNames(root: JsonSchema): boolean {
  return oddNames(root).length > 0;
}

/** Takes a basic schema, which names properties only in `properties` and `required`. */
export function withSimpleNames(root: JsonSchema): { schema: Keywords; restore: Restore } {
  const schema = mapSchemas(root, (part) => {
    if (part.required) part.required = asList(part.required).map(String).map(aliasOf);
    if (part.properties) part.properties = Object.fromEntries(Object.entries(asFields(part.properties)).map(renamed));
    return part;
  });
  const names = new Map(oddNames(root).map((name) => [aliasOf(name), name]));
  const restore = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(restore);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [names.get(key) ?? key, restore(each)]));
  };
  return { schema, restore: restoring(restore) };
}

function oddNames(root: JsonSchema): string[] {
  const names = allSchemas(root).flatMap(({ properties }) => Object.keys(asFields(properties)));
  return names.filter((name) => !SIMPLE_NAME.test(name));
}

/** The hash keeps it apart from every other key, so it can be changed back wherever it stands. */
function aliasOf(name: string): string {
  return SIMPLE_NAME.test(name)
    ? name
    : `${name.replace(/[^\w]+/g, "_").slice(0, 55)}_${fingerprint(name).slice(0, 8)}`;
}

/** Descriptions, results and errors use the real name, so the model is told it. */
function renamed([name, property]: [string, unknown]): [string, unknown] {
  if (SIMPLE_NAME.test(name)) return [name, property];
  return [aliasOf(name), withNote(asFields(property), `Stands for ${JSON.stringify(name)}.`)];
}
