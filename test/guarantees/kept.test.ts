// Operators decide a run's calls in any order, on two servers, while the run is at work and its store is slow. Every
// decision that a server acknowledges is acted on, once, with no further request.
import { setImmediate } from "node:timers/promises";
import { agent, type Store, UnknownOutcome } from "bylaw";
import { server } from "bylaw/server";
import { scripted } from "bylaw/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Timeline } from "../../src/log/timeline.ts";
import { memory } from "../../src/stores/memory.ts";

const RUNS = process.env.GUARANTEES_TEST === "whole" ? 100 : 6;
const SEED = 20270101;
const INPUT = { type: "object", properties: { to: { type: "number" }, amount: { type: "number" } } };
const CHOICES = ["approve", "approve", "approve", "edit", "deny"] as const;

/** Each operation waits a while first, so that others overtake it. */
function slowly(store: Store, wait: () => Promise<void>): Store {
  const late =
    (work) =>
    async (...args) =>
      wait().then(() => work(...args));
  const acquire = late(async (...args) => {
    const lease = await store.acquire(...args);
    return { ...lease, append: late(lease.append), release: late(lease.release) };
  });
  const { read, findRun, listRuns, prune, close } = store;
  const bound = Object.entries({ read, findRun, listRuns, prune, close }).map(([name, work]) => [
    name,
    late(work.bind(store)),
  ]);
  return { ...Object.fromEntries(bound), acquire };
}

/**
 * A call that `hangs` has an unknown outcome at its first try, and its retry must be approved afresh.
 * With `isQueued`, a stand-in for a worker drives the run some time after each decision.
 */
async function play({ calls, isQueued, seed }) {
  const draws = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 1009 });
  let drawn = 0;
  const random = (below: number): number => draws[drawn++ % draws.length] % below;
  async function wait(most = 4): Promise<void> {
    for (let turns = random(most); turns > 0; turns--) await setImmediate();
  }
  const store = memory();
  const [paid, approved, errors] = [[], [], []];
  async function pay(args) {
    const isFirst = !paid.some(({ to }) => to === args.to);
    paid.push(args);
    await wait(random(2) === 0 ? 1000 : 60);
    if (isFirst && calls[args.to].hangs) throw new UnknownOutcome("No answer.");
  }
  const proposed = calls.map((_, to) => ({ tool: "pay", args: { to, amount: 10 } }));
  const agents = [0, 1].map(() =>
    agent({
      name: "bank",
      store: slowly(store, wait),
      model: scripted(({ messages }) => (messages.length > 1 ? "Done." : { calls: proposed })),
      tools: { pay: { description: "Pays", input: INPUT, run: pay } },
      rules: [{ id: "signed", on: "pay", approve: { count: 1 } }],
    }),
  );
  let queue = Promise.resolve();
  async function work(id: string): Promise<void> {
    await wait(60);
    while ((await store.findRun(id))?.status === "running") await agents[0].resume(id).then(() => setImmediate());
  }
  async function decide(id: string): Promise<void> {
    queue = queue.then(() => work(id));
  }
  const temporal = isQueued ? { decide, cancel: agents[0].cancel } : undefined;
  const apps = agents.map((each) => server(each, { temporal, onError: (error) => errors.push(error) }));
  const { id } = await agents[0].run("Pay.", { thread: "t" });

  async function send(app, { call, args, kind }): Promise<number> {
    const choice = CHOICES[random(CHOICES.length)];
    const given = choice === "edit" ? { ...args, amount: args.amount + 1 } : args;
    const approval = { approve: true, args: given, shown: args, by: "ada" };
    const decision = kind === "unknown" ? { retry: true } : choice === "deny" ? { deny: "No." } : approval;
    const body = JSON.stringify({ decisions: { [call]: decision } });
    const { status } = await app.fetch(
      new Request(`http://localhost/api/runs/${id}/decisions`, { method: "POST", body }),
    );
    if (status === 202 && decision === approval) approved.push(given);
    return status;
  }

  const answered = new Set<string>();
  try {
    for (let timeline = new Timeline(); timeline.ending?.status !== "done"; await wait(30), await setImmediate()) {
      timeline = new Timeline(await store.read("t"));
      const open = timeline.questions.filter(({ isOpen }) => isOpen);
      if (timeline.ending)
        expect(
          open.filter(({ id }) => answered.has(id)),
          "acknowledged, and lost",
        ).toEqual([]);
      // The last call is left until another has asked again, so that the run has a reason to look at what is kept.
      const isLastDue = open.length === 1 ? timeline.ending : timeline.questions.length > calls.length + 1;
      const unanswered = open.filter(
        ({ id, pending }) => !answered.has(id) && (isLastDue || pending.args.to < calls.length - 1),
      );
      const question = unanswered[random(unanswered.length || 1)];
      if (!question) continue;
      const rivals = question.pending.kind === "approval" && random(2) === 0 ? apps : [apps[random(2)]];
      const statuses = await Promise.all(rivals.map((app) => send(app, question.pending)));
      expect(
        statuses.filter((status) => status === 202),
        "the decisions that were acknowledged",
      ).toHaveLength(1);
      answered.add(question.id);
    }
  } finally {
    await Promise.all([queue, ...apps.map((app) => app.close())]);
  }
  return { paid, approved, errors };
}

test("a decision that is acknowledged while its run is at work is acted on, once", async () => {
  const calls = fc.array(fc.record({ hangs: fc.boolean() }), { minLength: 3, maxLength: 5 });
  const property = fc.asyncProperty(
    fc.noBias(fc.record({ calls, isQueued: fc.boolean(), seed: fc.nat() })),
    async (plan) => {
      const { paid, approved, errors } = await play(plan);
      const sorted = (payments) => payments.map(({ to, amount }) => `${to} ${amount}`).sort();
      expect(errors, "the servers' errors").toEqual([]);
      expect(sorted(paid), "the payments, one for each approval").toEqual(sorted(approved));
    },
  );
  await fc.assert(property, { numRuns: RUNS, seed: SEED, endOnFailure: true });
});
