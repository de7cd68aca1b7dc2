// The inspector's decision tests, where the run is not in the process that takes the decision. They need Chromium too.
import { postgres } from "bylaw/postgres";
import { afterAll, beforeAll, describe } from "vitest";
import { decisionTests } from "../browser/deciding/suite.ts";
import { type PostgresServer, startPostgres } from "./support/postgres.ts";
import { startTemporal, type TemporalServer } from "./support/temporal.ts";

let database: PostgresServer;
let temporal: TemporalServer;
beforeAll(async () => {
  [database, temporal] = await Promise.all([startPostgres(), startTemporal()]);
});
afterAll(() => Promise.all([database?.stop(), temporal?.stop()]));

async function onPostgres() {
  const db = await database.createDatabase();
  return { db, open: () => postgres(db) };
}

describe("on Postgres, with two servers", () => decisionTests(async () => ({ ...(await onPostgres()), servers: 2 })));

describe("through a Temporal worker", () =>
  decisionTests(async () => ({ ...(await onPostgres()), servers: 1, temporal: temporal.address })));
