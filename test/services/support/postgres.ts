import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import pg from "pg";
import { findProgram, freePort, startDaemon } from "./programs.ts";

export type PostgresServer = {
  /** The URL of a new, empty database. */
  createDatabase(): Promise<string>;
  /** The server's data directory. */
  readonly data: string;
  /** Stops the server as a crash would, with no checkpoint, and starts it again after `whileDown`. */
  restart(whileDown?: () => Promise<void>): Promise<void>;
  stop(): Promise<void>;
};

const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65534;

export async function startPostgres(): Promise<PostgresServer> {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
  const initdb = findProgram("initdb", "`apt-get install postgresql`, or conda-forge's `postgresql`", debian);
  const folder = mkdtempSync(join(tmpdir(), "bylaw-postgres-"));
  // Postgres refuses to run as root.
  const options = { cwd: folder, ...(process.getuid?.() === 0 && { uid: NOBODY, gid: NOBODY }) };
  if (options.uid) chownSync(folder, NOBODY, NOBODY);
  const password = randomBytes(12).toString("hex");
  writeFileSync(join(folder, "password"), password);
  const setUp = "-D data -U bylaw --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
  execFileSync(initdb, setUp.split(" "), options);

  const port = await freePort();
  const urlOf = (database: string) => `postgres://bylaw:${password}@127.0.0.1:${port}/${database}`;
  // Only the server crashes here, never the machine, and syncing every file makes its recovery slow on a busy disk.
  const args = ["-D", "data", "-h", "127.0.0.1", "-p", String(port), "-k", "", "-c", "fsync=off"];
  const probe = () => sql(urlOf("postgres"), "SELECT 1");
  const start = () => startDaemon(join(dirname(initdb), "postgres"), args, options, probe);
  let daemon = await start();
  let databases = 0;
  return {
    data: join(folder, "data"),
    async createDatabase() {
      const name = `test_${++databases}`;
      await sql(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async restart(whileDown) {
      await daemon.stop("SIGQUIT");
      await whileDown?.();
      daemon = await start();
    },
    async stop() {
      await daemon.stop("SIGQUIT");
      rmSync(folder, { recursive: true });
    },
  };
}

export async function sql(url: string, statement: string): Promise<Record<string, unknown>[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(statement)).rows;
  } finally {
    await client.end();
  }
}
