import { beforeEach, describe, expect, test } from "vitest";
import { forget } from "../../src/index.ts";
import { readRun } from "../../src/stores/list.ts";
import { memory } from "../../src/stores/memory.ts";
import { indexOf, SCANNED_RUNS } from "../../src/stores/scan.ts";
import { sqlite } from "../../src/stores/sqlite/index.ts";
import type { Store } from "../../src/stores/store.ts";
import { DONE, ended, PAUSED, started, write } from "./support/events.ts";
import { indexConformance } from "./support/run-index.ts";

/** A store as a program may have written it, and the point from which each read began. */
let store: Store;
let reads: number[];
beforeEach(() => {
  const inner = memory();
  reads = [];
  store = {
    acquire: (thread, options) => inner.acquire(thread, options),
    read(thread, from = 0) {
      reads.push(from);
      return inner.read(thread, from);
    },
    findRun: (run) => inner.findRun(run),
    listRuns: (query) => inner.listRuns(query),
    prune: (before) => inner.prune(before),
    close: () => inner.close(),
    erasure: inner.erasure,
  };
});

describe("a store with no index", () => indexConformance(() => store));

test("what waits, a thread and a released search are found behind any number of later runs", async () => {
  await write(store, "t", "old", [started("t", { input: "kettle" }), ended(PAUSED)]);
  for (let i = 0; i < SCANNED_RUNS; i++) await write(store, `t${i}`, `r${i}`, [started(`t${i}`), ended(DONE)]);
  const index = indexOf(store);
  for (const filter of [{ waiting: true }, { conversation: "t" }, { search: "ettl" }, { after: "", limit: 1 }]) {
    expect(await index.find(filter)).toMatchObject([{ id: "old" }]);
  }
  const revision = await index.revision();
  expect(await index.countWaiting()).toBe(1);
  await write(store, "t", "old", [{ type: "run.resumed" }, ended(DONE)]);
  expect(await index.revision()).not.toBe(revision);
});

test("forgetting a gateway's request erases all its conversation, behind any number of later runs", async () => {
  const ids = ["1", "2", "3"].map((digit) => `gw_${digit.repeat(16)}`);
  for (const id of ids)
    await write(store, id, id, [started(id, { kind: "gateway", conversation: ids[0] }), ended(DONE)]);
  for (let i = 0; i < SCANNED_RUNS; i++) await write(store, `t${i}`, `r${i}`, [started(`t${i}`), ended(DONE)]);
  expect(await forget(store, { thread: ids[2] })).toMatchObject({ threads: ids, runs: 3 });
});

test("a thread is read whole only once, and a poll reads none", async () => {
  for (const run of ["r1", "r2", "r3"]) await write(store, "t", run, [started("t"), ended(DONE)]);
  reads = [];
  const index = indexOf(store);
  await Promise.all([index.revision(), index.countWaiting()]);
  await index.countHits({});
  const [latest] = await index.find({ words: "hello" });
  await readRun(store, latest);
  expect(reads).toEqual([0, 4]);
});

describe.each([memory, () => sqlite(":memory:")])("a wrapper of built-in store %#", (open) => {
  const spread = (inner: Store, own: Partial<Store>) => ({ ...inner, ...own });
  const proxy = (inner: Store, own: Partial<Store>) =>
    new Proxy(inner, { get: (_, name) => own[name] ?? inner[name]?.bind?.(inner) ?? inner[name] });

  test.each([spread, proxy])("is not read past (%#)", async (wrap) => {
    const inner = open();
    await write(inner, "ours", "r1", [started("ours", { input: "sealed" }), ended(PAUSED)]);
    await write(inner, "theirs", "r2", [started("theirs"), ended(PAUSED)]);
    const wrapper = wrap(inner, {
      read: async (...args) => JSON.parse(JSON.stringify(await inner.read(...args)).replace("sealed", "opened")),
      listRuns: (query) => inner.listRuns({ ...query, thread: "ours" }),
    });
    const runs = await indexOf(wrapper).find({ waiting: true });
    expect(runs).toMatchObject([{ id: "r1" }]);
    expect((await readRun(wrapper, runs[0]))[0]).toMatchObject({ input: "opened" });

    expect(indexOf(inner)).toBe(inner.index);
    const index = { ...inner.index, bypasses: undefined };
    expect(indexOf(wrap(inner, { index }))).toBe(index);
  });
});

test("events that a wrapper has encrypted are stored, and their run is listed", async () => {
  const inner = sqlite(":memory:");
  const sealed = ["call.proposed", "user.replied", "duty.owed"].map((type) => ({ type, sealed: "…" }));
  await write(inner, "t", "r", [started("t"), ...sealed, ended(DONE)]);
  expect((await inner.read("t")).slice(1, -1)).toMatchObject(sealed);
  expect(await inner.listRuns()).toMatchObject([{ id: "r", status: "done" }]);
});
