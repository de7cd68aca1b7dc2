// Who a client says its user is. Nothing checks that, so no rule reads it. It keeps people's conversations apart.
import { fingerprint } from "../../base/hash.ts";
import { isObject } from "../../base/json.ts";
import { abbreviate } from "../../base/text.ts";
import type { RunSummary } from "../../log/summary.ts";
import type { Field } from "../../models/server/field.ts";
import type { Redactor } from "../../redact/redactor.ts";

const MOST_CHARS = 256;

/** The first of these that is given counts. Qianfan's `user_id` has been renamed `user` by now. */
const FIELDS = ["user", "safety_identifier", "metadata"];

/** Takes the user out of a request's `unread` fields, and gives the fields that are still unread. */
export function readUser(fields: readonly Field[], redactor?: Redactor): { user?: string; unread: Field[] } {
  const names = FIELDS.map((key) => fields.find((field) => field.key === key)).map((field) => field && nameIn(field));
  const name = names.find(Boolean);
  const unread = fields.filter((field) => nameIn(field) === undefined || hasMore(field));
  return { user: name && shortened(redactor?.text(name) ?? name), unread };
}

/** Whether the run was for someone else. People who share a token may send the very same request. */
export function isAnothers(run: Pick<RunSummary, "user">, user: string | undefined): boolean {
  return run.user !== undefined && user !== undefined && run.user !== user;
}

function nameIn({ key, value }: Field): string | undefined {
  if (!FIELDS.includes(String(key))) return undefined;
  const name = key === "metadata" ? isObject(value) && value.user_id : value;
  return typeof name === "string" || typeof name === "number" ? String(name).trim() : undefined;
}

function hasMore({ value }: Field): boolean {
  return isObject(value) && Object.keys(value).length > 1;
}

/** A long name ends in its hash, so that two which begin alike stay apart. */
function shortened(name: string): string {
  if (name.length <= MOST_CHARS) return name;
  const hash = fingerprint(name);
  return abbreviate(name, MOST_CHARS - hash.length - 1) + hash;
}
