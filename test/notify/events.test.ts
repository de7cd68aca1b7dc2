// Which events bring which notifications.
import { type AgentOptions, agent, type Notification, type Store, UnknownOutcome } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { type Script, scripted } from "bylaw/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connect, overHttp, shop } from "../mcp-proxy/support.ts";
import { call, calls, decide, gate, never, read, spy, temporaryDb } from "../run/support.ts";
import { host, serveBank, TOKENS } from "../server/support.ts";
import { receiver } from "./support.ts";

const LARGE = { id: "large", on: "pay", approve: true, message: "A large payment." } as const;
const PAYING = calls(call("pay", { amount: 70 }));
const DELEGATING = [calls(call("clerk", { input: "Pay." })), "Done."];

/** `told` closes the agent, and gives all that it has sent, in the order of the log. */
async function setUp(options: Partial<AgentOptions> = {}, script: Script = [PAYING, "Done."]) {
  const hook = await receiver();
  const path = temporaryDb();
  const store = sqlite(path);
  const commits: string[][] = [];
  const ids: string[] = [];
  const acquire = store.acquire.bind(store);
  store.acquire = async (...given) => {
    const lease = await acquire(...given);
    const append = lease.append.bind(lease);
    lease.append = (events, how) => {
      commits.push(events.map(({ type }) => type));
      ids.push(...events.flatMap((event) => (event.type === "notification.queued" ? event.id : [])));
      return append(events, how);
    };
    return lease;
  };
  const defaults = { name: "bank", model: scripted(script), tools: { pay: spy() }, rules: [LARGE] };
  const bot = agent({ ...defaults, notify: hook.notify, store, ...options } as AgentOptions);
  onTestFinished(() => bot.close());
  const told = async (): Promise<Notification[]> => {
    await bot.close();
    expect(hook.attempts.map(({ id }) => id).sort()).toEqual(ids.toSorted());
    return hook.attempts.toSorted((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id));
  };
  return { bot, hook, path, store: store as Store, commits, told };
}

const typesOf = (told: Notification[]) => told.map(({ type }) => type);

function later(ms: number): void {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

test("a wait is announced once, and so is its decision, each in the commit of what it tells of", async () => {
  const { bot, commits, told } = await setUp({ rules: [{ ...LARGE, expiresMs: 60_000 }] });
  const paused = await bot.run("Pay.", { thread: "ada-1", owner: "ada" });
  await bot.resume(paused.id);
  await decide(bot, paused, { approve: true, by: "olga" });

  const [waiting, decided, ...more] = await told();
  const data = {
    ...{ agent: "bank", run: paused.id, thread: "ada-1", owner: "ada", call: "call_1", tool: "pay", kind: "approval" },
    ...{ args: { amount: 70 }, rules: ["large"], message: "A large payment." },
    expiresAt: new Date(paused.pending[0].expiresAt).toISOString(),
  };
  expect([waiting.type, waiting.data]).toEqual(["call.waiting", data]);
  expect([decided.type, decided.data]).toEqual(["call.decided", { ...data, decision: "approve", by: "olga" }]);
  expect(more).toEqual([]);
  expect(commits.filter((types) => types.includes("notification.queued")).map(String)).toEqual([
    expect.stringMatching(/call.paused,notification.queued,run.ended$/),
    expect.stringContaining("call.decided,notification.queued"),
  ]);
});

describe("a wait ends", () => {
  test("with a denial", async () => {
    const { bot, told } = await setUp();
    await decide(bot, await bot.run("Pay."), { deny: "Not today.", by: "olga" });
    const data = { decision: "deny", by: "olga", reason: "Not today." };
    expect(await told()).toMatchObject([{ type: "call.waiting" }, { type: "call.decided", data }]);
  });

  test("with an approval of other arguments", async () => {
    const { bot, told } = await setUp();
    await decide(bot, await bot.run("Pay."), { approve: true, args: { amount: 60 } });
    expect(await told()).toMatchObject([
      { data: { args: { amount: 70 } } },
      { data: { decision: "edit", args: { amount: 60 } } },
    ]);
  });

  test("with a lapse, even if a decision comes late", async () => {
    const { bot, told } = await setUp({ rules: [{ ...LARGE, expiresMs: 1000 }] });
    const paused = await bot.run("Pay.");
    later(2000);
    await decide(bot, paused);
    expect(typesOf(await told())).toEqual(["call.waiting", "call.lapsed"]);
  });

  test("when a fresh check denies the call", async () => {
    let isFrozen = false;
    const { bot, told } = await setUp({
      tools: { pay: spy(), frozen: read(() => isFrozen) },
      rules: [LARGE, { id: "open", on: "pay", require: '!fresh("frozen", {})', message: "The account is frozen." }],
    });
    const paused = await bot.run("Pay.");
    isFrozen = true;
    await bot.resume(paused.id);
    const data = { reason: "The account is frozen." };
    expect(await told()).toMatchObject([{ type: "call.waiting" }, { type: "call.withdrawn", data }]);
  });

  test("when a program without the agent cancels the run", async () => {
    const { bot, hook, path } = await setUp();
    const paused = await bot.run("Pay.");
    const stranger = agent({ model: scripted([]), store: sqlite(path) });
    await stranger.cancel(paused.id);
    await stranger.close();
    await host(bot);
    expect((await hook.got(2)).map(({ type }) => type).sort()).toEqual(["call.waiting", "call.withdrawn"]);
  });
});

test("an unknown outcome is announced, and again if its retry is unknown too", async () => {
  const pay = spy(() => {
    throw new UnknownOutcome("The bank hung up.");
  });
  const { bot, told } = await setUp({ tools: { pay }, rules: [] });
  const again = await decide(bot, await bot.run("Pay."), { retry: true });
  await decide(bot, again, { result: "paid" });
  const waiting = { type: "call.waiting", data: { kind: "unknown", message: expect.stringContaining("hung up") } };
  expect(await told()).toMatchObject([
    waiting,
    { data: { decision: "retry" } },
    waiting,
    { data: { decision: "result" } },
  ]);
});

test("an effect that a stranger's cancel cuts off is announced as unknown", async () => {
  const started = gate();
  const pay = spy(() => {
    started.open();
    return never();
  });
  const { bot, hook, path, store } = await setUp({ tools: { pay }, rules: [] });
  void bot.run("Pay.");
  await started.opened;
  const stranger = agent({ model: scripted([]), store: sqlite(path) });
  await stranger.cancel((await store.listRuns())[0].id);
  await stranger.close();
  await host(bot);
  expect(await hook.got(1)).toMatchObject([{ type: "call.waiting", data: { kind: "unknown" } }]);
});

test.each([["its own"], ["a sub-agent's"]])("signatures on %s call: only an edit announces it again", async (whose) => {
  const rules = [{ ...LARGE, approve: { role: "finance", count: 2 } }];
  const clerk = agent({ model: scripted([PAYING, "Paid."]), tools: { pay: spy() }, rules });
  const { bot, told } = await (whose === "its own"
    ? setUp({ rules })
    : setUp({ tools: { clerk: clerk.asTool({ description: "A clerk" }) }, rules: [] }, DELEGATING));
  const paused = await bot.run("Pay.");
  const sign = (by: string, args?: object) => decide(bot, paused, { approve: true, by, roles: ["finance"], args });
  await sign("olga");
  await sign("piet", { amount: 60 });
  expect((await sign("olga")).status).toBe("done");

  const needed = "1 more person with the role finance";
  expect(await told()).toMatchObject([
    { type: "call.waiting", data: { needed: "2 people with the role finance", signed: [] } },
    { type: "call.signed", data: { by: "olga", needed, signed: ["olga"] } },
    { type: "call.decided", data: { by: "piet", decision: "edit" } },
    { type: "call.waiting", data: { args: { amount: 60 }, needed, signed: ["piet"] } },
    { type: "call.decided", data: { decision: "approve", rules: ["large"], signed: ["piet", "olga"] } },
  ]);
});

describe("when the rules are edited during a wait", () => {
  const needing = (approve: object) => [{ ...LARGE, approve }];
  const by = (name: string) => ({ decisions: { call_1: { approve: true as const, by: name } } });

  test.each([
    ["a higher count", { count: 4 }, by("piet"), { type: "call.signed", data: { needed: "2 more people" } }],
    ["a lower count", { count: 2 }, by("piet"), { type: "call.decided", data: { signed: ["olga", "piet"] } }],
    [
      "a count that is met",
      { count: 1 },
      {},
      { type: "call.withdrawn", data: { reason: expect.stringMatching(/rules/) } },
    ],
    ["a role", { role: "legal" }, {}, { type: "call.waiting", data: { needed: "1 person with the role legal" } }],
  ])("%s is told as it now stands", async (_name, approve, resume, expected) => {
    const { bot, hook, path } = await setUp({ rules: needing({ count: 3 }) });
    const { id } = await bot.run("Pay.");
    await bot.resume(id, by("olga"));
    await bot.close();
    const options = { name: "bank", model: scripted(["Done."]), tools: { pay: spy() }, rules: needing(approve) };
    const edited = agent({ ...options, notify: hook.notify, store: sqlite(path) } as AgentOptions);
    await edited.resume(id, resume);
    await edited.close();
    expect(hook.attempts.slice(2)).toMatchObject([expected]);
  });
});

test("nothing that redact has removed is sent", async () => {
  const card = "4242 4242 4242 4242";
  const { bot, told } = await setUp({ redact: ["card"] }, [calls(call("pay", { note: `To ${card}.` })), "Done."]);
  await decide(bot, await bot.run(`Pay with ${card}.`), { deny: `Not with ${card}.` });
  const args = { note: "To [redacted:card]." };
  expect(await told()).toMatchObject([{ data: { args } }, { data: { args, reason: "Not with [redacted:card]." } }]);
});

test("a confirmation is not announced, but the approval after it is", async () => {
  const { bot, told } = await setUp({ rules: [LARGE, { id: "sure", on: "pay", confirm: "Sure?" }] });
  await decide(bot, await bot.run("Pay."), { confirm: true });
  expect(await told()).toMatchObject([{ type: "call.waiting", data: { kind: "approval" } }]);
});

describe("a sub-agent's wait", () => {
  async function delegating(rule: object = LARGE) {
    const own = await receiver();
    const options = { model: scripted([PAYING, "Paid."]), tools: { pay: spy() }, rules: [rule], notify: own.notify };
    const clerk = agent(options as AgentOptions).asTool({ description: "A clerk" });
    return { own, ...(await setUp({ tools: { clerk }, rules: [] }, DELEGATING)) };
  }

  test("is announced once, under the topmost run", async () => {
    const { bot, own, told } = await delegating();
    const paused = await bot.run("Pay.");
    await bot.resume(paused.id);
    await decide(bot, paused);
    const data = { agent: "bank", run: paused.id, call: "call_1/call_1", tool: "pay" };
    expect(await told()).toMatchObject([
      { type: "call.waiting", data },
      { type: "call.decided", data },
    ]);
    expect(own.attempts).toEqual([]);
  });

  test.each([["resumed"], ["decided"]])("lapses when the run is %s too late", async (how) => {
    const { bot, told } = await delegating({ ...LARGE, expiresMs: 1000 });
    const paused = await bot.run("Pay.");
    later(2000);
    await (how === "decided" ? decide(bot, paused) : bot.resume(paused.id));
    expect(typesOf(await told())).toEqual(["call.waiting", "call.lapsed"]);
  });

  test("is withdrawn when the run is cancelled", async () => {
    const { bot, told } = await delegating();
    await bot.cancel((await bot.run("Pay.")).id);
    expect(typesOf(await told())).toEqual(["call.waiting", "call.withdrawn"]);
  });
});

test("long arguments are cut, and short ones kept", async () => {
  const many = Object.fromEntries(Array.from({ length: 500 }, (_, i) => [`note_${i}`, "語".repeat(i)]));
  const { bot, hook } = await setUp({}, [calls(call("pay", { essay: "x".repeat(50_000), ...many, amount: 70 }))]);
  await bot.run("Pay.");
  const [{ data, body }] = await hook.got(1);
  expect(data).toMatchObject({ args: { amount: 70 }, argsTruncated: true });
  expect(Buffer.byteLength(body)).toBeLessThan(20_000);
});

test("a gateway run is announced with a link, and neither callers nor the model see that", async () => {
  const hook = await receiver();
  const pay = { calls: [{ tool: "balance" }, { tool: "pay", args: { amount: 70 } }] };
  const { as, model } = await serveBank(
    [pay, "Paid.", "Bye.", pay],
    { name: "bank & co", notify: hook.notify },
    { tokens: TOKENS, url: "https://example.com/bylaw" },
  );
  const ask = async (...messages: object[]) => {
    const init = { method: "POST", body: JSON.stringify({ model: "any", messages }) };
    return (await as("ada").send("/v1/chat/completions", init)).json();
  };
  const question = { role: "user", content: "Pay." };
  const asking = ask(question);
  const [{ data }] = await hook.got(1);
  expect(data.link).toBe(`https://example.com/bylaw/?agent=bank+%26+co#/inbox?run=${data.run}&call=call_2`);
  expect(data.runLink).toBe(`https://example.com/bylaw/?agent=bank+%26+co#/runs?run=${data.run}`);
  await as("olga").post(`/api/runs/${data.run}/decisions`, { decisions: { [data.call]: { approve: true } } });
  const reply = await asking;
  await ask(question, reply.choices[0].message, { role: "user", content: "Thanks." });
  expect((await hook.got(2))[1]).toMatchObject({ type: "call.decided", data: { by: "olga" } });

  const { id } = await as("ada").run();
  const seen = [reply, model.requests, (await as("ada").get(`/api/runs/${id}`)).body];
  expect(JSON.stringify(seen)).not.toMatch(/notification|msg_/);
  expect(JSON.stringify((await as("olga").get(`/api/runs/${id}`)).body)).toContain("notification.queued");
});

test("an MCP client's call is announced, and so is its approval", async () => {
  const hook = await receiver();
  const { url, post } = await shop([{ id: "ask", on: "refund", approve: true }], {}, { notify: hook.notify });
  const refunding = (await connect(overHttp(`${url}/mcp`))).call("refund", { order: "A" });
  const [{ data }] = await hook.got(1);
  await post(`/api/runs/${data.run}/decisions`, { decisions: { [data.call]: { approve: true } } });
  expect((await refunding).isError).toBeFalsy();
  expect(typesOf(await hook.got(2))).toEqual(["call.waiting", "call.decided"]);
});
