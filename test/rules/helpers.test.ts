import { UnknownOutcome } from "bylaw";
import { afterEach, describe, expect, test, vi } from "vitest";
import { calls, denialOf, echo, type Proposed, play, TOOLS, truthOf } from "./support.ts";

afterEach(() => void vi.useRealTimers());

const before: Proposed[] = [
  ["get", { id: 1, give: { id: 1, state: "open", lines: [{ sku: "A", n: 1 }] } }],
  ["put", { id: 1, give: { order: { id: 1, state: "paid" } } }],
  ["get", { id: 2, where: { a: 1, b: 2 }, give: { id: 2, state: "new" } }],
  ["put", { id: 3, fail: true }],
];

describe("look-ups", () => {
  test.each([
    'last("get").id == 2 && last("get", {"id": 1}).state == "open" && has(last(["get", "put"], {"id": 1}).order)',
    'called("get", {"where": {"b": 2, "a": 1}}) && !called("get", {"where": {"a": 1}}) && !called("act")',
    'results(["put", "get", "get"]).map(r, has(r.order)) == [false, true, false] && results("act") == []',
    'count("put") == 1 && attempts("put") == 2 && attempts("put", {"id": 3}) == 1 && attempts("act") == 0',
    '!called("put", {"id": 3}) && !seen("It failed.")',
    'find(["get", "put"], {"id": 1}).state == "paid" && find("get", {"sku": "A"}).n == 1',
    'found("get", {"id": 1, "state": "open"}) && !found("get", {"id": 1, "state": "new"})',
    'seen("A") && seen(2.0) && !seen("2") && !seen("sku") && !seen("ope") && !seen(3)',
  ])("%s", async (expression) => {
    expect(await denialOf(expression, { before })).toBeUndefined();
  });

  test.each([
    'last("act") == null',
    'find("get", {"id": 9}) == null',
    'age("act") > duration("1s")',
    "seen(args.list)",
  ])("is an error: %s", async (expression) =>
    expect(await truthOf(expression, { before, args: { list: [] } })).toBe("error"),
  );

  test("a tool that returns nothing has the result null", async () => {
    expect(await truthOf('last("put") == null', { before: [["put"]] })).toBe(true);
  });

  test("denied and invalid calls satisfy nothing, and are no attempts", async () => {
    const rules = [
      { id: "never", on: "put", require: false },
      { id: "untouched", on: "act", require: 'attempts(["put", "get"]) == 0 && !called(["put", "get"])' },
    ];
    const { agent } = play({ rules }, [
      { calls: [{ tool: "put" }, { tool: "get", raw: "{" }, { tool: "act" }] },
      "Done.",
    ]);
    expect((await agent.run("Go.")).calls.map((call) => call.outcome)).toEqual(["denied", "invalid", "ok"]);
  });

  test("age is the time since the call ended", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const later = (ms: number) => () => {
      vi.setSystemTime(Date.now() + ms);
      return { calls: [{ tool: "act" }] };
    };
    const rules = [{ id: "fresh", on: "act", require: 'age("get") < duration("1m")' }];
    const { agent, denials } = play({ rules }, [calls(["get"]), later(59_000), later(2000), "Done."]);
    expect((await agent.run("Go.")).calls.map((call) => call.outcome)).toEqual(["ok", "ok", "denied"]);
    expect(denials[0]?.saw).toEqual({ 'age("get")': "61s" });
  });

  test("history is the whole thread, or the run with scope: run", async () => {
    const rules = [
      { id: "thread", on: "put", require: 'called("get") && said("first") && seen(7)' },
      { id: "run", on: "act", require: 'called("get") || said("first") || seen(7)', scope: "run" as const },
    ];
    const { agent } = play({ rules }, [calls(["get", { give: 7 }]), "One.", calls(["put"], ["act"]), "Two."]);
    await agent.run("The first.", { thread: "t" });
    const { calls: made } = await agent.run("The second.", { thread: "t" });
    expect(made.map((call) => call.outcome)).toEqual(["ok", "denied"]);
  });

  test("results of a tool with an unknown outcome cannot be read, though its attempts can", async () => {
    const lost = { ...echo, run: () => Promise.reject(new UnknownOutcome("The line went dead.")) };
    const rules = [
      { id: "reads", on: "act", require: '!called("put")', message: "Not twice." },
      { id: "counts", on: "get", require: 'attempts("put") == 1' },
    ];
    const { agent, denials } = play({ rules, tools: { ...TOOLS, put: lost } }, [
      calls(["put"]),
      calls(["act"], ["get"]),
      "Done.",
    ]);
    await agent.cancel((await agent.run("Go.", { thread: "t" })).id);
    const { calls: made } = await agent.run("Again.", { thread: "t" });
    expect(made.map((call) => call.outcome)).toEqual(["denied", "ok"]);
    expect(denials[0]?.message).toBe("Not twice. The outcome of an earlier call of put is not known.");
  });
});

describe("said", () => {
  test.each<[string, string | number, boolean]>([
    ["Refund order A-17, please.", "a-17", true],
    ["Refund order A-17.", "A-1", false],
    ["Refund order A-17.", 17, false],
    ["Send 50 to (Bob).", 50, true],
    ["Send 500, or 1,050, or 50.5, by 12:50.", 50, false],
    ["Send 1,500.", 500, false],
    ["Orders 12, 34 and #56", 34, true],
    ["Write to bob@example.com.", "bob@example.com", true],
    ["Write to jim.bob@example.com.au", "bob@example.com", false],
    ["I am mia_li_3668", "mia_li", false],
    ["Fly to New York", "new york", true],
    ["Is it a+b (really)?", "a+b (really)", true],
    ["Anything at all", "", false],
    ["Anything at all", " ", false],
    ["Delete /tmp/old.", "/tmp/old", true],
    ["删除/tmp/old吧", "/tmp/old", true],
    ["Delete /tmp/old.", "/tmp", false],
    ["Delete /tmp/old.", "/tmp/", false],
    ["Delete /tmp/old.", "/", false],
    ["Delete /tmp/old.", ".", false],
    ["Delete ~/old or ./old", "/old", false],
    ["Delete C:\\Temp\\old", "C:\\Temp", false],
    ["Open <https://example.com/a/b>", "https://example.com/a/b", true],
    ["Open https://example.com/a/b", "https://example.com/a", false],
    ["Orders A1/B2, in € 👍", "B2", true],
    ["Orders A1/B2, in € 👍", "👍", true],
    ["Grüße an JÜRGEN", "Jürgen", true],
    ["Grüße an Jürgen", "rgen", false],
    ["请给订单A17退款", "A17", true],
    ["请给订单A170退款", "A17", false],
    ["我想去北京旅游", "北京", true],
    ["東京都に住んでいます", "京都", false],
    ["注文１２３をキャンセルして", 123, true],
    ["注文をキャンセルして", "キャンセル", true],
    ["주문 A17을 취소해", "A17", true],
  ])("in %j, %j is %s", async (input, token, expected) => {
    expect(await truthOf("said(args.token)", { input, args: { token } })).toBe(expected);
  });

  test("neither results nor the runtime's own words count as said", async () => {
    const rules = [{ id: "told", on: "act", require: 'said("sesame")', message: "Say sesame." }];
    const { agent } = play({ rules }, [calls(["get", { give: "sesame" }], ["act"]), calls(["act"]), "Done."]);
    expect((await agent.run("Go.")).calls.map((call) => call.outcome)).toEqual(["ok", "denied", "denied"]);
  });
});

describe("functions", () => {
  test("read the same scope as expressions", async () => {
    let seen: unknown;
    const situation = { before, args: { n: 1 }, context: { role: "clerk" }, let: { twice: "args.n * 2" } };
    const truth = await truthOf((scope) => {
      const { args, tool, input, context, now, twice, last, count, find, age, said, sum, range } = scope;
      seen = [args, tool, input, context, now instanceof Date, twice, last("get", { id: 2 }), count("get", undefined)];
      return find("put", { id: 1 }).state === "paid" && age("get") >= 0 && said("go") && sum(range(3)) === 3;
    }, situation);
    expect(truth).toBe(true);
    expect(seen).toEqual([{ n: 1 }, "act", "Go.", { role: "clerk" }, true, 2, { id: 2, state: "new" }, 2]);
  });

  test.each<[string, (scope: never) => unknown]>([
    ["throws", () => JSON.parse("{")],
    ["returns a promise", async () => true],
    ["returns a promise that rejects", () => Promise.reject(new Error("Late."))],
    ["returns something truthy", () => "yes"],
    ["returns nothing", () => {}],
    ["reads a misspelt name", ({ contxt }) => !contxt],
    [
      "matches on undefined",
      ({ called }: { called(tool: string, match: object): boolean }) => called("get", { id: undefined }),
    ],
  ])("one that %s denies", async (_, rule) => {
    expect(await truthOf(rule as () => boolean, { before })).toBe("error");
  });

  test("cannot change the history or the call", async () => {
    const meddle = {
      id: "meddle",
      on: "act",
      require: ({ last, args }: { last(tool: string): { ids: number[] }; args: object }) =>
        !Reflect.set(last("get").ids, 0, 9) && !Reflect.set(args, "n", 9),
    };
    const rules = [meddle, { id: "intact", on: "act", require: 'last("get").ids == [1]' }];
    const { agent } = play({ rules }, [calls(["get", { give: { ids: [1] } }], ["act", { n: 1 }]), "Done."]);
    expect((await agent.run("Go.")).calls).toMatchObject([{ result: { ids: [1] } }, { outcome: "ok", args: { n: 1 } }]);
  });
});
