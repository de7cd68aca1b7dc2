// Certificates and failovers, on a server of their own, since they change its settings.
import { execFileSync } from "node:child_process";
import { chownSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { postgres } from "bylaw/postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { started, write } from "../stores/support/events.ts";
import { type PostgresServer, sql, startPostgres } from "./support/postgres.ts";
import { findProgram } from "./support/programs.ts";

let server: PostgresServer;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server?.stop());

function open(url: string) {
  const store = postgres(url);
  onTestFinished(() => store.close());
  return store;
}

const failureOf = (url: string) =>
  (async () => open(url).listRuns())().then(
    () => undefined,
    (error) => error.message,
  );

describe("a server that takes no writes", () => {
  test("is waited for until it has been promoted", async () => {
    const url = await server.createDatabase();
    const store = open(url);
    await store.listRuns();
    await server.restart(async () => writeFileSync(join(server.data, "standby.signal"), ""));
    const writing = write(store, "t", "t", [started("t")]);
    const rollbacks = "SELECT xact_rollback::int AS n FROM pg_stat_database WHERE datname = current_database()";
    await vi.waitFor(async () => expect((await sql(url, rollbacks))[0].n).toBeGreaterThan(0), 20_000);
    await sql(url, "SELECT pg_promote()");
    await writing;
    expect(await store.read("t")).toHaveLength(1);
  });

  /** The setting holds for the connections that are opened after it, for as long as they last. */
  const setReadOnly = (url: string, value: boolean) =>
    sql(
      url.replace(/\w+$/, "postgres"),
      `ALTER DATABASE ${url.split("/").at(-1)} SET default_transaction_read_only = ${value}`,
    );

  test("loses every connection once the address leads to another", async () => {
    const url = await server.createDatabase();
    await open(url).listRuns();
    await setReadOnly(url, true);
    const store = open(`${url}?application_name=old`);
    await Promise.all(Array.from({ length: 10 }, () => store.listRuns()));
    await setReadOnly(url, false);
    const connections = async () =>
      (await sql(url, "SELECT pid FROM pg_stat_activity WHERE application_name = 'old'")).map(({ pid }) => pid);
    const before = await connections();

    await write(store, "t", "t", [started("t")]);
    expect(before.length).toBeGreaterThan(1);
    await vi.waitFor(async () => expect((await connections()).filter((pid) => before.includes(pid))).toEqual([]));
    // Each connection that tried the write has rolled back once.
    const [{ n }] = await sql(
      url,
      "SELECT xact_rollback AS n FROM pg_stat_database WHERE datname = current_database()",
    );
    expect(Number(n)).toBeLessThan(before.length);
  });

  test("is named as the cause", async () => {
    const url = await server.createDatabase();
    await setReadOnly(url, true);
    expect(await failureOf(url)).toMatch(/read-only transaction.*at the primary/);
  });
});

test("each TLS failure says what to do, and doing that works", async () => {
  const url = await server.createDatabase();
  expect(await failureOf(`${url}?sslmode=require`)).toMatch(/does not support SSL.*sslmode=disable/);

  const request = "req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj /CN=localhost";
  execFileSync(findProgram("openssl", "`apt-get install openssl`"), request.split(" "), {
    cwd: server.data,
    stdio: "pipe",
  });
  const { uid, gid } = statSync(server.data);
  chownSync(join(server.data, "server.key"), uid, gid);
  await sql(url, "ALTER SYSTEM SET ssl = on");
  await server.restart();
  const authority = `sslrootcert=${join(server.data, "server.crt")}`;
  const byName = url.replace("127.0.0.1", "localhost");

  expect(await failureOf(`${byName}?sslmode=require`)).toMatch(/self.signed.*sslrootcert=FILE.*sslmode=no-verify/);
  expect(await failureOf(`${byName}?sslmode=require&${authority}`)).toBeUndefined();
  expect(await failureOf(`${byName}?sslmode=no-verify`)).toBeUndefined();
  expect(await failureOf(`${byName}?sslmode=require&sslrootcert=absent.pem`)).toMatch(/absent\.pem.*Check the paths/);

  const tunnel = `${url}?${authority}`;
  expect(await failureOf(`${tunnel}&sslmode=require`)).toMatch(/another host.*sslmode=verify-ca/);
  expect(await failureOf(`${tunnel}&uselibpqcompat=true&sslmode=verify-ca`)).toBeUndefined();

  writeFileSync(join(server.data, "pg_hba.conf"), "hostssl all all all scram-sha-256\n");
  await sql(url, "SELECT pg_reload_conf()");
  await vi.waitFor(async () => expect(await failureOf(url)).toMatch(/no encryption.*add sslmode=verify-full/), 20_000);
});
