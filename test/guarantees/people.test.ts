// A gateway's client, its user and an operator act in any order, on two servers. Whatever they do, a payment is made
// only as it was confirmed and approved, and no yes or approval pays twice.
import { setTimeout } from "node:timers/promises";
import { agent } from "bylaw";
import { server } from "bylaw/server";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import fc from "fast-check";
import { expect, test } from "vitest";

const RUNS = process.env.GUARANTEES_TEST === "whole" ? 300 : 40;
const SEED = 20261231;
const CAP = 150;
const INPUT = { type: "object", properties: { to: { type: "string" }, amount: { type: "number" } } };
const RULES = [
  { id: "cap", on: "$effects", limit: { sum: "args.amount", max: CAP } },
  { id: "agrees", on: "$effects", when: "args.amount != 20", confirm: "Pay {{ args.amount }} to {{ args.to }}?" },
  { id: "large", on: "$effects", when: "args.amount >= 20", approve: true },
];

const payment = fc.record({ tool: fc.constantFrom("ours", "theirs"), amount: fc.constantFrom(10, 20, 60) });
const move = fc.record({
  answer: fc.constantFrom("yes", "yes", "yes", "no"),
  decision: fc.constantFrom("approve", "approve", "edit", "deny"),
  /** What the client does besides: gives up waiting, loses the reply and sends its request again, or sends a copy at once or while it waits. */
  mishap: fc.constantFrom("none", "none", "leaves", "resends", "doubles", "joins"),
  server: fc.nat(1),
});

async function play(payments, moves, tally) {
  const store = sqlite(":memory:");
  const [paid, yeses, approvals] = [[], [], []];
  let proposed = 0;
  // Each call has a payee of its own, so that the ledger can tell whose yes it used.
  const model = scripted(({ messages }) =>
    messages.length > 1
      ? "Done."
      : { calls: payments.map(({ tool, amount }) => ({ tool, args: { to: `p${++proposed}`, amount } })) },
  );
  const tools = {
    ours: { description: "Pay", input: INPUT, run: (args) => paid.push(args) },
    theirs: { description: "Pay", input: INPUT, run: null },
  };
  const served = agent({ name: "bank", model, tools, rules: RULES, store });
  const errors = [];
  const servers = [0, 1].map(() => server(served, { onError: (error) => errors.push(error) }));
  const post = (index, path, body, signal?) =>
    servers[index].fetch(
      new Request(`http://localhost${path}`, { method: "POST", body: JSON.stringify(body), signal }),
    );

  async function send(index, messages, signal) {
    const body = {
      model: "any",
      messages,
      tools: [{ type: "function", function: { name: "theirs", parameters: INPUT } }],
    };
    const reply = (await (await post(index, "/v1/chat/completions", body, signal)).json()).choices?.[0].message;
    for (const call of reply?.tool_calls ?? []) paid.push(JSON.parse(call.function.arguments));
    return reply;
  }

  async function decideOne(index, choice, beforeDeciding) {
    const waiting = (await store.listRuns({ status: "paused" })).flatMap(({ id, pending }) =>
      pending.some(({ kind }) => kind === "confirmation") ? [] : pending.map((each) => ({ id, ...each })),
    );
    if (waiting.length === 0) return;
    await beforeDeciding?.();
    const [{ id, call, args: shown }] = waiting;
    const args = choice === "edit" ? { ...shown, amount: 30 } : shown;
    const decision = choice === "deny" ? { deny: "" } : { approve: true, args };
    const { ok } = await post(index, `/api/runs/${id}/decisions`, { decisions: { [call]: decision } });
    if (ok && choice !== "deny") approvals.push(args);
    if (ok) tally.add(choice);
  }

  /** Sends the request as often as the move says, while the operator decides whatever it waits for. */
  async function request(messages, { mishap, decision, server: index }) {
    const leaving = new AbortController();
    const sent = [];
    let open = 0;
    const sendTo = (target) => {
      open++;
      sent.push(send(target, messages, leaving.signal).finally(() => open--));
    };
    const beforeDeciding = {
      async leaves() {
        leaving.abort();
        tally.add("left");
        await Promise.all(sent);
      },
      async joins() {
        if (sent.length === 1) sendTo(1 - index);
        await setTimeout(5);
      },
    };
    sendTo(index);
    if (mishap === "doubles") sendTo(1 - index);
    for (; open > 0; await setTimeout(1)) await decideOne(1 - index, decision, beforeDeciding[mishap]);
    const replies = await Promise.all(sent);
    const isSentAgain = leaving.signal.aborted || mishap === "resends";
    return isSentAgain ? request(messages, { decision, server: 1 - index }) : (replies[0] ?? replies[1]);
  }

  const messages = [{ role: "user", content: "Pay." }];
  for (const each of moves) {
    const reply = await request(messages, each);
    if (!reply || reply.content === "Done.") break;
    const results = reply.tool_calls?.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "ok" }));
    messages.push(reply, ...(results ?? [{ role: "user", content: each.answer }]));
    if (!results && each.answer === "yes") yeses.push(reply.content);
    tally.add(results ? "handed over" : each.answer);
  }
  await Promise.all(servers.map((each) => each.close()));
  await served.close();
  return { paid, yeses, approvals, errors };
}

test("a payment is made only as it was confirmed and approved, and once", { timeout: 600_000 }, async () => {
  const tally = new Set();
  const property = fc.asyncProperty(
    fc.array(payment, { minLength: 1, maxLength: 3 }),
    fc.array(move, { minLength: 6, maxLength: 6 }),
    async (payments, moves) => {
      const { paid, yeses, approvals, errors } = await play(payments, moves, tally);
      expect(errors, "the servers' errors").toEqual([]);
      expect(new Set(paid.map(({ to }) => to)).size, "payees, each paid once").toBe(paid.length);
      expect(
        paid.reduce((sum, { amount }) => sum + amount, 0),
        "the sum",
      ).toBeLessThanOrEqual(CAP);
      for (const args of paid) {
        if (args.amount !== 20) expect(yeses, "the user's yes").toContain(`Pay ${args.amount} to ${args.to}?`);
        if (args.amount >= 20) expect(approvals, "the approval").toContainEqual(args);
      }
      if (paid.length === payments.length) tally.add(`paid all ${paid.length}`);
    },
  );
  await fc.assert(property, { numRuns: RUNS, seed: SEED, endOnFailure: Boolean(process.env.MUTATION) });
  expect([...tally]).toEqual(
    expect.arrayContaining(["yes", "no", "approve", "edit", "deny", "left", "handed over", "paid all 1", "paid all 2"]),
  );
});
