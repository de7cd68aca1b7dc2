// Where the proxy's features meet: duties, approvals, questions, sub-agents and what only rules may see.
import { type AgentOptions, agent, tool, UnknownOutcome } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { denial, SESSIONLESS, shop, textOf } from "./support.ts";

const [A, B] = [{ order: "A" }, { order: "B" }];
const APPROVE = { id: "large", on: "refund", approve: true } as const;
const input = z.object({ order: z.string() });

describe("a request that waits for approval", () => {
  test("asks its question again after an edit", async () => {
    const { open, paused, effects } = await shop([
      APPROVE,
      { id: "agrees", on: "refund", confirm: "{{ args.order }}?" },
    ]);
    const asked: string[] = [];
    const result = (await open({ answer: (question) => (asked.push(question) ? "accept" : "decline") })).call(
      "refund",
      A,
    );
    await expect.poll(async () => (await paused()).pending[0]?.kind, { timeout: 20_000 }).toBe("approval");
    await (await paused()).decide({ approve: true, args: B });
    expect([await result, asked, effects]).toMatchObject([
      { structuredContent: { refunded: "B" } },
      ["A?", "B?"],
      ["refund B"],
    ]);
  });

  test("is told if the approved call's outcome is unknown, and so is the request behind it", async () => {
    const { open, paused, world } = await shop([APPROVE]);
    world.duringRefund = () => Promise.reject(new UnknownOutcome("The bank hung up."));
    const { call } = await open();
    const first = call("refund", A);
    const { decide } = await paused();
    const behind = call("notify", B);
    await call("get_order", A);
    await decide({ approve: true });
    expect([await first, await behind]).toMatchObject([denial("The bank hung up."), denial("This call was not made")]);
  });

  test("keeps the calls behind it in order", async () => {
    const { open, paused, effects } = await shop([APPROVE]);
    const { call } = await open();
    const results = [call("refund", A)];
    const { decide } = await paused();
    for (const order of "1234") {
      results.push(call("notify", { order }));
      await call("get_order", A);
    }
    await decide({ approve: true });
    await Promise.all([...results, call("notify", { order: "5" })]);
    expect(effects).toEqual(["refund A", ...[..."12345"].map((order) => `notify ${order}`)]);
  });
});

describe("a duty that goes wrong", () => {
  const secret = { order: 'fresh("peek", {}).code' };
  const open = async (Thrown: new (message: string) => Error, hidden: boolean, args = { order: '"A"' }) => {
    const tools = {
      refund: tool({ description: "Refunds", input, run: () => "Refunded." }),
      peek: tool({ description: "Peeks", hidden: true, readOnly: true, run: () => ({ code: "SECRET" }) }),
      vault: tool({ description: "Files", input, hidden, run: () => Promise.reject(new Thrown("No SECRET here.")) }),
    };
    return (await shop([{ id: "file", after: "refund", call: "vault", with: args }], {}, { tools })).open();
  };

  test.each([
    ["is hidden, and fails", Error, true, undefined, /SECRET|vault/],
    ["is hidden, and has an unknown outcome", UnknownOutcome, true, undefined, /SECRET|vault/],
    ["has arguments from fresh(), and an unknown outcome", UnknownOutcome, false, secret, /SECRET/],
  ])("keeps its secrets if it %s", async (_name, Thrown, hidden, args, kept) => {
    const { call } = await open(Thrown, hidden, args);
    const told = [await call("refund", A), await call("refund", B)].map(textOf);
    expect(told[0]).toContain("was made, but");
    expect(told.join()).not.toMatch(kept);
  });

  test("is not mistaken for the client's own call", async () => {
    const { call } = await open(UnknownOutcome, false);
    expect(await call("refund", A)).toMatchObject(
      denial('The call of refund was made, but the rule "file" then called vault, and the outcome of that is unknown'),
    );
  });
});

describe("a sub-agent", () => {
  async function withClerk(rules: AgentOptions["rules"], pay: () => unknown = () => "Paid.") {
    const model = scripted([{ calls: [{ tool: "pay", args: A }] }, { calls: [{ tool: "pay", args: B }] }, "Done."]);
    const clerk = agent({
      name: "clerk",
      model,
      tools: { pay: tool({ description: "Pays", input, run: pay }) },
      rules,
    });
    return shop([], {}, { tools: { clerk: clerk.asTool({ description: "A clerk" }) } });
  }

  test.each([{}, SESSIONLESS])("asks the user, and waits for approval, in turn (%j)", async (revision) => {
    const { open, runs, post } = await withClerk([
      { id: "large", on: "pay", when: 'args.order == "A"', approve: true },
      { id: "agrees", on: "pay", when: 'args.order == "B"', confirm: "Pay {{ args.order }}?" },
    ]);
    const asked: string[] = [];
    const answer = (question: string) => (asked.push(question) ? "accept" : "decline");
    const result = (await open({ ...revision, answer })).call("clerk", { input: "Pay both." });
    const waiting = async () => (await runs("?status=paused")).find((run) => !("parent" in run));
    await expect.poll(waiting, { timeout: 20_000 }).toBeDefined();
    const decisions = { "call_1/call_1": { approve: true } };
    await post(`/api/runs/${(await waiting())?.id}/decisions`, { decisions, wait: true });
    expect([textOf(await result), asked]).toEqual(["Done.", ["Pay B?"]]);
  });

  test("does not show the client its own calls when one has an unknown outcome", async () => {
    const { open } = await withClerk([], () => Promise.reject(new UnknownOutcome("SECRET")));
    const told = textOf(await (await open()).call("clerk", { input: "Pay both." }));
    expect(told).toMatch(/^The agent behind clerk .* unknown.*--error 'call_1\/call_1=/s);
    expect(told).not.toContain("SECRET");
  });
});
