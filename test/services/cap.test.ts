import { afterAll, beforeAll, test } from "vitest";
import { expectCapsHold } from "../stores/support/cap.ts";
import { sqlitePlace } from "../stores/support/place.ts";
import { postgresPlace } from "./support/place.ts";
import { type PostgresServer, startPostgres } from "./support/postgres.ts";

let server: PostgresServer;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server?.stop());

for (const [name, create] of Object.entries({ SQLite: sqlitePlace, Postgres: () => postgresPlace(server) })) {
  const title = `on ${name}, caps hold through 2,000 calls by eight processes that are killed at random`;
  test(title, { timeout: 600_000 }, async ({ annotate }) => {
    await annotate(await expectCapsHold(await create(), 2000));
  });
}
