// What every index of runs must do, and so must the stand-in for a store that has none.
import { expect, test } from "vitest";
import type { EventBody } from "../../../src/log/events.ts";
import { readRun } from "../../../src/stores/list.ts";
import { indexOf } from "../../../src/stores/scan.ts";
import type { HitQuery, RunFilter, Store } from "../../../src/stores/store.ts";
import { calling, DONE, denying, draft, ended, PAUSED, stamp, started, write } from "./events.ts";

const FAILED = ended({ status: "limit", error: { code: "max_steps", message: "Too many steps." } });
const UNKNOWN = { ...FAILED, unknown: [{ call: "c1", tool: "pay", args: {}, kind: "unknown" }] } as EventBody;
const SETTLED: EventBody = { type: "call.decided", call: "c1", decision: { result: "paid" } };
const WARNING: EventBody = { type: "warning", code: "rule_warning", message: "", breach: { rule: "cap", message: "" } };

/** `current` gives the store that the suite has made for the test. */
export function indexConformance(current: () => Store): void {
  const index = () => indexOf(current());
  const ids = async (filter: RunFilter) => (await index().find(filter)).map(({ id }) => id).join(" ");
  const run = (id: string, start: object, events: EventBody[] = [ended(DONE)], at = 1000) => {
    const { thread = id } = start as { thread?: string };
    return write(current(), thread, id, [started(thread, start), ...events], at);
  };
  const counts = async (query: HitQuery = {}) =>
    (await index().countHits(query)).map((n) => `${n.rule} ${n.action} ${n.policy} ${n.count} ${n.last}`).sort();

  test("filters runs, alone and together, and pages both ways", async () => {
    await run("a1", { thread: "a", agent: "clerk", owner: "ann" }, [denying("cap"), ended(DONE)]);
    await run("g1", { kind: "gateway", user: "Uma", request: "q1" }, [WARNING, ended(DONE)]);
    await run("a2", { thread: "a", agent: "clerk", owner: "ann" }, [FAILED]);
    await run("g2", { kind: "gateway", user: "Uma", conversation: "g1" }, [ended(PAUSED)]);
    await run("b1", { agent: "clerk" }, [ended(PAUSED)]);
    await run("b1.c", { agent: "aide", parent: { run: "b1", call: "c" } }, [ended(PAUSED)]);
    await run("c1", { agent: "clerk" }, [UNKNOWN]);
    const expected: [RunFilter, string][] = [
      [{ limit: 2 }, "c1 b1.c"],
      [{ flagged: true }, "g1 a1"],
      [{ flagged: false, waiting: false, latest: false, limit: 1 }, "c1"],
      [{ flagged: true, agent: "clerk", status: "done", owner: "ann" }, "a1"],
      [{ error: "max_steps" }, "c1 a2"],
      [{ error: "max_steps", thread: "a" }, "a2"],
      [{ user: "Uma" }, "g2 g1"],
      [{ user: "Uma", request: "q1" }, "g1"],
      [{ user: "uma" }, ""],
      [{ conversation: "a" }, "a2 a1"],
      [{ conversation: "g1", after: "" }, "g1 g2"],
      [{ conversation: "g2" }, ""],
      [{ latest: true }, "c1 b1 g2 a2"],
      [{ latest: true, before: "g2" }, "a2"],
      [{ latest: true, flagged: true }, ""],
      [{ waiting: true }, "c1 b1 g2"],
      [{ waiting: true, after: "", limit: 2 }, "g2 b1"],
      [{ waiting: true, agent: "clerk", after: "a2" }, "b1 c1"],
      [{ after: "a1", before: "g2" }, "g1 a2"],
      [{ after: "absent" }, ""],
      [{ waiting: true, before: "absent" }, ""],
    ];
    for (const [filter, found] of expected) expect([filter, await ids(filter)]).toEqual([filter, found]);
    const waiting = () => Promise.all([undefined, "clerk", "aide"].map((agent) => index().countWaiting(agent)));
    expect(await waiting()).toEqual([3, 2, 0]);
    await write(current(), "c1", "c1", [SETTLED]);
    await write(current(), "b1", "b1", [{ type: "run.resumed" }]);
    expect([await waiting(), await ids({ waiting: true, status: "running" })]).toEqual([[2, 1, 0], "b1"]);
    const { call } = PAUSED.pending[0];
    await write(current(), "b1", "b1", [{ type: "call.decided", call, decision: { approve: true } }]);
    expect(await waiting()).toEqual([1, 0, 0]);
  });

  test("counts each hit once, a sub-agent's for the topmost run, until its run is deleted", async () => {
    const store = current();
    await run("r1", { agent: "clerk" }, [calling("pay"), denying("cap"), denying("cap", { policy: "v2" })], 10);
    await write(store, "r1", "r1", [denying("cap"), denying("cap", { call: "c2", policy: "v2" }), ended(DONE)], 20);
    await run("r2", { agent: "clerk" }, [calling("ask")], 30);
    await run("r2.c", { agent: "aide", parent: { run: "r2", call: "c" } }, [denying("cap"), ended(DONE)], 40);
    await run("r2.c.c", { parent: { run: "r2.c", call: "c" } }, [calling("pay"), denying("cap"), ended(DONE)], 50);
    await write(store, "r2", "r2", [denying("cap"), ended(DONE)], 60);
    await run("r3", { agent: "other" }, [WARNING, denying('é"\0', { policy: undefined }), ended(DONE)], 70);

    expect(await counts({ agent: "clerk" })).toEqual(["cap denied v1 4 60", "cap denied v2 1 20"]);
    expect(await counts({ agent: "aide" })).toEqual([]);
    expect(await counts({ since: 40, until: 60 })).toEqual(["cap denied v1 2 50"]);
    expect(await counts({ fromRun: "r3" })).toEqual(["cap warned undefined 1 70", 'é"\0 denied undefined 1 70']);
    expect(await counts({ fromRun: "r2", rule: "cap" })).toEqual(["cap denied v1 3 60", "cap warned undefined 1 70"]);

    const cap = { name: "cap", actions: ["denied"] } as const;
    expect(await index().find({ hit: cap })).toMatchObject([
      { id: "r2", hit: { run: "r2.c", seq: 1 } },
      { id: "r1", hit: { run: "r1", seq: 2 } },
    ]);
    expect(await index().find({ hit: { ...cap, policies: ["v2"] } })).toMatchObject([{ id: "r1", hit: { seq: 5 } }]);
    expect(await ids({ hit: { ...cap, actions: ["denied", "warned"] }, limit: 2 })).toBe("r3 r2");
    expect(await ids({ hit: { ...cap, actions: ["denied", "warned"], policies: [null] } })).toBe("r3");
    expect(await ids({ hit: { ...cap, policies: [] } })).toBe("");
    expect(await ids({ hit: { ...cap, since: 21 }, agent: "clerk" })).toBe("r2");
    expect(await ids({ tool: "pay" })).toBe("r2 r1");
    expect(await ids({ tool: "ask", hit: cap, words: "hello" })).toBe("r2");
    expect(await ids({ tool: "cap" })).toBe("");

    await store.erasure?.erase(["r2.c.c"]);
    expect(await counts({ agent: "clerk" })).toEqual(["cap denied v1 3 60", "cap denied v2 1 20"]);
    await store.prune(45);
    expect(await counts({ agent: "clerk" })).toEqual(["cap denied v1 1 60"]);
    expect(await ids({ tool: "pay" })).toBe("");
  });

  test("finds runs by their words", async () => {
    const answer = (text: string) => [ended({ status: "done", text })];
    await run("kettle", { input: "The kettle arrived DENTED. I don’t want it." }, answer("A voucher is on its way."));
    await run("accents", { input: "Le café de l'hôtel, Straße in Łódź, ΟΔΟΣ, ｗｉｄｅ 🚚" });
    await run("long", { input: `${"filler ".repeat(3000)}zebra ${"x".repeat(50_000)} beyond` });
    await run("asian", { input: "我的水壶凹了。注文をキャンセルしたい 주문을 취소 iPhone坏" });
    await run("syntax", { input: 'this AND that NOT "quoted" NEAR(a b) col:on 50%_off\0\ud83d' });
    await run("gw_0123456789abcdef", { thread: "ann/ticket-1042", kind: "gateway", user: "uma@example.com" });
    await run("replied", {}, [ended(PAUSED)]);
    await write(current(), "replied", "replied", [{ type: "user.replied", text: "Make it a teapot" }]);
    await write(current(), "replied", "replied", answer("Ordered."));
    const expected = {
      kettle: [
        "kettle dented",
        "dented, kettle",
        "kett den",
        "dent kettle",
        "kettle q",
        "don't",
        "dont",
        "DON’T",
        "voucher kettle",
        "vou",
      ],
      accents: ["cafe", "CAFE\u0301", "hotel", "l’hotel", "strasse", "lodz", "οδός", "wide", "🚚"],
      long: ["zebra", "x".repeat(100_000)],
      asian: ["水壶", "壶", "了", "我的水壶凹", "キャンセル", "ｷｬﾝｾﾙ", "주문", "iphone 坏"],
      syntax: ['"quoted', "AND NOT", "NEAR(a", "col:on", "-that*", "50%", "this & !that | (\\", "off\0\ud83d"],
      gw_0123456789abcdef: ["gw_0123456789abcdef", "gw_01", "abcdef", "3456789abc", "ticket-1042", "1042", "uma@ex"],
      replied: ["hello teapot ordered"],
      "": [
        "kettle teapot",
        "kettle OR teapot",
        "ettle",
        "den kettle",
        "k",
        "beyond",
        "壶水",
        "6789",
        "0123456789abcdee",
        "*",
        "",
        "§abcdeg",
      ],
    };
    for (const [id, queries] of Object.entries(expected)) {
      for (const words of queries) expect([words.slice(0, 40), await ids({ words })]).toEqual([words.slice(0, 40), id]);
    }
    expect(await ids({ words: "hello", after: "", limit: 1 })).toBe("gw_0123456789abcdef");
    expect(await ids({ words: "hello", before: "replied", status: "done" })).toBe("gw_0123456789abcdef");
    for (const search of ["ettle arr", "dented kettle"]) expect(await ids({ search, after: "" })).toBe("kettle");
    await current().erasure?.erase(["replied"]);
    await run("next", { input: "" });
    expect(await ids({ words: "teapot" })).toBe("");
  });

  test("reads one run's events, and those that were logged for it after later runs", async () => {
    const store = current();
    const first = await run("r1", { thread: "t" }, [UNKNOWN]);
    const second = await run("r2", { thread: "t" });
    const read = async (id: string) => readRun(store, (await store.findRun(id)) as never);
    expect(await read("r1")).toEqual(first);
    first.push(...(await write(store, "t", "r1", [SETTLED, draft("late")])));
    const lease = await store.acquire("t");
    const [third, late] = [stamp([started("t")], { run: "r3", from: 6 }), stamp([draft("later")], { from: 7 })];
    await lease.append([...third, ...late]);
    third.push(...stamp([draft("a")], { run: "r3", from: 8 }));
    await lease.append(third.slice(1));
    await write(store, "beside", "r1", [draft("elsewhere")]);
    expect([await read("r1"), await read("r2"), await read("r3")]).toEqual([[...first, ...late], second, third]);
  });

  test("has a revision that changes with each write, pruning and erasure, and not otherwise", async () => {
    const store = current();
    const changes = [
      () => run("old", {}),
      () => run("r1", {}, [ended(PAUSED)]),
      () => run("r2", {}, []),
      () => write(store, "r2", "r2", [denying("cap")]),
      () => write(store, "r1", "r1", [{ type: "run.resumed" }, ended({ ...PAUSED, pending: [] })]),
      () => store.prune(2000),
      () => store.erasure?.erase(["r1"]),
    ];
    for (const change of changes) {
      const before = await index().revision();
      await (await store.acquire("idle")).release();
      expect(await index().revision()).toBe(before);
      await change();
      expect(await index().revision()).not.toBe(before);
    }
  });

  test("pruning spares a whole conversation, an unknown outcome, and what belongs to an unfinished run", async () => {
    const store = current();
    for (const [first, last, at] of [
      ["old", DONE, 1000],
      ["recent", DONE, 3000],
      ["paused", PAUSED, 1000],
    ] as const) {
      await run(first, { kind: "gateway" });
      await run(`${first}2`, { kind: "gateway", conversation: first }, [ended(last)], at);
      const lease = await store.acquire(`beside ${first}`, { belongsTo: first });
      await lease.append(stamp([draft("kept")]));
      await lease.release();
    }
    await run("unknown", {}, [UNKNOWN]);
    const lease = await store.acquire("beside alone", { belongsTo: "unknown" });
    await lease.append(stamp([draft("kept")]));
    await lease.release();
    await run("unknown.c", { parent: { run: "unknown", call: "c" } });
    expect(await store.prune(2000)).toBe(2);
    expect(await ids({})).toBe("unknown.c unknown paused2 paused recent2 recent");
    const beside = await Promise.all(["old", "recent", "paused", "alone"].map((name) => store.read(`beside ${name}`)));
    expect(beside.map((events) => events.length)).toEqual([0, 1, 1, 1]);
  });
}
