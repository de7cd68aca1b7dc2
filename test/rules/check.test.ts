import { join } from "node:path";
import type { Scope } from "bylaw";
import { loadAgent } from "bylaw/agent-file";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { folderWith } from "../agent-file/support.ts";
import { calls, faultsOf, play } from "./support.ts";

const run = () => null;
const line = z.object({ sku: z.string(), count: z.number() });
const tree = {
  type: "object",
  properties: { name: { type: "string" }, children: { type: "array", items: { $ref: "#" } } },
};
const tools = {
  get_order: {
    description: "",
    input: z.object({ id: z.string() }),
    output: z.object({ status: z.enum(["open", "paid"]), lines: z.array(line), note: z.string().nullable() }),
    run,
  },
  refund: {
    description: "",
    input: z.object({ order: z.string(), amount: z.number(), how: z.enum(["cash", "card"]) }),
    run,
  },
  loose: { description: "", input: z.looseObject({ tags: z.record(z.string(), line) }), run },
  either: {
    description: "",
    input: z.object({ to: z.union([z.object({ a: z.number() }), z.object({ b: z.number() })]) }),
    run,
  },
  ship: { description: "", input: z.object({ to: line, ways: z.array(z.enum(["air", "sea"])) }), run },
  walk: { description: "", input: tree, run },
};

const guard = (require: string, on: string | string[] = "refund") =>
  faultsOf({ tools, rules: [{ id: "r", on, require }] });

describe("a fault in an expression has its offset", () => {
  // "§" marks the place.
  test.each([
    ["args.amount >§", "Syntax error. Unexpected token: end of the expression."],
    ["args.amount §= 5", "Compare with =="],
    ["(args.amount > 5§", 'Expected ")"'],
    ["§arg.amount > 5", 'Did you mean "args"?'],
    ["args.how == §voucher", "put it in quotes"],
    ["args.§amout > 5", 'Did you mean "amount"?'],
    ['args[§"amout"] > 5', 'Did you mean "amount"?'],
    ["has(args.§amout)", 'Did you mean "amount"?'],
    ['§caled("get_order")', 'Did you mean "called"?'],
    ['args.order.§startWith("A")', 'Did you mean "startsWith"?'],
    ["[1].§sum() > 0", "Write sum(x)"],
    ["args.order.§length > 0", "is a string, so it has no field"],
    ['called(§"get_ordr")', 'Did you mean "get_order"?'],
    ['called(["get_order", §"refnd"])', 'Did you mean "refund"?'],
    ['called("get_order", {§"idd": 1})', 'Did you mean "id"?'],
    ['last("get_order").§statu == "paid"', 'Did you mean "status"?'],
    ['last("get_order").status == §"payd"', 'Did you mean "paid"?'],
    ['args.how in ["cash", §"crad"]', 'Did you mean "card"?'],
    ['tool == §"refnd"', 'Did you mean "refund"?'],
    ['results("get_order").all(o, o.lines.filter(l, l.count > 0).exists(l, l.§sko == ""))', 'Did you mean "sku"?'],
    ['cel.bind(o, last("get_order"), o.lines[0].§cont > 0)', 'Did you mean "count"?'],
    ['found("get_order", {§"skuu": "A"})', 'Did you mean "sku"?'],
    ['find("get_order", {"sku": "A"}).§cont > 0', 'Did you mean "count"?'],
    ['!(§"amout" in args)', 'Did you mean "amount"?'],
    ['!(args.amount in [§"5"])', "Cannot compare a number with a string"],
    ['!(§"payd" in results("get_order").map(o, o.status))', 'Did you mean "paid"?'],
    ['cel.bind(barred, ["crad"], !(args.how in §barred))', 'Did you mean "card"?'],
    ['attempts("refund", §{"order": args.amount}) == 0', "order is a string"],
    ['cel.bind(same, {"ordr": args.order}, attempts("refund", §same) == 0)', 'Did you mean "order"?'],
    ['[args.order].all(order, attempts("refund", {§order: order}) == 0)', 'Put the key in quotes: "order"'],
    ['!called("ship", {"to": {§"skuu": "A", "count": 1}})', 'Did you mean "sku"?'],
    ['!called("ship", §{"to": {"sku": "A"}})', 'to always has "count" too'],
    ['!called("ship", {"ways": [§"aire"]})', 'Did you mean "air"?'],
    ['type(args.amount) != §"int"', 'is never "int"'],
    ['now.getHours(§"Europe/Pariss") < 17', "is not a time zone"],
    ["args.amount < 1000 §// 2", 'no "//" comments'],
    ['args.order != "\\"" §// why && args.amount < 5', 'no "//" comments'],
    ["args.amount > 1 §and true", "Write &&"],
    ["args.order != §None", "Write null"],
    ['args.amount == §"5"', "Cannot compare a number with a string"],
    ['age("get_order") < §60', 'duration("5m")'],
    ['age("get_order") < duration(§"1 day")', "is not a duration"],
    ['args.order.matches(§"(?=a)")', "regexp"],
    ['§count("refund")', "must be a boolean"],
    ["§called()", "takes 1 or 2 arguments"],
    ["said(§args)", "needs a string or a number, not a map"],
    ['§answer == ""', 'Only a guard on "$answer"'],
    ["§constructor == 1", "Unknown variable"],
    ["§toString()", "Unknown function"],
    ["args.amount == §9007199254740993", "too large"],
    ['!args.order.matches(§"\\bsudo\\b")', "turns \\b into one character before the pattern sees it. Use a raw string"],
    ['!matches(args.order, §"why\\?")', "double the backslash"],
    ['!args.order.matches(§"C:.\\files")', "turns \\f"],
    ['!args.order.matches(§r"\bsudo\b")', "String.raw"],
    ['!args.order.matches(§"[\u2029{L}]")', "turns \\P"],
    ['!args.order.matches("^" + args.how + §"\\b")', "raw string"],
    ['!args.order.matches(args.amount > 1 ? "a" : §"a\\b")', "raw string"],
    ['cel.bind(p, "\\bsudo", !args.order.matches(§p))', "raw string"],
    ['["a", "\\brm"].all(p, !args.order.matches(§"(?i)" + p))', "raw string"],
    ['!args.order.matches(["a", "\\brm"].§join("|"))', "raw string"],
    ['"\\bsudo\\b,\\brm\\b".split(",").exists(p, args.order.matches(§p))', "raw string"],
    ['!args.order.matches("\\bsudo,rm".split(",").§join("|"))', "raw string"],
    ['!args.order.startsWith(§"C:\\temp")', 'the \\t after C: has become a control character. Write r"C:\\temp"'],
    ['!args.order.startsWith(§r"C:\temp")', "String.raw"],
    ['!(args.order in ["a", §"d:\\bin"])', "the \\b after d:"],
    ['args.order != §"C:\\new"', "the \\n after C:"],
    ['!args.order.contains(§"del Z:\\reports")', "Windows path"],
    ['last("refund", {"order": §"C:\\files"}).ok', "Windows path"],
    ['!args.order.matches(§"C:\\temp")', 'r"C:\\\\temp" in a pattern'],
    ['!args.order.matches(§"^C:\\bin")', "Windows path"],
    ['!args.order.matches(§r"(?i)c:\\temp")', "a pattern reads \\t as an escape"],
    ['["a", "("].all(p, args.order.matches(§p))', "regexp"],
    ['["get_order", "refnd"].all(t, called(§t))', 'Did you mean "refund"?'],
    ['["ordr"].map(t, "get_" + t).all(t, called(§t))', 'Did you mean "get_order"?'],
    ['called(args.amount > 1 ? "refund" : §"refnd")', 'Did you mean "refund"?'],
    ['called(["refund"] + [§"get_ordr"])', 'Did you mean "get_order"?'],
    ['{"refnd": 1}.all(t, called(§t))', 'Did you mean "refund"?'],
    ['cel.bind(t, "get_order", last(t).§statu == "paid")', 'Did you mean "status"?'],
    ['age("refund") < duration(§{"cash": "5m", "card": "1d"}[args.how])', "is not a duration"],
    ['["UTC", "Europe/Pariss"].all(z, now.getHours(§z) < 17)', "is not a time zone"],
    ['cel.bind(day, "2024-02-30", now < timestamp(§day))', "is not a time"],
  ])("%s", (marked, message) => {
    expect(guard(marked.replace("§", ""))).toEqual([
      { path: ["rules", 0, "require"], offset: marked.indexOf("§"), message: expect.stringContaining(message) },
    ]);
  });
});

describe("no false alarm", () => {
  test.each<[string, string | string[]]>([
    ['args.anything.at.all && args.tags.whatever.sku == ""', "loose"],
    ["has(args.to.a) ? args.to.a > 0 : args.to.b > 0", "either"],
    ['args.children[0].children.all(c, c.name != "")', "walk"],
    ['tool == "refund" ? args.amount > 0 : args.id != ""', ["refund", "get_order"]],
    ["!has(args.amount) || args.amount < 5", "*"],
    ['last("get_order").note == null || last("get_order").note.contains("x")', "refund"],
    ['last("refund").anything && context.any.thing && dyn(args).added', "refund"],
    ['last(["get_order", "refund"]).receipt != "" && find("walk", {"x": 1}).y', "refund"],
    ['[1].all(args, args == 1) && args.exists(key, key == "order")', "refund"],
    ['answer.contains("http://a") && answer != r"\\d" + \'//\' && called("refund")', "$answer"],
    ['(has(args.how) ? args.how : "none") == args.how && args.how < "d"', "refund"],
    ['cel.bind(mode, "lax", mode == "strict" || mode in ["off"]) && "x" in context', "refund"],
    ['called("ship", {"to": {"sku": args.order, "count": 1}, "ways": []}) && called("refund", args)', "refund"],
    ['{string(tool): 1}.refund == 1 && {"cash": 1}[args.how] > 0 && type(args.amount) == int', "refund"],
    ['now.getHours("UTC") + now.getHours("-03:30") + now.getHours("Africa/Monrovia") > 0', "refund"],
    ['args.order.matches(r"\\bsudo\\b\\?") && args.order.matches("\\\\bsudo\\\\?\\n\\tx")', "refund"],
    ['args.order.matches("[\\x00-\\x08\\b\\f\\v\x00-\b]\\f") && !args.order.contains("\\b")', "refund"],
    ['args.order in ["a\\tb", "Name:\\nBob", "A:\\nB", "C:\\nBob", "C:\\tBob", "Q:\\nwhy", "x:\\tleft"]', "refund"],
    ['args.order in ["Plan C:\\nwait", "B:\\tno\\nC:\\tyes", "ID:\\tone", "%d:\\tone", "C:" + "\\tone"]', "refund"],
    ['args.order in [r"C:\\temp", "C:\\\\temp"] && last("refund", {"order": r"C:\\temp"}).ok', "refund"],
    ['args.order.matches(r"C:\\\\temp") && args.order.matches(r"C:(?:\\t)one")', "refund"],
    ['r"\\bsudo\\b,\\brm\\b".split(",").exists(p, args.order.matches(p))', "refund"],
    ['args.order.split("\\b").exists(p, args.how.matches(p))', "refund"],
    ['[["get_order", "5m"]].all(pair, age(pair[0]) < duration(pair[1]))', "refund"],
    ['["refund", "none"].filter(t, t != "none").all(t, called(t))', "refund"],
    ['["5m", "off"].all(d, !d.endsWith("m") || age("refund") < duration(d))', "refund"],
    ['cel.bind(c, args.amount > 1, args.order.matches((c ? "(" : "") + "a" + (c ? ")" : "")))', "refund"],
    ['args.order.matches("(" + args.how + ")") && called("get_" + args.order)', "refund"],
  ])("%s", (require, on) => expect(guard(require, on)).toEqual([]));
});

describe("a literal is checked where it is used", () => {
  test.each([
    [{ writes: '["refund", "shipp"]' }, "attempts(§writes) == 0", 'Did you mean "ship"?'],
    [{ a: '"refnd"', b: '["ship"] + [a]' }, "!called(§b)", 'Did you mean "refund"?'],
    [{ limits: '{"fresh": "5 min"}' }, 'age("refund") < duration(limits.§fresh)', "is not a duration"],
    [{ word: '"\\bsudo\\b"' }, "!args.order.matches(§word)", "raw string"],
  ])("under let: %j", (names, marked, message) => {
    const rules = [{ id: "r", on: "refund", require: marked.replace("§", "") }];
    expect(faultsOf({ tools, let: names, rules })).toEqual([
      { path: ["rules", 0, "require"], offset: marked.indexOf("§"), message: expect.stringContaining(message) },
    ]);
  });

  test("in YAML's double quotes, which replace escapes even in a raw string", async () => {
    const rule = String.raw`  - { id: r, on: $answer, require: "!answer.matches(r'\bsudo\b')" }`;
    const folder = folderWith({ "agent.yaml": `model: local:tiny.gguf\nrules:\n${rule}\n` });
    const fault = new RegExp(`agent.yaml:3:${rule.indexOf("r'") + 1}: .*YAML's single quotes`);
    await expect(loadAgent(join(folder, "agent.yaml"))).rejects.toThrow(fault);
  });

  test("in a duty's each", () => {
    const rules = [{ id: "d", call: "refund", each: ["ship", "shipp"], when: "!called(item)" }];
    expect(faultsOf({ tools, rules })).toMatchObject([{ message: expect.stringContaining('Did you mean "ship"?') }]);
  });

  test("unless the rule's when keeps it away", () => {
    const names = { limit: '{"cash": "5m", "card": "never"}[args.how]' };
    const rule = { id: "r", on: "refund", require: 'age("get_order") < duration(limit)' };
    expect(faultsOf({ tools, let: names, rules: [rule] })).toHaveLength(1);
    expect(faultsOf({ tools, let: names, rules: [{ ...rule, when: 'limit != "never"' }] })).toEqual([]);
  });
});

test.each([
  [{ output: z.object({ total: z.number() }) }, 'Did you mean "total"?'],
  [{ outputFrom: { total: 'last("refund")' } }, 'Did you mean "total"?'],
  [{}, "answer is a string"],
])("the answer's fields are checked: %#", (options, message) => {
  const rules = [{ id: "r", on: "$answer", require: "!has(answer.totl)" }];
  expect(faultsOf({ tools, rules, ...options })).toMatchObject([{ message: expect.stringContaining(message) }]);
});

test("a function's misspelt match denies, and a field that a transform adds does not", async () => {
  const input = z.object({ order: z.string() }).transform(({ order }) => ({ order, key: order.toLowerCase() }));
  const outcomesWith = async (field: string) => {
    const require = ({ attempts }: Scope) => attempts("refund", { [field]: "a" }) === 0;
    const options = { tools: { refund: { description: "", input, run } }, rules: [{ id: "r", on: "refund", require }] };
    const { agent, denials } = play(options, [calls(["refund", { order: "A" }], ["refund", { order: "A" }]), "Done."]);
    return [...(await agent.run("Go.")).calls.map((call) => call.outcome), denials[0]?.error];
  };
  expect(await outcomesWith("ordr")).toEqual(["denied", "denied", expect.stringContaining('Did you mean "order"?')]);
  expect(await outcomesWith("key")).toEqual(["ok", "denied", undefined]);
});

describe("a fault in a rule has its path", () => {
  const duty = { id: "d", after: "get_order", call: "refund" };
  test.each<[object, (string | number)[], string]>([
    [{ id: "r", on: "refund", requires: "true" }, ["requires"], 'Did you mean "require"?'],
    [{ id: "r", on: "refnd", require: "args.amount > 0" }, ["on"], 'Did you mean "refund"?'],
    [{ id: "r", on: ["refund", "answer"], require: "true" }, ["on", 1], 'Did you mean "$answer"?'],
    [{ id: "r", on: ["refund", "$anser"], require: "true" }, ["on", 1], 'Did you mean "$answer"?'],
    [{ id: "r", on: [], require: "true" }, ["on"], "must be a tool's name"],
    [{ on: "refund", require: "true" }, [], '"id" is required'],
    [{ id: "r", require: "true" }, [], '"on" is required'],
    [{ id: "r", on: "refund" }, [], "exactly one of"],
    [{ id: "r", on: "refund", require: "true", approve: true }, [], "exactly one of"],
    [{ id: "r", on: "$answer", approve: true }, ["approve"], "cannot wait for approval"],
    [{ id: "r", on: "refund", require: "true", expiresMs: 5 }, ["expiresMs"], 'only with "approve"'],
    [{ id: "r", on: "refund", require: "true", after: "get_order" }, ["after"], "belongs to a duty"],
    [{ id: "r", on: "refund", require: { a: 1 } }, ["require"], "must be an expression"],
    [{ ...duty, mode: "warn" }, ["mode"], "belongs to a guard"],
    [{ ...duty, call: "constructor" }, ["call"], "There is no tool"],
    [{ ...duty, after: "get_ordr" }, ["after"], 'Did you mean "get_order"?'],
    [{ ...duty, args: { amout: 1 } }, ["args", "amout"], 'Did you mean "amount"?'],
    [{ ...duty, args: { how: "csah" } }, ["args", "how"], 'Did you mean "cash"?'],
    [{ ...duty, args: { amount: "item" } }, ["args", "amount"], "amount is a number"],
    [{ ...duty, with: { order: "2024-11-15" } }, ["with", "order"], "order is a string"],
    [{ ...duty, each: ["cash", "crad"], with: { how: "item" } }, ["with", "how"], 'Did you mean "card"?'],
    [{ ...duty, args: { amount: 1 }, with: { amount: "1" } }, ["with", "amount"], 'in "args" too'],
    [{ ...duty, with: { order: "trigger.args.idd" } }, ["with", "order"], 'Did you mean "id"?'],
    [{ ...duty, with: { order: "args.id" } }, ["with", "order"], "trigger.args"],
    [{ ...duty, each: "trigger.result.lines", with: { order: "item.skuu" } }, ["with", "order"], 'Did you mean "sku"?'],
    [{ ...duty, each: "trigger.result" }, ["each"], "must be a list"],
    [{ id: "d", call: "refund", when: "trigger.result" }, ["when"], 'Only a duty with "after"'],
  ])("%j", (rule, path, message) => {
    expect(faultsOf({ tools, rules: [rule] })).toMatchObject([
      { path: ["rules", 0, ...path], message: expect.stringContaining(message) },
    ]);
  });

  test("every fault is reported at once", () => {
    const faults = faultsOf({
      tools,
      let: { order: 'last("get_order")', a: "b", b: "a + 1", args: "1", big: "args.amout > 5" },
      rules: [
        { id: "same", on: "refund", require: 'order.statu == "paid"', mesage: "" },
        { id: "same", after: "refund", call: "get_order" },
        { id: "back", after: "get_order", call: "refund" },
        null,
      ],
      outputFrom: { total: "order.amount" },
    });
    expect(faults.map(({ path, message }) => `${path.join(".")}: ${message}`).sort()).toEqual([
      'let.args: "args" already has a meaning in rules. Choose another name.',
      'let.b: "a" is defined in terms of itself: a → b → a.',
      'let.big: There is no field "amout" in args. Did you mean "amount"?',
      'outputFrom.total: There is no field "amount" in order. It has status, lines, note.',
      'rules.0.mesage: unknown option. Did you mean "message"?',
      'rules.0.require: There is no field "statu" in order. Did you mean "status"?',
      'rules.1.call: These duties never end: refund → get_order → refund. Give one of them a "when".',
      'rules.1.id: Another rule has the id "same".',
      "rules.3: must be an object, not null.",
    ]);
  });
});
