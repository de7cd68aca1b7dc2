// What a decision meets on the server and in the library. test/browser/deciding has the same from the page.
import { agent, type Decision, forget, tool, UnknownOutcome } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { outlineOf } from "../../src/base/schema-outline.ts";
import { awaitedIn } from "../../src/log/summary.ts";
import { Timeline } from "../../src/log/timeline.ts";
import type { Preview, QuestionState, RunList, RunSummary, Status } from "../../src/server/api.ts";
import { memory } from "../../src/stores/memory.ts";
import { bank, gate, host, paying, serveBank, TOKENS } from "./support.ts";

type Api = Pick<Awaited<ReturnType<typeof host>>, "get" | "post">;

const pay = (amount: number) => ({ tool: "pay", args: { amount } });
const edit = (amount: unknown, call = "call_1") => ({ [call]: { approve: true, args: { amount } } as Decision });
const SIGNED = { id: "signed", on: "pay", approve: true };
const input = z.object({ amount: z.number() });

const decide = ({ post }: Api, id: string, decisions: object) => post(`/api/runs/${id}/decisions`, { decisions });

/** How each of the run's questions stands. */
async function questions({ get }: Api, id: string): Promise<QuestionState[]> {
  const asked = new Timeline((await get(`/api/runs/${id}`)).body.events).questions;
  const paths = asked.map((question) => `/api/runs/${id}/questions/${encodeURIComponent(question.id)}`);
  return Promise.all(paths.map(async (path) => (await get<QuestionState>(path)).body));
}
const outcomes = async (api: Api, id: string) => (await questions(api, id)).map(({ outcome }) => outcome?.status);

function skipAhead(ms: number): void {
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true, now: Date.now() + ms });
  onTestFinished(() => void vi.useRealTimers());
}

/** An agent whose one tool is `inner`, which it asks once. */
function parentOf(inner: ReturnType<typeof bank>, rules: object[] = []) {
  const model = scripted([{ calls: [{ tool: "teller", args: { input: "Pay." } }] }, "Done."]);
  return agent({
    model,
    store: sqlite(":memory:"),
    tools: { teller: inner.agent.asTool({ description: "Pays" }) },
    rules: rules as [],
  });
}

/** A payment of 1 runs until `open` is called. */
function slowFirst() {
  const { step, open, reached } = gate("sent");
  const paid: number[] = [];
  const run = ({ amount }, context) => (paid.push(amount) && amount === 1 ? step(context) : "sent");
  return { tools: { pay: tool({ description: "Pays", input, run }) }, paid, open, reached };
}

describe("an edit", () => {
  test("is tried against the schema, fresh facts, limits and approvals, and nothing is logged or reserved", async () => {
    const store = memory();
    const rules = [
      { id: "covered", on: "pay", require: 'args.amount <= fresh("balance")', message: "Too much." },
      { id: "cap", on: "pay", limit: { sum: "args.amount", max: 80 } },
      { id: "round", on: "pay", require: "args.amount != 7", message: "Odd.", mode: "warn" },
      { id: "large", on: "pay", when: "args.amount > 50", approve: { role: "finance", count: 2 } },
      SIGNED,
    ];
    const served = await serveBank([{ calls: [pay(10)] }], { store, rules, redact: ["card"] } as object, {
      tokens: TOKENS,
    });
    const { id, thread } = await served.as("olga").run();
    const before = await store.read(thread);
    const tried = (amount: unknown, who = "olga") =>
      served.as(who).post<Preview>(`/api/runs/${id}/decisions/preview`, { decisions: edit(amount) });
    const verdicts = await Promise.all(
      ["x", 101, 81, 60, 7].map(async (each) => (await tried(each)).body.edits.call_1),
    );
    expect(verdicts).toMatchObject([
      { outcome: "invalid", message: expect.stringContaining("amount") },
      { outcome: "denied", rules: ["covered"], message: "Too much." },
      { outcome: "denied", rules: ["cap"] },
      { outcome: "held", rules: ["large"], needs: [{ missing: 2 }] },
      { outcome: "allowed", warnings: ["Odd."] },
    ]);
    expect([await store.read(thread), await store.limits?.used({ agent: "bank", rule: "cap" })]).toEqual([before, 0]);
    expect((await tried("4242 4242 4242 4242")).body.error?.message).toContain("holds a value that is redacted");
    expect((await tried(7, "ada")).status).toBe(403);
    expect((await served.as("ada").get(`/api/runs/${id}/questions/1`)).status).toBe(403);
  });

  test("that the rules deny is refused with `strict`, and spent without it", async () => {
    const { agent: made, paid } = bank([paying(60), "Not paid."]);
    const { id } = await made.run("Pay.");
    await expect(made.resume(id, { decisions: edit(101, "call_2"), strict: true })).rejects.toMatchObject({
      code: "invalid_decision",
      message: 'The rule "within-balance" would deny the edit of call_2: Too much.',
    });
    const { calls } = await made.resume(id, { decisions: edit(101, "call_2") });
    expect([calls[1]?.outcome, paid]).toEqual(["denied", []]);
  });

  test("is not refused for what an earlier call may yet change", async () => {
    const rules = [SIGNED, { id: "second", on: "pay", require: 'args.amount < 50 || called("pay")' }];
    const { agent: made, paid } = bank([{ calls: [pay(10), pay(20)] }, "Paid."], { rules } as object);
    const { id } = await made.run("Pay.");
    await made.resume(id, { decisions: { call_1: { approve: true }, ...edit(60, "call_2") }, strict: true });
    expect(paid).toEqual([10, 60]);
  });

  test("of a sub-agent's call meets the guards that it inherits, and is followed to its result", async () => {
    const inner = bank([paying(60), "Paid."]);
    const rules = [{ id: "small", on: "$effects", when: 'tool == "pay"', require: "args.amount < 90", inherit: true }];
    const served = await host(parentOf(inner, rules));
    const { id } = await served.run();
    const send = (amount: number) =>
      served.post(`/api/runs/${id}/decisions`, { decisions: edit(amount, "call_1/call_2"), strict: true, wait: true });
    expect((await send(95)).body.error?.message).toContain('The rule "small" would deny');
    await send(70);
    expect(await questions(served, id)).toMatchObject([{ outcome: { status: "ran", result: { receipt: 1 } } }]);
  });
});

test("a closed question says what came of its call", async () => {
  let isOpen = true;
  const rules = [SIGNED, { id: "open", on: "pay", require: () => isOpen, message: "Closed." }];
  const served = await serveBank(({ messages }) => (messages.length > 1 ? "No." : { calls: [pay(1)] }), {
    rules,
  } as object);
  const [denied, cancelled] = [await served.run(), await served.run()];
  isOpen = false;
  await served.post(`/api/runs/${denied.id}/decisions`, { decisions: { call_1: { approve: true } }, wait: true });
  await served.post(`/api/runs/${cancelled.id}/cancel`);
  expect(await questions(served, denied.id)).toMatchObject([
    { outcome: { status: "denied", rule: "open", message: "Closed." } },
  ]);
  expect(await outcomes(served, cancelled.id)).toEqual(["cancelled"]);
});

describe("an unknown outcome", () => {
  const lost = () => Promise.reject(new UnknownOutcome("No answer."));
  const tools = { pay: tool({ description: "Pays", input, output: z.object({ receipt: z.number() }), run: lost }) };
  const unsure = () => bank([{ calls: [pay(1)] }, "Done."], { tools, rules: [] });

  test.each(["its own", "a sub-agent's"])("stays in the inbox when a paused run is cancelled: %s", async (whose) => {
    const served = await host(whose === "its own" ? unsure().agent : parentOf(unsure()));
    const { id } = await served.run();
    expect(await questions(served, id)).toMatchObject([{ output: { required: ["receipt"] } }]);
    const { body } = await served.post(`/api/runs/${id}/cancel`);
    expect(awaitedIn(body)).toMatchObject([{ call: "call_1", kind: "unknown" }]);
    expect(awaitedIn((await decide(served, id, { call_1: { error: "It bounced." } })).body)).toEqual([]);
  });

  test("that fails a gateway request is listed once, however often that is retried, and can be recorded", async () => {
    const served = await host(unsure().agent);
    const body = JSON.stringify({ model: "any", messages: [{ role: "user", content: "Pay." }] });
    const ask = async () => (await served.send("/v1/chat/completions", { method: "POST", body })).status;
    expect([await ask(), await ask()]).toEqual([502, 502]);
    const listed = async () => (await served.get<{ runs: { id: string }[] }>("/api/runs?waiting=true")).body.runs;
    const [run, ...others] = await listed();
    expect((await decide(served, run?.id as string, { call_1: { result: { receipt: 1 } } })).status).toBe(202);
    expect([others, await listed()]).toEqual([[], []]);
  });

  test.each([
    ["its tool", { toolTimeoutMs: 1 }, "paused"],
    ["the run", {}, "aborted"],
  ])("is in the inbox until it is recorded, if %s runs out of time", async (_what, limits, status) => {
    const hung = slowFirst();
    const served = await serveBank([{ calls: [pay(1)] }, "Done."], { tools: hung.tools, rules: [], limits });
    const deadline = new AbortController();
    if (status === "aborted") hung.reached.then(() => deadline.abort(new DOMException("Too slow.", "TimeoutError")));
    const { id } = await served.agent.run("Pay.", { thread: "t", signal: deadline.signal });
    const listed = async () => (await served.get<RunList>("/api/runs?waiting=true")).body.runs as RunSummary[];
    expect((await listed()).map((run) => [run.status, awaitedIn(run)])).toMatchObject([
      [status, [{ call: "call_1", kind: "unknown" }]],
    ]);
    await decide(served, id, { call_1: { result: "sent" } });
    expect([await listed(), hung.paid]).toEqual([[], [1]]);
  });

  test("takes only a result that fits, with `strict`", async () => {
    const made = unsure().agent;
    const { id } = await made.run("Pay.");
    await expect(made.resume(id, { decisions: { call_1: { result: "sent" } }, strict: true })).rejects.toThrow(
      'The result does not fit the output of pay, which is { "receipt": number }.',
    );
  });

  test("has its shape written out, even one that refers to itself", () => {
    const shape = z.object({ state: z.enum(["a", "b"]), tags: z.array(z.string().nullable()).optional() });
    expect(outlineOf(z.toJSONSchema(shape))).toBe('{ "state": "a" | "b", "tags"?: (string | null)[] }');
    expect(outlineOf({ type: "array", items: { $ref: "#" } })).toBe("…[][][]");
  });
});

describe("a lapse", () => {
  const rules = [{ ...SIGNED, expiresMs: 60_000 }];
  const decisions = { call_1: { approve: true } } as const;

  test("is named as the reason for a refusal, before it is logged and after", async () => {
    const made = bank([{ calls: [pay(1)] }, "Not paid."], { rules } as object).agent;
    const { id } = await made.run("Pay.", { thread: "t" });
    skipAhead(60_000);
    const error = {
      code: "already_decided",
      message: `The wait for call_1 of ${id} lapsed before this decision arrived.`,
    };
    expect(await made.resume(id, { decisions, strict: true })).toMatchObject({ error });
    expect(await made.resume(id)).toMatchObject({ status: "done" });
    expect(await made.resume(id, { decisions })).toMatchObject({ error });
  });

  test("and a denial are logged while other calls wait on a tool that has changed", async () => {
    const store = memory();
    const expiring = [SIGNED, { ...rules[0], id: "soon", when: "args.amount == 1" }];
    const { id } = await bank([{ calls: [1, 2, 3].map(pay) }], { store, rules: expiring } as object).agent.run("Pay.");
    const changed = bank(["Not paid."], { store, tools: {}, rules: [] }).agent;
    expect(await changed.resume(id)).toMatchObject({ error: { code: "definition_changed" } });
    skipAhead(60_000);
    expect(await changed.resume(id)).toMatchObject({ pending: [{ call: "call_2" }, { call: "call_3" }] });
    expect(await changed.resume(id, { decisions: { call_2: { deny: "" } } })).toMatchObject({
      pending: [{ call: "call_3" }],
    });
    expect(await changed.resume(id, { decisions: { call_3: { deny: "" } } })).toMatchObject({ status: "done" });
  });

  test("is logged by another agent's server, and the run is left for its own", async () => {
    const store = memory();
    const own = bank([{ calls: [pay(1)] }, "Not paid."], { store, rules } as object).agent;
    const { id } = await own.run("Pay.", { thread: "t" });
    skipAhead(70_000);
    const other = await serveBank([], { store, name: "other" });
    await expect.poll(() => store.findRun(id), { timeout: 30_000 }).toMatchObject({ status: "paused", pending: [] });
    expect([await outcomes(other, id), other.model.requests]).toEqual([["lapsed"], []]);
    await (await host(own)).reaches(id, "done");
  });
});

describe("a decision that is kept", () => {
  const script = [{ calls: [pay(1), pay(2)] }, "Paid."];

  test.each(["", "call_1/"])(
    "counts from when it was given, though its turn comes after the expiry: %j",
    async (within) => {
      const { tools, paid, open, reached } = slowFirst();
      const inner = bank(script, { tools, rules: [{ ...SIGNED, expiresMs: 60_000 }] } as object);
      const served = await host(within ? parentOf(inner) : inner.agent);
      const { id } = await served.run();
      await decide(served, id, { [`${within}call_1`]: { approve: true } });
      await reached;
      await decide(served, id, { [`${within}call_2`]: { approve: true } });
      expect(await outcomes(served, id)).toEqual(["running", "kept"]);
      skipAhead(60_000);
      open();
      await served.reaches(id, "done");
      expect(paid).toEqual([1, 2]);
    },
  );

  test("outlasts its server, is redacted, and is counted as one signature of two", async () => {
    const store = memory();
    const { tools, paid, reached } = slowFirst();
    const rules = [SIGNED, { id: "two", on: "pay", when: "args.amount == 2", approve: { count: 2 } }];
    const options = { store, tools, rules, redact: ["card"] } as object;
    const first = await serveBank([{ calls: [1, 2, 3].map(pay) }], options);
    const { id, thread } = await first.run();
    await decide(first, id, { call_1: { approve: true } });
    await reached;
    const sign = async (by: string) => (await decide(first, id, { call_2: { approve: true, by } })).status;
    expect([await sign("ada"), await sign("ada"), await sign("ben")]).toEqual([202, 400, 202]);
    await decide(first, id, { call_3: { deny: "Not to 4242 4242 4242 4242." } });
    expect(JSON.stringify(await store.read(`${id}/decisions`))).not.toContain("4242 4242");

    await (await store.acquire(thread, { force: true })).release();
    const { calls } = await bank(["Paid."], options).agent.resume(id, { decisions: { call_1: { result: "sent" } } });
    expect([calls.map(({ outcome }) => outcome), paid]).toEqual([
      ["ok", "ok", "denied"],
      [1, 2],
    ]);
  });

  test("leaves the count at once, and the run's other calls stay in the inbox while it is at work", async () => {
    const { tools, open, reached } = slowFirst();
    const rules = [SIGNED, { id: "two", on: "pay", when: "args.amount == 3", approve: { count: 2 } }];
    const served = await serveBank([{ calls: [1, 2, 3].map(pay) }], { tools, rules } as object);
    const { id } = await served.run();
    const statuses: Status[] = [];
    for (const call of ["call_1", "call_2", "call_3"]) {
      await decide(served, id, { [call]: { approve: true, by: "ada" } });
      await reached;
      statuses.push((await served.get<Status>("/api/status")).body);
    }
    expect(statuses.map(({ waiting }) => waiting)).toEqual([2, 1, 1]);
    expect(new Set(statuses.map(({ revision }) => revision)).size).toBe(3);
    expect((await served.get<RunList>("/api/runs?waiting=true")).body.runs).toMatchObject([{ id, status: "running" }]);
    open();
    expect((await served.reaches(id, "paused")).pending).toMatchObject([{ call: "call_3", signed: [{ by: "ada" }] }]);
  });

  test.each(["", "call_1/"])("may be an edit of a call that the rules would deny in its turn: %j", async (within) => {
    const { tools, paid, open, reached } = slowFirst();
    const rules = [SIGNED, { id: "left", on: "pay", require: '!called("pay") || args.amount < 80' }];
    const inner = bank([{ calls: [pay(1), pay(80)] }, "Paid."], { tools, rules } as object);
    const served = await host(within ? parentOf(inner) : inner.agent);
    const { id } = await served.run();
    await decide(served, id, { [`${within}call_1`]: { approve: true } });
    await reached;
    expect((await decide(served, id, edit(79, `${within}call_2`))).status).toBe(202);
    open();
    await served.reaches(id, "done");
    expect(paid).toEqual([1, 79]);
  });

  test("goes unused once the run is cancelled, and is erased with the run's thread", async () => {
    const store = sqlite(":memory:");
    const { tools, paid, reached } = slowFirst();
    const served = await serveBank(script, { store, tools, rules: [SIGNED] } as object);
    const { id, thread } = await served.run();
    await decide(served, id, { call_1: { approve: true } });
    await reached;
    await decide(served, id, { call_2: { approve: true } });
    await served.post(`/api/runs/${id}/cancel`);
    await decide(served, id, { call_1: { result: "sent" } });
    expect([await outcomes(served, id), paid]).toEqual([["unknown", "cancelled", "ran"], [1]]);
    expect(await store.read(`${id}/decisions`)).toHaveLength(1);
    await forget(store, { thread });
    expect(await store.read(`${id}/decisions`)).toEqual([]);
  });

  test("may be the caller's own answer to a second question", async () => {
    const { tools, paid, open, reached } = slowFirst();
    const rules = [{ id: "agrees", on: "pay", confirm: "Pay {{ args.amount }}?" }];
    const ada = (await serveBank(script, { tools, rules } as object, { tokens: TOKENS })).as("ada");
    const { id } = await ada.run();
    await decide(ada, id, { call_1: { confirm: true } });
    await reached;
    expect((await decide(ada, id, { call_2: { deny: "No." } })).status).toBe(202);
    open();
    expect([(await ada.reaches(id, "done")).result?.calls[1]?.outcome, paid]).toEqual(["denied", [1]]);
  });
});
