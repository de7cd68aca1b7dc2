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
    // Parsing the URL reads the files that it names.
    if (error instanceof Error && "syscall" in error) {
      const cure = "Check the paths in sslrootcert, sslcert and sslkey.";
      throw new BylawError("store_unavailable", `Cannot use that Postgres URL (${error.message}). ${cure}`);
    }
    throw refusal(`Cannot use that Postgres URL (${messageOf(error)}).`);
  }
}

/** The error's SQLSTATE code, or "" if it did not come from the server. */
export function sqlState(error: unknown): string {
  return (error instanceof pg.DatabaseError && error.code) || "";
}

/** A write reached a standby. After a failover, that may be the former primary, or the next before its promotion. */
export function isReadOnly(error: unknown): boolean {
  return sqlState(error) === "25006";
}

/** A broken connection, a failover, a server that is stopping, starting or out of connections, or a transaction conflict. */
export function isTransient(error: unknown): boolean {
  return isReadOnly(error) || /^(|08...|57P0[123]|53300|40001|40P01)$/.test(sqlState(error));
}

/** `pg` verifies certificates in full even under `sslmode=require`, so a URL that works in `psql` may fail here. */
const TLS_HINTS: readonly [cause: RegExp, hint: string][] = [
  [
    /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|CERT_(UNTRUSTED|SIGNATURE_FAILURE)/,
    "Its certificate is not trusted, and is checked even with sslmode=require. Add sslrootcert=FILE to the URL, " +
      "with the certificate of the authority that signed it. Or use sslmode=no-verify, which encrypts without " +
      "checking whom it talks to.",
  ],
  [
    /CERT_ALTNAME_INVALID/,
    "Its certificate is for another host. Connect by a name that the certificate has. Or check only who signed it, " +
      "with uselibpqcompat=true&sslmode=verify-ca&sslrootcert=FILE.",
  ],
  [/CERT_(HAS_EXPIRED|NOT_YET_VALID)/, "Renew its certificate, or correct this machine's clock."],
  [/does not support SSL/, "Switch on ssl in the server, or use sslmode=disable to connect without encryption."],
  [/pg_hba\.conf.*(no encryption|SSL off)/, "If the server demands TLS, add sslmode=verify-full to the URL."],
];

export function explain(error: unknown, place: string): BylawError {
  if (error instanceof BylawError) return error;
  const state = sqlState(error);
  // A host with several addresses fails with one error for each, and no message of its own.
  const detail = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  const failure = (code: StoreErrorCode, hint: string) =>
    new BylawError(code, `Cannot use ${place} (${detail}). ${hint}`, { cause: error });
  if (/^XX00[12]$/.test(state)) return corrupt(place, detail);
  if (state === "53100") return failure("store_full", "Free some space on its disk.");
  if (isReadOnly(error)) return failure("store_unavailable", "It takes no writes. Point the URL at the primary.");
  const cause = `${(error as NodeJS.ErrnoException | undefined)?.code} ${detail}`;
  const [, tlsHint] = TLS_HINTS.find(([pattern]) => pattern.test(cause)) ?? [];
  if (tlsHint) return failure("store_unavailable", tlsHint);
  if (isTransient(error)) return failure("store_unavailable", "Check the URL, and that the server is running.");
  return failure(
    "store_unavailable",
    "Check the URL's user, password and database, and that the user may write there.",
  );
}
