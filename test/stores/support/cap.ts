// Eight processes pay out under two caps while they are killed at random. The tool's own ledger is the judge.
import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Result } from "bylaw";
import fc from "fast-check";
import { expect, onTestFinished } from "vitest";
import type { LimitCounts } from "../../../src/stores/store.ts";
import { entries, plan } from "./clerk.mjs";
import { CUSTOMER_CAP, payer } from "./payer.mjs";
import type { Place } from "./place.ts";

const SCRIPT = fileURLToPath(new URL("payer-child.mjs", import.meta.url));
const PROCESSES = 8;
/** A customer's runs are next to each other, so the processes race for the last of each customer's room. */
const RUNS_PER_CUSTOMER = 8;
const POINTS = ["append", "reserve", "effect"].flatMap((step) => [`before ${step}`, `after ${step}`]);

type Job = { thread: string; input: string };
type Payment = { id: string; customer: string; amount: number; key: string; pid: number };
/** The kill comes at `point`, or else `afterMs` later, once the process has finished `afterRuns` runs. */
type Death = { afterRuns: number; point: string; afterMs: number | null };

/** Gives a line of figures about what happened. */
export async function expectCapsHold(place: Place, calls: number): Promise<string> {
  const { ledger } = place;
  const jobs = makeJobs(calls);
  const customers = jobs.length / RUNS_PER_CUSTOMER;
  // Low enough that the last customers race for the total instead.
  const totalCap = Math.floor(0.85 * customers * CUSTOMER_CAP);
  const { results, kills } = await work(place, jobs, totalCap);
  const store = place.open();
  onTestFinished(() => store.close());

  const paid: Payment[] = entries(ledger, "effect");
  const names = Array.from({ length: customers }, (_, i) => `c${i}`);
  const sums = names.map((name) => sum(paid.filter(({ customer }) => customer === name)));
  expect(Math.max(...sums)).toBe(CUSTOMER_CAP);
  expect(sum(paid)).toBeLessThanOrEqual(totalCap);

  const outcomes = results.flatMap((result) => result.calls);
  expect(results.filter(({ status }) => status !== "done")).toEqual([]);
  expect(outcomes).toHaveLength(calls);
  const succeeded = outcomes.filter(({ outcome }) => outcome === "ok").map(({ args }) => Object(args).id);
  expect(paid.map(({ id }) => id).sort()).toEqual(succeeded.sort());

  // Nothing is reserved but what was paid.
  const counts = store.limits as LimitCounts;
  const used = (rule: string, per?: string) => counts.used({ agent: "payer", rule, per });
  expect(await Promise.all(names.map((name) => used("customer", name)))).toEqual(sums);
  expect(await used("total")).toBe(sum(paid));
  for (const rule of ["customer", "total"]) {
    const reserved = await counts.entries({ agent: "payer", rule }, calls);
    expect(reserved.map(({ key }) => key).sort()).toEqual(paid.map(({ key }) => key).sort());
  }

  // Whatever room a late release has left can be spent, and no more.
  const agent = payer({ store, ledger, totalCap });
  for (let i = 0, outcome = "ok"; outcome === "ok"; i++) {
    const result = await agent.run(plan([["pay", { id: `last ${i}`, customer: `last ${i}`, amount: 0.1 }]]));
    outcome = result.calls[0].outcome;
  }
  expect(sum(entries(ledger, "effect"))).toBe(totalCap);

  // The test has shown something only if all of these happened.
  const settled: { hasActed: boolean }[] = entries(ledger, "settled");
  const figures = {
    kills,
    "denied by a customer's cap": outcomes.filter(({ rule }) => rule === "customer").length,
    "denied by the total": outcomes.filter(({ rule }) => rule === "total").length,
    "lost races": entries(ledger, "lost race").length,
    "unknown and paid": settled.filter(({ hasActed }) => hasActed).length,
    "unknown and released": settled.filter(({ hasActed }) => !hasActed).length,
  };
  for (const [name, count] of Object.entries(figures)) expect(count, name).toBeGreaterThan(0);
  const full = sums.filter((each) => each === CUSTOMER_CAP).length;
  const lines = Object.entries(figures).map(([name, count]) => `${count} ${name}`);
  return [`${calls} calls`, `${paid.length} paid`, `${full} of ${customers} customers at the cap`, ...lines].join(", ");
}

function sum(payments: readonly Payment[]): number {
  return payments.reduce((tenths, { amount }) => tenths + Math.round(amount * 10), 0) / 10;
}

/** Two calls a run: in one reply, or in two. */
function makeJobs(calls: number): Job[] {
  const tenths = fc.sample(fc.integer({ min: 1, max: 4 }), { seed: 1, numRuns: calls, unbiased: true });
  return Array.from({ length: calls / 2 }, (_, run) => {
    const customer = `c${Math.floor(run / RUNS_PER_CUSTOMER)}`;
    const [a, b] = [2 * run, 2 * run + 1].map((i) => ["pay", { id: `p${i}`, customer, amount: tenths[i] / 10 }]);
    return { thread: `t${run}`, input: run % 2 ? plan([a, b]) : plan([a], [b]) };
  });
}

/** A process that is killed is replaced, and its run goes to whichever process is free first. */
async function work({ db, ledger }: Place, jobs: readonly Job[], totalCap: number) {
  const delay = fc.record({ afterRuns: fc.nat(14), afterMs: fc.option(fc.nat(10), { freq: 2 }) });
  const deaths: Death[] = fc
    .sample(delay, { seed: 1, numRuns: jobs.length, unbiased: true })
    .map((each, i) => ({ ...each, point: POINTS[i % POINTS.length] }));
  const queue = [...jobs];
  const results: Result[] = [];
  let kills = 0;

  const start = async () => {
    const death = deaths.shift() as Death;
    const child = fork(SCRIPT, [JSON.stringify({ db, ledger, totalCap, death })], { execArgv: [] });
    onTestFinished(() => void child.kill("SIGKILL"));
    const exited = once(child, "exit").then(([code, signal]) => {
      if (signal !== "SIGKILL") throw new Error(`A process failed with code ${code}.`);
    });
    await Promise.race([once(child, "message"), exited]);
    let answer: (result: Result) => void;
    child.on("message", (message) => {
      if (message === "kill me") setTimeout(() => child.kill("SIGKILL"), death.afterMs ?? 0);
      else answer(message as Result);
    });
    const run = (job: Job) => {
      const answered = new Promise<Result>((resolve) => {
        answer = resolve;
      });
      // A message to a process that has just died is lost, and `exited` tells of that.
      child.send(job, () => {});
      return Promise.race([answered, exited]);
    };
    const stop = () => {
      child.kill("SIGKILL");
      return exited;
    };
    return { run, stop };
  };

  const first = await Promise.all(Array.from({ length: PROCESSES }, start));
  const drain = async (worker: (typeof first)[number]) => {
    for (let job = queue.shift(); job; job = queue.shift()) {
      const result = await worker.run(job);
      if (result) results.push(result);
      else {
        kills++;
        queue.unshift(job);
        worker = await start();
      }
    }
    await worker.stop();
  };
  await Promise.all(first.map(drain));
  return { results, kills };
}
