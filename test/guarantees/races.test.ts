// The orders of events in which a decision for a run at work could be lost or used twice. Each test forces one.
import { agent, type Store } from "bylaw";
import { server } from "bylaw/server";
import { scripted } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { memory } from "../../src/stores/memory.ts";
import { latch } from "../mcp-proxy/support.ts";

const APPROVE = { approve: true };
const INPUT = { type: "object", properties: { amount: { type: "number" } } };

type Hooks = {
  /** Around a server's try at the lease under which it keeps a decision. */
  beforeKeeping?(): Promise<void>;
  afterKeeping?(): void;
  /** Before the run's ending or pause is stored. */
  beforeEnding?(): Promise<void>;
};

function withHooks(store: Store, hooks: Hooks): Store {
  const acquire = store.acquire.bind(store);
  store.acquire = async (thread, options) => {
    const isKeeping = thread.endsWith("/decisions") && !options?.force;
    if (isKeeping) await hooks.beforeKeeping?.();
    const lease = await acquire(thread, options).catch((error) => {
      if (isKeeping) hooks.afterKeeping?.();
      throw error;
    });
    return {
      ...lease,
      async append(events, how) {
        if (events.some(({ type }) => type === "run.ended")) await hooks.beforeEnding?.();
        await lease.append(events, how);
        if (isKeeping) hooks.afterKeeping?.();
      },
    };
  };
  return store;
}

/** A run that waits on three payments. The first is approved and, unless the run `isQueued`, runs until `finish`. */
async function atWork({ isQueued = false } = {}) {
  const hooks: Hooks = {};
  const store = withHooks(memory(), hooks);
  const [began, finish] = [latch(), latch()];
  const paid: number[] = [];
  async function pay({ amount }) {
    paid.push(amount);
    began.open();
    await finish.opened;
  }
  const bank = agent({
    store,
    model: scripted([{ calls: [1, 2, 3].map((amount) => ({ tool: "pay", args: { amount } })) }, "Done."]),
    tools: { pay: { description: "Pays", input: INPUT, run: pay } },
    rules: [
      { id: "signed", on: "pay", approve: true },
      { id: "large", on: "pay", when: "args.amount > 100", approve: true },
    ],
  });
  const app = server(bank, { temporal: isQueued ? { decide: async () => {}, cancel: bank.cancel } : undefined });
  onTestFinished(() => {
    finish.open();
    return app.close();
  });
  const { id } = await bank.run("Pay.", { thread: "t" });
  async function decide(decisions: object): Promise<number> {
    const request = { method: "POST", body: JSON.stringify({ decisions }) };
    return (await app.fetch(new Request(`http://localhost/api/runs/${id}/decisions`, request))).status;
  }
  const stopped = () =>
    expect.poll(async () => (await store.findRun(id))?.status, { interval: 1, timeout: 30_000 }).not.toBe("running");
  await decide({ call_1: APPROVE });
  if (!isQueued) await began.opened;
  return { store, hooks, paid, decide, stopped, finish: finish.open };
}

test("a decision comes after the run has looked for one, and before its pause is stored", async () => {
  const { hooks, paid, decide, stopped, finish } = await atWork();
  const [pausing, tried] = [latch(), latch()];
  hooks.afterKeeping = tried.open;
  hooks.beforeEnding = () => {
    pausing.open();
    return tried.opened;
  };
  finish();
  await pausing.opened;
  expect(await decide({ call_2: APPROVE })).toBe(202);
  await stopped();
  expect(paid, "acknowledged, and lost").toEqual([1, 2]);
});

test("the run pauses after a server has found it at work", async () => {
  const { hooks, paid, decide, stopped, finish } = await atWork();
  hooks.beforeKeeping = () => {
    finish();
    return stopped();
  };
  expect(await decide({ call_2: APPROVE })).toBe(202);
  await stopped();
  expect(paid, "acknowledged, and lost").toEqual([1, 2]);
});

test("two people decide one call", async () => {
  const { decide } = await atWork();
  const statuses = [await decide({ call_2: APPROVE }), await decide({ call_2: { deny: "No." } })];
  expect(statuses, "the decisions that were acknowledged").toEqual([202, 409]);
});

test("two people decide one call, and the run's worker stops in between", async () => {
  const { store, decide } = await atWork({ isQueued: true });
  const worker = await store.acquire("t");
  const first = await decide({ call_2: APPROVE });
  await worker.release();
  expect([first, await decide({ call_2: { deny: "No." } })], "the decisions that were acknowledged").toEqual([
    202, 409,
  ]);
});

test("a call asks again after its kept decision has been used", async () => {
  const { paid, decide, stopped, finish } = await atWork();
  await decide({ call_2: { approve: true, args: { amount: 200 } } });
  finish();
  await stopped();
  expect(await decide({ call_3: { deny: "No." } })).toBe(202);
  await stopped();
  expect(paid, "the payments, one for each approval").toEqual([1]);
});
