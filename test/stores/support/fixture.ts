import type { Store } from "bylaw";
import { expect } from "vitest";
import { cashier } from "../fixtures/cashier.mjs";
import { ask, office, orders } from "../fixtures/office.mjs";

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

/** As above, for an agent with no name: with a sub-agent, a duty, transforms and runs of the gateway. */
export async function expectOfficeResumes(store: Store, format: number): Promise<void> {
  const effects: unknown[] = [];
  const agent = office(store, (tool, args) => effects.push([tool, args]), { channel: "EDITED" });
  const runOn = async (thread: string) => (await store.listRuns({ thread }))[0];
  const approve = async (thread: string, more = {}) => {
    const { id, pending } = await runOn(thread);
    return agent.resume(id, { decisions: { [pending[0].call]: { approve: true, ...more } } });
  };
  const [crashed, ...others] = await store.listRuns();
  expect(crashed).toMatchObject({ kind: "gateway", status: "running" });
  expect(others.map(({ kind }) => kind)).toEqual([...Array(5).fill(undefined), "gateway"]);
  expect(await agent.resume(crashed.id)).toMatchObject({ error: { code: "gateway_run" } });

  expect(await approve("sub-agent")).toMatchObject({ status: "done" });
  expect(await approve("duty", { args: { amount: 60_000, memo: "rent" } })).toMatchObject({ status: "done" });
  // Format 1 named only the first rule, so nobody has yet approved the call under the second.
  if (format === 1) expect(await approve("two approvals")).toMatchObject({ pending: [{ rules: ["finance"] }] });
  expect(await approve("two approvals")).toMatchObject({ status: "done" });
  expect((await agent.run(orders(["refund", {}]), { thread: "unusable" })).calls).toMatchObject([
    { outcome: "denied" },
  ]);
  const book = { role: "user", content: orders(["book", {}]) };
  expect((await ask(agent, [book, { role: "assistant", content: "ok" }, book])).content).toMatch(/^Denied/);

  expect(effects).toEqual([
    ["mail", { to: "ada" }],
    ["pay", { amount: 60_000, memo: "rent" }],
    ["pay", { amount: 500_000, memo: "none" }],
  ]);
  await agent.close();
}
