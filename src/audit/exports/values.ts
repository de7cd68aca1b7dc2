// Small readers for the values in a log's records.
import { deeperThan, isObject, type Json, type JsonObject, parseExact } from "../../base/json.ts";

export const MAX_NESTING = 200;
export const TOO_DEEP = `This nests more than ${MAX_NESTING} levels deep.`;

/** A value, and the path that names it in errors. */
export type Found = { value: Json; path: string };

export function pathTo(path: string, key: string | number): string {
  if (typeof key === "number") return `${path}[${key}]`;
  return path ? `${path}.${key}` : key;
}

export function itemsOf(list: readonly Json[], path: string): Found[] {
  return list.map((value, i) => ({ value, path: pathTo(path, i) }));
}

export function fieldsOf(object: JsonObject, path: string, except: readonly string[] = []): Found[] {
  const keys = Object.keys(object).filter((key) => !except.includes(key));
  return keys.map((key) => ({ value: object[key] ?? null, path: pathTo(path, key) }));
}

/** Exports write lists and objects as JSON text, some of them twice over. Any other value is left as it is. */
export function decoded(value: Json | undefined): Json {
  if (typeof value !== "string" || !/^\s*["[{]/.test(value)) return value ?? null;
  const parsed = parseExact(value);
  return parsed === undefined || deeperThan(parsed, MAX_NESTING) ? value : decoded(parsed);
}

export function objectIn(value: Json | undefined): JsonObject {
  const object = decoded(value);
  return isObject(object) ? object : {};
}

export function isBlank(value: Json | undefined): boolean {
  if (value === undefined || value === null || value === "") return true;
  if (typeof value !== "object") return false;
  return (Array.isArray(value) ? value : Object.keys(value)).length === 0;
}

/** The first of `keys` that has a value. */
export function firstOf(object: JsonObject, ...keys: readonly string[]): Json | undefined {
  for (const key of keys) if (!isBlank(object[key])) return object[key];
  return undefined;
}

/** As `firstOf`, for an id or a name. */
export function textIn(object: JsonObject, ...keys: readonly string[]): string | undefined {
  const value = firstOf(object, ...keys);
  return typeof value === "string" || typeof value === "number" ? String(value).trim() : undefined;
}

const SESSION_KEYS = [
  "conversation_id",
  "conversationId",
  "session_id",
  "sessionId",
  "thread_id",
  "threadId",
  "chat_id",
];

/** The id that a record gives to the conversation that it is a part of. */
export function sessionIn(object: JsonObject): string | undefined {
  return textIn(object, ...SESSION_KEYS);
}

/** Roughly how many bytes of heap a value takes, at most. */
export function weightOf(value: unknown): number {
  if (typeof value === "string") return 24 + 2 * value.length;
  if (typeof value !== "object" || value === null) return 16;
  let weight = 48;
  for (const each of Array.isArray(value) ? value : Object.values(value)) weight += weightOf(each);
  return weight;
}
