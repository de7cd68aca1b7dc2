import type { Store } from "bylaw";
import { expect } from "vitest";
import { cashier } from "../fixtures/cashier.mjs";

/** Lists, reads and goes on with each run in a copy of a fixture. */
export async function expectFixtureResumes(store: Store): Promise<void> {
  const runs = await store.listRuns();
  expect(runs).toMatchObject([
    { thread: "unknown", status: "paused", pending: [{ kind: "unknown", args: { order: 2 } }] },
    { thread: "approval", status: "paused", pending: [{ kind: "approval", rule: "big-refund", args: { order: 9 } }] },
    { thread: "done", status: "done", input: "Refund order 1. 🚚\0", usage: { requests: 3 } },
  ]);
  const [unknown, approval, done] = runs.map(({ id }) => id);
  const refunds: number[] = [];
  const agent = cashier(store, (order: number) => refunds.push(order));
  const refunded = (order: number) => ({ status: "done", text: `Order ${order} is refunded.` });

  expect(await agent.resume(done)).toMatchObject(refunded(1));
  expect(await agent.run("Thanks.", { thread: "done" })).toMatchObject(refunded(1));
  expect(await agent.resume(unknown)).toMatchObject({ status: "paused" });
  expect(refunds).toEqual([]);
  expect(await agent.resume(approval, { decisions: { call_2: { approve: true } } })).toMatchObject(refunded(9));
  expect(await agent.resume(unknown, { decisions: { call_2: { retry: true } } })).toMatchObject(refunded(2));
  expect(refunds).toEqual([9, 2]);
  await agent.close();
}
