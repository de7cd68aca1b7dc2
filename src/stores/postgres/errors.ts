// Turns Postgres failures into errors that a user can act on. None quotes the URL, which may contain a password.
import pg from "pg";
import type { StoreErrorCode } from "../../base/codes.ts";
import { BylawError, messageOf } from "../../base/errors.ts";
import { corrupt } from "../sql/schema.ts";

/** Rejects an `@` after the host: it means that an unescaped `/`, `?` or `#` in the password ended the host early. */
const WELL_FORMED = /^postgres(ql)?:\/\/([^/?#]*@)?[^@]*$/;

export function placeOf(url: string): string {
  const hint = "Write it as postgres://user:password@host:5432/database, and percent-encode any / ? # or @ in a part.";
  const refusal = (cause: string) => new BylawError("store_unavailable", `${cause} ${hint}`);
  if (!WELL_FORMED.test(url)) throw refusal("That is not a Postgres URL.");
  try {
    const { host, port, database } = new pg.Client({ connectionString: url });
    return `Postgres at ${host}:${port}/${database}`;
  } catch (error) {
    throw refusal(`Cannot use that Postgres URL (${messageOf(error)}).`);
  }
}

/** The error's SQLSTATE code, or "" if it did not come from the server. */
export function sqlState(error: unknown): string {
  return (error instanceof pg.DatabaseError && error.code) || "";
}

/** A broken connection, a server that is stopping, starting or out of connections, or a transaction conflict. */
export function isTransient(error: unknown): boolean {
  return /^(|08...|57P0[123]|53300|40001|40P01)$/.test(sqlState(error));
}

export function explain(error: unknown, place: string): BylawError {
  if (error instanceof BylawError) return error;
  const state = sqlState(error);
  // A host with several addresses fails with one error for each, and no message of its own.
  const detail = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  const failure = (code: StoreErrorCode, hint: string) =>
    new BylawError(code, `Cannot use ${place} (${detail}). ${hint}`, { cause: error });
  if (/^XX00[12]$/.test(state)) return corrupt(place, detail);
  if (state === "53100") return failure("store_full", "Free some space on its disk.");
  if (isTransient(error)) return failure("store_unavailable", "Check the URL, and that the server is running.");
  return failure(
    "store_unavailable",
    "Check the URL's user, password and database, and that the user may write there.",
  );
}
