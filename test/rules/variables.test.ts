// The reply, the last answer, and the helpers that only compute.
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import { call, calls, outcomes } from "../run/support.ts";
import { refund, shop } from "./shop.ts";
import { faultsOf, TOOLS, truthOf } from "./support.ts";

const LOOK = call("get_order", { id: "A" });

test.each([
  ["CEL", 'size(reply.calls) == 1 && reply.text.contains("look")'],
  ["a function", ({ reply }) => reply.calls.length === 1 && reply.text.includes("look")],
])("in %s, a read is checked against its whole reply, though it was streamed first", async (_, require) => {
  const whole = scripted([
    { text: "I will look.", ...calls(LOOK, refund()) },
    { text: "I will look.", ...calls(LOOK) },
    calls(LOOK),
    "Done.",
  ]);
  const model = {
    id: "own:model",
    async generate(request, on) {
      const reply = await whole.generate(request, () => {});
      const first = reply.parts.find(({ type }) => type === "call");
      if (first) on({ type: "call", call: first });
      await new Promise((resolve) => setTimeout(resolve, 5));
      return reply;
    },
  };
  const { bot } = shop([{ id: "alone", on: "get_order", require }], [], { model });
  expect(outcomes(await bot.run("Go."))).toEqual(["denied", "ok", "ok", "denied"]);
});

test("a duty's call stands alone", async () => {
  const rules = [
    { id: "alone", on: "*", require: 'reply == {"calls": [tool], "text": ""}' },
    { id: "first", call: "get_order", args: { id: "A" } },
  ];
  expect(outcomes(await shop(rules, ["Done."]).bot.run("Go."))).toEqual(["ok"]);
});

test("lastAnswer is what the user was last shown, and no rejected draft", async () => {
  const seen = [];
  const rules = [
    { id: "note", on: "refund", require: ({ lastAnswer }) => seen.push(lastAnswer) > 0 },
    { id: "polite", on: "$answer", require: 'answer != "Rude."' },
  ];
  const script = [calls(refund()), "First.", "Rude.", calls(refund()), "Second."];
  const { bot } = shop(rules, script, { limits: { revisions: 0 } });
  for (let i = 0; i < 3; i++) await bot.run("Go.", { thread: "t" });
  expect(seen).toEqual(["", "First."]);
});

test.each([
  'abs(-2.5) == 2.5 && abs(duration("-1m")) == duration("1m")',
  "round(2.5) == 3 && round(-2.5) == -3 && round(1.005, 2) == 1.01 && round(0.1 + 0.2, 2) == 0.3",
  "min(3, 1, 2) == 1 && max(3, 1, 2) == 3 && min([4, 5]) == 4 && max([7]) == 7",
  'max(timestamp(1), timestamp(2)) == timestamp(2) && min("b", "a") == "a"',
  'zip([1, 2], ["a", "b"]) == [[1, "a"], [2, "b"]] && zip([1], [2]).all(pair, pair[0] < pair[1])',
  '"a-b-c".replace("-", "$&") == "a$&b$&c" && replace("a-b-c", "-", "", 1) == "ab-c"',
])("%s", async (condition) => expect(await truthOf(condition)).toBe(true));

test.each(["min([]) == 0", 'max(1, dyn("2")) == 2', "zip([1], [1, 2]) == []", "round(1.5, -1) == 0"])(
  "%s is an error",
  async (condition) => expect(await truthOf(condition)).toBe("error"),
);

test("rules that use these names under `let` keep their meaning", async () => {
  const names = { max: 5, fresh: true, reply: '"mine"', exposed: false };
  expect(await truthOf('max(max, 1) == 5 && fresh && reply == "mine" && !exposed', { let: names })).toBe(true);
  expect(await truthOf(({ max, reply, min }) => min(max, 9, 7) === 5 && reply === "mine", { let: names })).toBe(true);
});

test.each([
  ["Call (555) 123-2002.", "555-123-2002", true],
  ["Call 555.123.2002. 3 rings.", 5551232002, true],
  ["Call 5551232002, or 555-123-2003", "(555) 123-2002", true],
  ["Call 555-123-2002 3 times", "555 123 2002", true],
  ["电话５５５－１２３－２００２", "5551232002", true],
  ["Card 4111 1111 1111 1111", "4111111111111111", true],
  ["Order #W-1042 of $1,500", "1500", true],
  ["Call (555) 123-2002.", "123-2002", false],
  ["Call +1 555 123 2002", "555-123-2002", false],
  ["Card 4111 1111 1111 1111", "4111", false],
  ["Call 555, then 123, then 2002", "555-123-2002", false],
  ["Call 15551232002", "555-123-2002", false],
  ["Call me", "me", false],
])("%j says the digits of %j: %s", async (input, value, expected) => {
  expect(await truthOf('said(args.value, "digits")', { input, args: { value } })).toBe(expected);
});

test.each([
  ['said("1", "numbers")', /can only be "digits"/],
  ['reply.calls == ["gte"]', /Did you mean "get"/],
  ["reply.txt == 1", /Did you mean "text"/],
  ['min(1, 2) == "1"', /Cannot compare/],
  ["max() == 1", /two or more/],
])("%s is a fault", (require, message) => {
  expect(faultsOf({ tools: TOOLS, rules: [{ id: "a", on: "act", require }] })[0].message).toMatch(message);
});
