import { once } from "node:events";
import { UnknownOutcome } from "bylaw";
import { describe, expect, test } from "vitest";
import { denial, latch, SESSIONLESS, shop, textOf } from "./support.ts";

const [A, B] = [{ order: "A" }, { order: "B" }];
const ONCE = { id: "once", on: "refund", require: '!called("refund")', message: "Only one refund." };
const CONFIRM = { id: "agrees", on: "refund", confirm: "Refund {{ args.order }}?" };
const APPROVE = { id: "large", on: "refund", approve: true } as const;
const NOTIFY = { id: "tell", after: "refund", call: "notify", with: { order: "trigger.args.order" } };
const REFUNDED = { structuredContent: { refunded: "A" } };

type Shop = Awaited<ReturnType<typeof shop>>;

/** Sends a refund, and gives up on it once it is in the inbox. */
async function timeOut({ paused }: Shop, { call, client }: Awaited<ReturnType<Shop["open"]>>) {
  const leaving = new AbortController();
  const sent = call("refund", A, { signal: leaving.signal }).catch(() => {});
  const waiting = await paused();
  leaving.abort();
  await sent;
  // The server has had the cancellation by the end of another round trip.
  await client.listTools();
  return waiting;
}

describe.each([
  ["with sessions", {}],
  ["without sessions", { ...SESSIONLESS, query: "?thread=t" }],
])("confirm, %s", (_name, revision) => {
  test("the user is asked the rule's question, and only a yes makes the call", async () => {
    const { open, effects } = await shop([CONFIRM]);
    const asked: string[] = [];
    const actions = ["decline", "cancel", "accept"] as const;
    const { call } = await open({ ...revision, answer: (question) => actions[asked.push(question) - 1] ?? "decline" });
    expect(await call("refund", A)).toMatchObject(denial("did not confirm"));
    expect(await call("refund", A)).toMatchObject(denial("did not confirm"));
    expect(await call("refund", A)).toMatchObject(REFUNDED);
    expect(await call("refund", A)).toMatchObject(denial("did not confirm"));
    expect([asked, effects]).toEqual([Array(4).fill("Refund A?"), ["refund A"]]);
  });

  test("questions that are open at once each get their own answer, and a once-only rule holds", async () => {
    const { open, effects, runs } = await shop([CONFIRM, ONCE]);
    const [asked, allAsked] = [[] as string[], latch()];
    const answer = async (question: string) => {
      if (asked.push(question) === 3) allAsked.open();
      await allAsked.opened;
      return question === "Refund C?" ? "decline" : "accept";
    };
    const { call } = await open({ ...revision, answer });
    const results = await Promise.all([..."ABC"].map((order) => call("refund", { order })));
    expect(results.filter(({ isError }) => !isError)).toHaveLength(1);
    expect([asked.length, effects]).toEqual([3, [expect.stringMatching(/refund [AB]/)]]);
    expect(await runs("?status=paused")).toEqual([]);
  });

  test("a client without elicitation is told so", async () => {
    const { open, effects } = await shop([CONFIRM]);
    expect(await (await open(revision)).call("refund", A)).toMatchObject(denial("does not support elicitation"));
    expect(effects).toEqual([]);
  });

  test("a question is asked again if its facts have changed, and an approval follows it", async () => {
    const question = 'Refund the {{ fresh("get_order", args).status }} order?';
    const { open, world, paused } = await shop([{ ...CONFIRM, confirm: question }, APPROVE]);
    const asked: string[] = [];
    const answer = (text: string) => {
      asked.push(text);
      world.status = "shipped";
      return "accept" as const;
    };
    const result = (await open({ ...revision, answer })).call("refund", A);
    await expect.poll(async () => (await paused()).pending[0]?.kind, { timeout: 20_000 }).toBe("approval");
    await (await paused()).decide({ approve: true });
    expect(await result).toMatchObject(REFUNDED);
    expect(asked).toEqual(["Refund the paid order?", "Refund the shipped order?"]);
  });
});

describe("approve", () => {
  test("the request waits with progress, a read goes past it, and an effect waits behind it", async () => {
    const { open, paused, effects } = await shop([
      APPROVE,
      NOTIFY,
      { ...ONCE, on: ["refund", "notify"], require: 'args.order == "A" || !called("refund")' },
    ]);
    const { call } = await open();
    const [heard, alive] = [[] as unknown[], latch()];
    const onprogress = ({ message }: { message?: string }) => heard.push(message) && alive.open();
    const first = call("refund", A, { onprogress });
    const { id, decide } = await paused();
    const behind = call("notify", B);
    expect(await call("get_order", A)).toMatchObject({ structuredContent: { status: "paid" } });
    await alive.opened;
    await decide({ approve: true });
    expect(await first).toMatchObject(REFUNDED);
    expect(await behind).toMatchObject(denial("Only one refund."));
    expect([heard[0], effects]).toEqual([`Waiting for approval, in ${id}.`, ["refund A", "notify A"]]);
  });

  test("rules read a call that went past a waiting one", async () => {
    const { open, paused } = await shop([
      APPROVE,
      { id: "clean", on: "notify", require: '!exposed("fetch_page")', message: "Tainted." },
    ]);
    const { call } = await open();
    const first = call("refund", A);
    const { decide } = await paused();
    await call("fetch_page");
    await decide({ deny: "Ask for a receipt." });
    expect(await first).toMatchObject(denial("A person denied this call. Ask for a receipt."));
    expect([await call("notify", A), await call("notify", A)]).toMatchObject([denial("Tainted."), denial("Tainted.")]);
  });

  test("the client is told of an approver's edit", async () => {
    const { open, paused } = await shop([APPROVE]);
    const result = (await open()).call("refund", A);
    await (await paused()).decide({ approve: true, args: B });
    expect(textOf(await result)).toMatch(/"refunded":"B".*\nA person changed the arguments to {"order":"B"}/);
  });

  test("an approval that nobody gives lapses", async () => {
    const { open } = await shop([{ ...APPROVE, expiresMs: 20 }]);
    expect(await (await open()).call("refund", A)).toMatchObject(denial("the approval lapsed"));
  });

  test("an approved call is made once its client asks again, on any connection, whose rules then read it", async () => {
    const served = await shop([APPROVE, ONCE, NOTIFY]);
    const first = await served.open();
    const { id, decide } = await timeOut(served, first);
    expect(await first.call("notify", B)).toMatchObject(denial(`waits for a person's approval in ${id}`));
    await decide({ approve: true });
    expect(served.effects).toEqual([]);
    const { call } = await served.open();
    expect(await call("refund", A)).toMatchObject(REFUNDED);
    expect(await call("refund", A)).toMatchObject(denial("Only one refund."));
    expect(served.effects).toEqual(["refund A", "notify A"]);
  });

  test("an approved call is made before its connection's next effect, and its result is kept", async () => {
    const served = await shop([APPROVE]);
    const client = await served.open();
    await (await timeOut(served, client)).decide({ approve: true });
    await client.call("notify", B);
    const collected = await client.call("refund", A);
    expect([collected, textOf(collected)]).toMatchObject([REFUNDED, expect.stringContaining("Nothing ran again.")]);
    expect(served.effects).toEqual(["refund A", "notify B"]);
  });

  test("a client that timed out collects a denial too", async () => {
    const served = await shop([APPROVE]);
    const client = await served.open(SESSIONLESS);
    await (await timeOut(served, client)).decide({ deny: "No." });
    expect(textOf(await client.call("refund", A))).toMatch(/^A person denied this call. No.\nThis result is from /);
  });

  test("the same call again takes the place of a request that was never cancelled", async () => {
    const { open, paused, effects } = await shop([APPROVE]);
    const { call } = await open();
    const first = call("refund", A);
    const { decide } = await paused();
    const second = call("refund", A);
    expect(await first).toMatchObject(denial("That request gets the result."));
    await decide({ approve: true });
    expect([await second, effects]).toMatchObject([REFUNDED, ["refund A"]]);
  });

  test("a server that drains answers a waiting request, and leaves its call in the inbox", async () => {
    const { open, paused, app } = await shop([APPROVE]);
    const result = (await open()).call("refund", A);
    const { id } = await paused();
    await app.drain();
    expect(await result).toMatchObject(denial("shutting down"));
    expect((await paused()).id).toBe(id);
  });
});

describe("an effect that is under way", () => {
  async function underWay(served: Shop, revision = {}) {
    const [began, finish, stopped, leaving] = [latch(), latch(), latch(), new AbortController()];
    served.world.duringRefund = ({ signal }) => {
      began.open();
      return Promise.race([finish.opened, once(signal, "abort").then(stopped.open)]);
    };
    const client = await served.open(revision);
    void client.call("refund", A, { signal: leaving.signal }).catch(() => {});
    await began.opened;
    leaving.abort();
    await client.client.listTools();
    return { ...client, finish: finish.open, stopped: stopped.opened };
  }

  test("is stopped when the client cancels, and is not made again until a person says that it failed", async () => {
    const served = await shop([]);
    const { call, stopped, finish } = await underWay(served);
    await stopped;
    const told = textOf(await call("refund", A));
    const [, id] = /outcome of a call of refund is unknown.*bylaw resume (\w+) --error/s.exec(told) ?? [];
    const inbox = async () => (await served.get<{ runs: object[] }>("/api/runs?waiting=true")).body.runs;
    expect(await inbox()).toMatchObject([{ id, kind: "mcp" }]);
    expect((await served.get(`/api/cards?runs=${id}`)).body).toMatchObject({
      cards: [{ questions: [{ isOpen: true, pending: { tool: "refund", kind: "unknown" } }] }],
    });
    await served.post(`/api/runs/${id}/decisions`, { decisions: { call_1: { error: "It failed." } }, wait: true });
    expect(await inbox()).toEqual([]);
    finish();
    expect([await call("refund", A), served.effects]).toMatchObject([REFUNDED, ["refund A", "refund A"]]);
  });

  test.each([
    ["the connection is lost", [], SESSIONLESS, ["refund A"]],
    ["a duty follows it", [NOTIFY], {}, ["refund A", "notify A"]],
  ])("runs to its end if %s, and the same call again collects it", async (_name, rules, revision, effects) => {
    const served = await shop(rules);
    const { call, finish } = await underWay(served, revision);
    const again = call("refund", A);
    finish();
    expect([await again, served.effects]).toMatchObject([REFUNDED, effects]);
  });

  test("holds up later effects if its outcome is unknown, and its duties follow a person's word", async () => {
    const { open, world, paused, effects } = await shop([NOTIFY]);
    world.duringRefund = () => Promise.reject(new UnknownOutcome("The bank hung up."));
    const { call } = await open();
    expect(await call("refund", A)).toMatchObject(denial("The bank hung up."));
    expect(await call("refund", B)).toMatchObject(denial("whose outcome is unknown"));
    await (await paused()).decide({ result: { refunded: "A" } });
    expect([await call("refund", A), effects]).toMatchObject([REFUNDED, ["refund A", "notify A"]]);
  });
});
