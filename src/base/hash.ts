import { createHash, randomBytes } from "node:crypto";
import { isObject } from "./json.ts";

/** A short digest of a JSON value, the same whatever the order of its keys. */
export function fingerprint(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value, sortKeys)).digest("hex").slice(0, 16);
}

function sortKeys(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

export function newRunId(): string {
  return `run_${randomBytes(8).toString("hex")}`;
}
