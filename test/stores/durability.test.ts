import { statSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { agent, BylawError, type RunEvent, type Store } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import type { Lease } from "../../src/stores/store.ts";
import { startChild } from "./support/children.ts";
import { clerk, effects, plan } from "./support/clerk.mjs";
import { sqlitePlace } from "./support/place.ts";
import { acrossProcesses } from "./support/processes.ts";

describe("on SQLite,", () => acrossProcesses(sqlitePlace));

function beforeEachAppend(store: Store, hook: () => unknown): Store {
  const wrap = (lease: Lease): Lease => ({
    append: async (...args) => {
      await hook();
      await lease.append(...args);
    },
    renew: () => lease.renew(),
    release: () => lease.release(),
  });
  return { ...store, acquire: (...args) => store.acquire(...args).then(wrap) };
}

async function recordedStarts(store: Store): Promise<string[]> {
  const [run] = await store.listRuns();
  const events = run ? await store.read(run.thread) : [];
  return events.flatMap((event) => (event.type === "call.started" ? `${event.tool} ${Object(event.args).to}` : []));
}

test("whichever write fails, the run fails with the store's error and no effect starts unrecorded", async () => {
  const input = plan(
    [
      ["send", { to: "A" }],
      ["send", { to: "B" }],
    ],
    [["send", { to: "C" }]],
  );
  for (let failing = 0; ; failing++) {
    const { open, ledger } = sqlitePlace();
    let writes = 0;
    const store = beforeEachAppend(open(), () => {
      if (writes++ === failing) throw new BylawError("store_full", "No space.");
    });
    const result = await clerk({ store, ledger }).run(input);
    expect(effects(ledger)).toEqual(await recordedStarts(store));
    if (writes <= failing) return expect(effects(ledger)).toHaveLength(3);
    expect(result).toMatchObject({ status: "failed", error: { code: "store_full" } });
  }
});

test("a disk that fills stops the run with a clear error, and the run goes on once there is room", async () => {
  const { db, open, ledger } = sqlitePlace();
  const names = [..."ABCDEFGHIJKL"];
  const input = plan(...names.map((to) => [["save", { to }]]));
  const stopped = await startChild({ db, ledger, input }, 600).result;
  const error = { code: "store_full", message: expect.stringMatching(/runs\.db.*Free some space/) };
  expect(stopped).toMatchObject({ status: "failed", error });
  const store = open();
  expect(effects(ledger)).toEqual(await recordedStarts(store));
  expect(await clerk({ store, ledger }).resume(stopped?.id)).toMatchObject({ status: "done" });
  expect([...new Set(effects(ledger))]).toEqual(names.map((to) => `save ${to}`));
});

test("whoever hears of a pause can approve at once, however slow the store", async () => {
  const { open, ledger } = sqlitePlace();
  const approver = clerk({ store: open(), ledger });
  let approval: Promise<unknown> | undefined;
  const onEvent = (event: RunEvent) => {
    if (event.type !== "call.paused") return;
    approval = approver.resume(event.run, { decisions: { [event.call]: { approve: true } } });
  };
  const store = beforeEachAppend(open(), () => setTimeout(30));
  await clerk({ store, ledger, onEvent }).run(plan([["pay", { to: "A" }]]));
  expect(await approval).toMatchObject({ status: "done" });
});

test("300 steps of 4 KB take less than twice their own size", async () => {
  const { db, open } = sqlitePlace();
  const steps = Array.from({ length: 300 }, (_, page) => ({ calls: [{ tool: "read", args: { page } }] }));
  const reader = agent({
    model: scripted([...steps, "Done."]),
    tools: { read: { description: "A page", input: { type: "object" }, readOnly: true, run: () => "x".repeat(4096) } },
    limits: { steps: 301, calls: 300 },
    store: open(),
  });
  expect(await reader.run("Read it all.")).toMatchObject({ status: "done" });
  await reader.close();
  expect(statSync(db).size).toBeLessThan(2 * 300 * 4096);
});
