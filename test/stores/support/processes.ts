// What a store must do for runs that several processes share.
import type { Agent, Result, Store } from "bylaw";
import { afterEach, beforeEach, expect, onTestFinished, test } from "vitest";
import { race, startChild, type Task, until } from "./children.ts";
import { clerk, effects, entries, letGo, plan } from "./clerk.mjs";
import type { Place } from "./place.ts";

export function acrossProcesses(create: () => Place | Promise<Place>): void {
  let place: Place;
  let ledger: string;
  let opened: { store: Store; agent: Agent } | undefined;
  beforeEach(async () => {
    place = await create();
    ledger = place.ledger;
    opened = undefined;
  });
  afterEach(() => opened?.agent.close());

  const here = () => {
    const store = opened?.store ?? place.open();
    opened ??= { store, agent: clerk({ store, ledger }) };
    return opened;
  };
  const task = (more: Partial<Task>): Task => ({ db: place.db, ledger, ...more });
  const elsewhere = (more: Partial<Task>) => {
    const child = startChild(task(more));
    onTestFinished(() => void child.process.kill("SIGKILL"));
    return child;
  };
  const onlyRun = async () => (await here().store.listRuns())[0]?.id ?? "";
  const codeOf = (result?: Result) => (result && "error" in result ? result.error.code : result?.status);

  test("eight processes can be the first to use a store", async () => {
    const tasks = [..."ABCDEFGH"].map((to) => task({ input: plan([["send", { to }]]) }));
    expect((await race(tasks)).map(codeOf)).toEqual(Array(8).fill("done"));
    expect(await here().store.listRuns({ status: "done" })).toHaveLength(8);
  });

  test("when eight processes approve one call at once, it runs once and seven hear of the conflict", async () => {
    const { id: run } = await here().agent.run(plan([["pay", { to: "A" }]]));
    const tasks = [..."01234567"].map((by) => task({ run, decisions: { call_1: { approve: true, by } } }));
    const results = await race(tasks);
    const winner = results.findIndex((result) => result?.status === "done");
    const losers = results.filter((_, i) => i !== winner).map(codeOf);
    expect(losers).toEqual(Array(7).fill(expect.stringMatching(/^(thread_busy|already_decided)$/)));
    expect(results[winner]?.calls[0]?.decision?.by).toBe(String(winner));
    expect(effects(ledger)).toEqual(["pay A", "receipt A"]);
  });

  test("the approvals of one reply can be decided in any order, by different processes", async () => {
    const input = plan([
      ["send", { to: "visit" }],
      ["pay", { to: "A" }],
      ["pay", { to: "B" }],
    ]);
    const { id: run } = await here().agent.run(input);
    const denied = await elsewhere({ run, decisions: { call_3: { deny: "Not B." } } }).result;
    expect(denied).toMatchObject({ status: "paused", pending: [{ call: "call_2", args: { to: "A" } }] });
    const done = await elsewhere({ run, decisions: { call_2: { approve: true, args: { to: "Z" } } } }).result;
    expect(done?.calls.map(({ outcome }) => outcome)).toEqual(["ok", "ok", "denied", "ok"]);
    expect(effects(ledger)).toEqual(["send visit", "pay Z", "receipt Z"]);
    const [edit, denial] = entries(ledger, "request").at(-1).messages.slice(-2);
    expect(edit.text).toMatch(/person.*"Z"/is);
    expect(denial).toMatchObject({ isError: true, text: expect.stringMatching(/person denied.*Not B/is) });
  });

  test("a NUL and half an emoji in a call and its result reach another process as they were", async () => {
    const to = `x\0y ${"ok🚚".slice(0, 3)}`;
    const { id: run } = await here().agent.run(plan([["send", { to }]], [["pay", { to }]]));
    const done = await elsewhere({ run, decisions: { call_2: { approve: true } } }).result;
    expect(done).toMatchObject({ status: "done", calls: Array(3).fill({ args: { to }, result: { to } }) });
  });

  test("a pause in the second of two sub-agents with one name resumes there, in another process", async () => {
    const input = plan([
      ["first_deputy", { input: plan([["send", { to: "A" }]]) }],
      ["second_deputy", { input: plan([["pay", { to: "B" }]]) }],
    ]);
    const paused = await here().agent.run(input);
    expect(paused).toMatchObject({ pending: [{ call: "call_2/call_1" }] });
    const done = await elsewhere({ run: paused.id, decisions: { "call_2/call_1": { approve: true } } }).result;
    expect(done).toMatchObject({ status: "done" });
    expect(effects(ledger)).toEqual(["send A", "pay B", "receipt B"]);
  });

  test("a tool that changed during the pause does not run, and the run stays as it was", async () => {
    const { store, agent } = here();
    const { id = "" } = (await elsewhere({ input: plan([["pay", { to: "A" }]]) }).result) ?? {};
    const before = await store.read(id);
    const decisions = { call_1: { approve: true } } as const;
    const changed = clerk({ store, ledger, payInput: { required: ["to", "currency"] } });
    expect(codeOf(await changed.resume(id, { decisions }))).toBe("definition_changed");
    expect(await store.read(id)).toEqual(before);
    expect(codeOf(await agent.resume(id, { decisions }))).toBe("done");
  });

  test("an effect whose process died is unknown, at once, and is not repeated", async () => {
    const child = elsewhere({ input: plan([["hold", { to: "A" }]]) });
    await until(() => effects(ledger).length);
    const run = await onlyRun();
    expect(codeOf(await here().agent.resume(run))).toBe("thread_busy");
    child.process.kill("SIGKILL");
    await child.result;
    expect(await here().agent.resume(run)).toMatchObject({ pending: [{ tool: "hold", kind: "unknown" }] });
    expect(codeOf(await here().agent.resume(run, { decisions: { call_1: { result: "ok" } } }))).toBe("done");
    expect(effects(ledger)).toEqual(["hold A"]);
  });

  test("a stalled holder that wakes after losing its lease neither writes nor starts its effect", async () => {
    const child = elsewhere({ input: plan([["send", { to: "A" }]]), halt: { at: "before intent", signal: "SIGSTOP" } });
    await until(() => entries(ledger, "halt").length);
    const run = await onlyRun();
    await place.age(15_000);
    expect(codeOf(await here().agent.resume(run))).toBe("done");
    const log = await here().store.read(run);
    child.process.kill("SIGCONT");
    expect(codeOf(await child.result)).toBe("lease_lost");
    expect(await here().store.read(run)).toEqual(log);
    expect(entries(ledger, "effect")).toMatchObject([{ to: "A", pid: process.pid }]);
  });

  test("a run that another process drives can be cancelled, and starts nothing more", async () => {
    const child = elsewhere({
      input: plan([
        ["hold", { to: "A" }],
        ["send", { to: "B" }],
      ]),
    });
    await until(() => effects(ledger).length);
    const cancelled = await here().agent.cancel(await onlyRun());
    const calls = [{ outcome: "unknown" }, { outcome: "cancelled" }];
    expect(cancelled).toMatchObject({ status: "aborted", error: { code: "cancelled" }, calls });
    letGo(ledger);
    expect(await child.result).toMatchObject(cancelled);
    expect(codeOf(await here().agent.run(plan([["send", { to: "C" }]]), { thread: cancelled.thread }))).toBe("done");
    expect(effects(ledger)).toEqual(["hold A", "send C"]);
  });
}
