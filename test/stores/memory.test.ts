import { afterEach, expect, test, vi } from "vitest";
import { memory } from "../../src/stores/memory.ts";
import { conformance } from "./support/conformance.ts";
import { DONE, ended, stamp, started } from "./support/events.ts";

conformance(() => ({ store: memory(), age: (ms) => vi.setSystemTime(Date.now() + ms) }));
afterEach(() => vi.useRealTimers());

test("forgets a disposable thread and its runs", async () => {
  const store = memory();
  const lease = await store.acquire("t");
  await lease.append(stamp([started("t"), ended(DONE)]));
  await lease.release({ disposable: true });
  expect(await store.read("t")).toEqual([]);
  expect(await store.listRuns()).toEqual([]);
});
