// A part of the test. `test/services/cap.test.ts` has all 2,000 calls, on SQLite as well as on Postgres.
import { test } from "vitest";
import { expectCapsHold } from "./support/cap.ts";
import { sqlitePlace } from "./support/place.ts";

test("caps hold for eight processes that are killed at random", { timeout: 180_000 }, async ({ annotate }) => {
  await annotate(await expectCapsHold(sqlitePlace(), 400));
});
