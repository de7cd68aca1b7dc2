import { Environment } from "@marcbachmann/cel-js";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { denialOf, truthOf } from "./support.ts";

const args = { n: 2, half: 0.5, zero: 0, list: [1, 2], text: "a😀b", none: null, nested: { a: [{ b: 1 }] } };

describe("expressions", () => {
  test.each([
    "2 == 2.0 && 7 / 2 == 3.5 && args.n * 50 == 100 && args.n + args.half == 2.5",
    "size(args.list) == args.n && args.list.size() - 1 == 1 && 7 % args.n == 1 && -args.n == -2",
    "args.n in [1, 2] && 2.0 in args.list && !(3 in args.list) && args.list[args.n - 1] == 2",
    'args.nested == {"a": [{"b": 1.0}]} && args.list != [2, 1] && [1] + [2] == args.list',
    '{1: "one"}[args.n - 1] == "one" && "a" in args.nested && args.none == null && args.text != null',
    'has(args.none) && !has(args.absent) && !has(args.none.x) && has(args.nested.a[0].b) && has(args["n"])',
    "args.list.all(x, x > 0) && args.list.exists_one(x, x == 2) && args.list.map(x, x > 1, x * 2) == [4]",
    'args.list.filter(x, args.list.exists(y, y > x)) == [1] && args.nested.map(key, key) == ["a"]',
    "cel.bind(x, args.n * 2, [1].all(x, x == 1) && x == 4) && sum(range(4)) == 6 && sum([]) == 0 && range(-1) == []",
    'size(args.text) == 3 && args.text.substring(1, 2) == "😀" && args.text.indexOf("b") == 2',
    '" A,b ".trim().lowerAscii().split(",").join("-") == "a-b" && "é".upperAscii() == "é" && "a" < "b"',
    'int("12") == 12 && int(-2.7) == -2 && double("1e2") == 100 && string(2.0) == "2" && bool("true")',
    "type(args.n) == int && type(args.half) == double && type(args.text) == string && type(args.list) != map",
    'timestamp("2024-05-15T15:00:00-05:00") - timestamp("2024-05-15") == duration("20h")',
    'timestamp("2024-05-15T15:00:00.123456") == timestamp("2024-05-15T15:00:00.123Z")',
    'now > timestamp("2024-01-01") && now - duration("1h30m") < now && duration("90s").getMinutes() == 1',
    'timestamp("2024-07-01T02:00:00Z").getHours("America/New_York") == 22 && timestamp(0).getMinutes("+05:30") == 30',
    'timestamp("2024-03-01").getDayOfYear() == 60 && timestamp("2024-03-03").getDayOfWeek("UTC") == 0',
    '"TICKET-4821".matches(r"(?i)^ticket-\\d{4}$") && !matches("abc", "^b") && "abc".matches("b")',
    'tool == "act" && input == "Go." && !has(context.role)',
    "args.absent || true",
    "!(args.absent && false)",
    "[0, 1].exists(x, 1 / x == 1) && ![0, 1].all(x, 1 / x == 2)",
  ])("holds: %s", async (expression) => {
    expect(await denialOf(expression, { args })).toBeUndefined();
  });

  test.each([
    "args.absent == null",
    "!args.absent",
    "args.absent || false",
    "args.absent && true",
    "args.n",
    "args.text > 1",
    "!(args.none > 1)",
    "!(args.zero / args.zero > 1)",
    "args.n % args.zero != 1",
    "args.list[2] != 1",
    "args.list[args.half] != 1",
    "args.list.length == 2",
    "args.text.all(c, true)",
    "sum([args.text]) != 0",
    "int(args.text) != 0",
    'int("9007199254740993") != 0',
    'timestamp("2024-02-" + string(30)) < now',
    "args.text.matches(args.text + '(')",
    "[0, 1].all(x, 1 / x == 1)",
    "called(args.text) || false",
  ])("denies with an error: %s", async (expression) => {
    expect(await truthOf(expression, { args })).toBe("error");
  });

  test.each<[string, unknown, boolean | "error"]>([
    ["timestamp(v) > now", 1500000000000, "error"],
    ["timestamp(v) < now", -62135596801, "error"],
    ["timestamp(v) < now", "0001-01-01T00:00:00+01:00", "error"],
    ["timestamp(v) < now", "2024-01-01T24:00:00Z", "error"],
    ['timestamp(v) + duration("24h") > now', "9999-12-31", "error"],
    ['timestamp(v) - now > duration("1h")', "9999-12-31", true],
    ['timestamp(v) == timestamp("1970-01-01T00:00:01.001Z")', 1.001, true],
    ["now + duration(v) > now", "1us", "error"],
    ["int(timestamp(v)) == -1", "1969-12-31T23:59:59.5Z", true],
    ["timestamp(v).getDayOfYear() == 31", "0050-02-01T12:00:00Z", true],
    ["now.getHours(v) >= 0", "BST", "error"],
    ["timestamp(0).getHours(v) == 19", "EST", true],
    ['duration(v) == duration("66m")', "1.1h", true],
    ['duration(v) + duration("0.2ms") == duration("300us")', "0.1ms", true],
    ['duration(v) > duration("0s")', "1h-30m", "error"],
    ['string(duration(v)) == "-0.0000001s" && string(duration("100s")) == "100s"', "-100ns", true],
    ["duration(v).getMilliseconds() == 500 && duration(v).getSeconds() == 61", "61.5s", true],
    ['duration(v).getHours("UTC") == 1', "1h", "error"],
    ["int(v) <= 100", "100.99", "error"],
    ["int(v) <= 100", "1e2", "error"],
    ["int(v) > 0", 1e19, "error"],
    ["bool(v)", "tRuE", "error"],
    ["type(v) == int || type(v) in [int, uint] || type(v) == type(1)", 1.5, false],
    ["cel.bind(t, type(v), t != int && t == double && t == type(1.0))", 1.5, true],
    ["type(v) == int && type(v) == double && type(v) != uint", -2, true],
    ['type(v) == "number" && string(type(v)) == "number" && {"number": true}[type(v)]', 2, true],
    ["v + 2 == v + 1", 2 ** 53 - 1, "error"],
    ["-v - 2 < 0", 2 ** 53 - 1, "error"],
    ["v * v > 0", 94906267, "error"],
    ["v % 2 == 0", 2 ** 53, "error"],
    ["sum([v, 2, -2]) == v", 2 ** 53 - 1, "error"],
    ["sum([v, v]) > 0", 1e308, "error"],
    ["v - 1 + 1 == v", 2 ** 53 - 1, true],
    ["v > 500 && double(v) * 2 == 2e20 && v / 1e18 == 100", 1e20, true],
    ['"\\uffff" < v && "a" < "ab" && !("ab" <= "a")', "😀", true],
    ['"abc".substring(v) == "abc"', 0.5, "error"],
    ['{"a": 1, string(v): 2}.a == 2', "a", "error"],
    // The documented differences that none of the spec's cases shows.
    ["true == v < 2", 1, true],
    ['v in {"1": true}', 1, true],
  ])("%s, where v is %j, is %s", async (expression, v, expected) => {
    expect(await truthOf(expression, { let: { v: () => v } })).toBe(expected);
  });

  test("the names of JavaScript's prototypes are ordinary keys", async () => {
    const odd = JSON.parse('{"constructor": 1, "__proto__": {"x": 2}}');
    const before: [string, object][] = [["get", { give: { id: 1 } }]];
    const holds = (expression: string) => truthOf(expression, { args: { odd, plain: {} }, before });
    expect(await holds('args.odd.constructor == 1 && args.odd["__proto__"].x == 2 && !has(args.odd.x)')).toBe(true);
    expect(await holds('args.odd == {"constructor": 1, "__proto__": {"x": 2}}')).toBe(true);
    expect(await holds('has(args.plain.constructor) || "toString" in args.plain')).toBe(false);
    expect(await holds('called("get", {"__proto__": {}}) || found("get", {"constructor": 1})')).toBe(false);
    expect(await holds("args.plain.constructor != null")).toBe("error");
  });

  test("a pattern that would backtrack for ever is simply false", async () => {
    expect(await truthOf('args.text.matches("^(a+)+$")', { args: { text: `${"a".repeat(5000)}!` } })).toBe(false);
  });

  test.each([
    "range(1e12).size() > 0",
    'range(1e5).all(n, !"x".matches("(a{30}){30}" + string(n)))',
    "range(9000).all(a, range(9000).all(b, a + b >= 0)) || true",
    `cel.bind(s, "0123456789abcdef", ${"cel.bind(s, s + s, ".repeat(40)}size(s) > 0${")".repeat(41)}`,
    `${"cel.bind(a, [a, a], cel.bind(b, [b, b], ".repeat(40)}a == b${"))".repeat(40)}`,
  ])("work past the limit denies, and no operator absorbs that (%#)", async (expression) => {
    const denial = await denialOf(expression, { let: { a: "[1]", b: "[1]" } });
    expect(denial?.error).toMatch(/more than 5,000,000 steps/);
  });

  test("a list of 100,000 is well within the limit", async () => {
    const before: [string, object][] = [["get", { give: Array.from({ length: 100_000 }, (_, id) => ({ id })) }]];
    expect(await truthOf('last("get").exists(x, x.id == 99999) && found("get", {"id": 0})', { before })).toBe(true);
  });

  test("logic, loops and errors agree with cel-js", async () => {
    const { test: expression } = fc.letrec<{ test: string; number: string; list: string }>((tie) => {
      const form = (write: (...parts: string[]) => string, ...parts: ("test" | "number" | "list")[]) =>
        fc.tuple(...parts.map((part) => tie(part))).map((drawn) => `(${write(...drawn)})`);
      const shallow = { maxDepth: 3 };
      return {
        test: fc.oneof(
          shallow,
          fc.constantFrom("true", "false", "args.absent"),
          form((a, b) => `${a} && ${b}`, "test", "test"),
          form((a, b) => `${a} || !${b}`, "test", "test"),
          form((a, b) => `${a} < ${b}`, "number", "number"),
          form((a, b) => `${a} in ${b}`, "number", "list"),
          form((list, n, or) => `${list}.all(x, x > ${n} || ${or})`, "list", "number", "test"),
          form((list, n, and) => `${list}.exists(x, x == ${n} && ${and})`, "list", "number", "test"),
        ),
        number: fc.oneof(
          shallow,
          fc.constantFrom("1.0", "args.n", "args.half", "args.absent"),
          form((a, b) => `${a} * ${b} - 1.0`, "number", "number"),
          form((test, a, b) => `${test} ? ${a} : ${b}`, "test", "number", "number"),
        ),
        list: fc.oneof(
          shallow,
          fc.constant("args.list"),
          form((list, n) => `${list}.filter(y, y >= ${n})`, "list", "number"),
          form((list, n) => `${list}.map(y, y + ${n})`, "list", "number"),
        ),
      };
    });
    const reference = new Environment({ unlistedVariablesAreDyn: true });
    const expected = (source: string): unknown => {
      try {
        return reference.evaluate(source, { args });
      } catch {
        return "error";
      }
    };
    const agrees = async (source: string) => expect(await truthOf(source, { args })).toBe(expected(source));
    await fc.assert(
      fc.asyncProperty(expression, async (source) => void (await agrees(source))),
      { seed: 1, numRuns: 300 },
    );
  });
});

describe("let", () => {
  test("a name is worked out once, and only if it is read", async () => {
    let reads = 0;
    const names = { counted: () => ++reads, broken: 'last("get").x', limit: 500, twice: "counted + counted" };
    expect(await truthOf("twice == 2 && limit == 500 && (true || broken)", { let: names })).toBe(true);
    expect(reads).toBe(1);
  });

  test("a name keeps its own loop variables", async () => {
    const names = { evens: "range(5).filter(i, i % 2 == 0)" };
    expect(await truthOf("[4].all(n, size(evens) == 3 && n == 4)", { let: names })).toBe(true);
  });

  test("functions that define each other deny", async () => {
    const denial = await denialOf("a", { let: { a: ({ b }) => b, b: ({ a }) => a } });
    expect(denial?.error).toBe('"a" is defined in terms of itself.');
  });
});
