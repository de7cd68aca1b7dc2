// `npm run test:crash` kills at every boundary and at 500 random moments. `npm test` takes a seeded part of each.
import fc from "fast-check";
import { expect, test } from "vitest";
import { countBoundaries, crashAndRecover, type Moment, randomMoments } from "./support/crash.ts";
import { sqlitePlace } from "./support/place.ts";

const isWhole = process.env.CRASH_TEST === "whole";
const timeout = isWhole ? 3_600_000 : 180_000;

function crash(moment: Moment): Promise<boolean> {
  return crashAndRecover(sqlitePlace(), moment).catch((cause) => {
    throw new Error(`The run did not recover from a kill at ${JSON.stringify(moment)}.`, { cause });
  });
}

test("a run recovers from a kill on either side of a commit", { timeout }, async ({ annotate }) => {
  const all = Array.from({ length: await countBoundaries(sqlitePlace()) }, (_, i) => i);
  const [part = []] = fc.sample(fc.subarray(all, { minLength: 14, maxLength: 14 }), { seed: 1, numRuns: 1 });
  const boundaries = isWhole ? all : part;
  for (const boundary of boundaries) expect(await crash({ boundary })).toBe(true);
  await annotate(`${boundaries.length} of ${all.length} boundaries`);
});

test("a run recovers from a kill at any moment", { timeout }, async ({ annotate }) => {
  const wanted = isWhole ? 500 : 8;
  let kills = 0;
  // A kill that comes too late to interrupt anything does not count.
  for (const moment of randomMoments(await countBoundaries(sqlitePlace()), 10 * wanted)) {
    if ((await crash(moment)) && ++kills === wanted) break;
  }
  expect(kills).toBe(wanted);
  await annotate(`${kills} random moments`);
});
