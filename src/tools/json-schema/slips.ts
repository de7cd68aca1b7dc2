// Mistakes that people make when they write a schema. It is still valid with them, but accepts more than was meant.
import type { Fault, Path } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { SUBSCHEMAS, subschemas, TYPES } from "../../base/json-schema.ts";
import { didYouMean, editDistance } from "../../base/text.ts";
import { VALUES } from "./keywords.ts";

const OTHER_KEYWORDS = ["$schema", "$id", "$ref", "dependencies", "nullable"];

function isKeyword(key: string): boolean {
  return SUBSCHEMAS.has(key) || VALUES.has(key) || OTHER_KEYWORDS.includes(key);
}

export function findSlips(root: unknown): Fault[] {
  const inRoot = slipsInRoot(root);
  return inRoot.length > 0 ? inRoot : [...slipsIn(root, []), ...misspeltKeywords(root)];
}

/** Most often this finds a list of properties without "properties" around it. One of them may be called "title". */
export function slipsInRoot(root: unknown): Fault[] {
  if (!isObject(root)) return [];
  const keys = Object.keys(root).filter((key) => key !== "title" || typeof root.title !== "string");
  const isSchema = keys.length === 0 || keys.some((key) => SUBSCHEMAS.has(key) || ROOT_KEYWORDS.includes(key));
  const message = 'must be a schema, such as z.object({ ... }) or { "type": "object", "properties": ... }.';
  return isSchema && !("~standard" in root) ? [] : [{ path: [], message }];
}

const ROOT_KEYWORDS = ["type", "$ref", "$schema", "enum", "const", "required", "description"];

function slipsIn(schema: unknown, path: Path): Fault[] {
  if (typeof schema === "boolean") return [];
  if (!isObject(schema)) return [{ path, message: 'must be a schema, such as { "type": "string" }.' }];
  if ("~standard" in schema) {
    return [{ path, message: "mixes a library's schema into plain JSON Schema. Use one kind." }];
  }
  const slips: Fault[] = [];
  for (const type of [schema.type ?? []].flat().map(String)) {
    if (TYPES.includes(type)) continue;
    slips.push({ path: [...path, "type"], message: `"${type}" is not a type.${didYouMean(type, TYPES)}` });
  }
  for (const key of ["required", "enum"]) {
    if (key in schema && !Array.isArray(schema[key] ?? []))
      slips.push({ path: [...path, key], message: "must be a list." });
  }
  return [...slips, ...[...subschemas(schema)].flatMap(([at, child]) => slipsIn(child, [...path, ...at]))];
}

/** With one of these two misspelt, a schema would take any arguments. Other unknown keywords are allowed. */
export function misspeltKeywords(schema: unknown, path: Path = []): Fault[] {
  if (!isObject(schema) || "~standard" in schema) return [];
  const missing = ["required", "properties"].filter((keyword) => !(keyword in schema));
  const slips = Object.keys(schema).flatMap((key): Fault[] => {
    const meant = isKeyword(key) || key.startsWith("x-") ? undefined : missing.find((each) => resembles(key, each));
    return meant ? [{ path: [...path, key], atKey: true, message: `unknown keyword. Did you mean "${meant}"?` }] : [];
  });
  return [...slips, ...[...subschemas(schema)].flatMap(([at, child]) => misspeltKeywords(child, [...path, ...at]))];
}

/** Wider than `didYouMean`, since a slip that is missed here turns a check off. */
function resembles(key: string, keyword: string): boolean {
  const allowed = Math.max(2, Math.floor(key.length / 3));
  return Math.abs(key.length - keyword.length) <= allowed && editDistance(key.toLowerCase(), keyword) <= allowed;
}
