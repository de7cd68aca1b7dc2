// A tool gets exactly what its approver saw, and only once every rule that holds the call has been met.
import { randomUUID } from "node:crypto";
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, calls, decide, restartable, spy } from "../run/support.ts";

const ASK = [{ id: "ask", on: "pay", approve: true }];
const cents = z.number().transform((dollars) => dollars * 100);
const asJson = (value) => JSON.parse(JSON.stringify(value, (_, each) => (typeof each === "bigint" ? `${each}` : each)));

/** Each decision is taken by a new agent, with a new copy of the schema. */
async function pause(input, args, rules = ASK) {
  const ran = [];
  const open = restartable({ model: scripted([calls(call("pay", args)), "Done."]), rules });
  const restart = () =>
    open({ tools: { pay: { description: "Pay", input: input(), run: (got) => void ran.push(got) } } });
  const paused = await restart().run("Pay");
  const approve = (result, edit?) =>
    decide(restart(), result, { approve: true, args: edit && { ...result.pending[0].args, ...edit } });
  return { paused, shown: paused.pending[0].args, approve, ran };
}

class Payment {
  constructor(fields) {
    Object.assign(this, fields);
  }
}

const memo = z.string();
const ref = () => z.string().default(() => randomUUID());
const SCHEMAS = {
  "a transform": [() => z.object({ amount: cents, memo }), { amount: 600 }],
  "a bound before a transform": [() => z.object({ amount: z.number().max(1000).pipe(cents), memo }), { amount: 600 }],
  "a change of type": [() => z.object({ amount: z.string().transform(BigInt), memo }), { amount: "600" }],
  "transforms in a list": [
    () => z.object({ lines: z.array(z.object({ amount: cents })), memo }),
    { lines: [{ amount: 1 }] },
  ],
  "a quoted object": [() => z.object({ line: z.object({ amount: cents }), memo }), { line: '{"amount": 600}' }],
  "a renamed field": [
    () =>
      z.strictObject({ dollars: z.number(), memo }).transform(({ dollars, memo }) => ({ cents: dollars * 100, memo })),
    { dollars: 600 },
  ],
  "a generated default": [() => z.object({ ref: ref(), memo }), {}],
  "a generated default beside a transform": [() => z.object({ amount: cents, ref: ref(), memo }), { amount: 600 }],
  "a transformed, generated default": [() => z.object({ ref: ref().transform((id) => `ref-${id}`), memo }), {}],
  "a generated date": [
    () => z.object({ memo }).transform((args) => ({ ...args, at: new Date(Math.random() * 1e12) })),
    {},
  ],
  "a generated URL beside a transform": [
    () =>
      z.object({
        amount: cents,
        link: z
          .string()
          .default(() => `https://example.com/${randomUUID()}`)
          .transform((url) => new URL(url)),
        memo,
      }),
    { amount: 600 },
  ],
  "an instance of a class": [() => z.object({ ref: ref(), memo }).transform((args) => new Payment(args)), {}],
};

describe.each(Object.entries(SCHEMAS))("with %s", (_, [input, args]) => {
  test.each([undefined, { memo: "rent" }])("the tool runs once, as shown, after the edit %j", async (edit) => {
    const { paused, shown, approve, ran } = await pause(input, { ...args, memo: "rnet" });
    expect((await approve(paused, edit)).status).toBe("done");
    expect(asJson(ran)).toEqual([{ ...shown, ...edit }]);
  });
});

test("the tool keeps the types that JSON lacks", async () => {
  const { paused, shown, approve, ran } = await pause(SCHEMAS["a generated date"][0], { memo: "rent" });
  await approve(paused);
  expect(ran[0].at).toEqual(new Date(shown.at));
});

test("an edit may remove and reorder the items of a list", async () => {
  const lines = [1, 2, 3].map((amount) => ({ amount }));
  const { paused, shown, approve, ran } = await pause(SCHEMAS["transforms in a list"][0], { lines, memo: "" });
  await approve(paused, { lines: [shown.lines[2], shown.lines[0]] });
  expect(ran[0].lines).toEqual([{ amount: 300 }, { amount: 100 }]);
});

test.each([
  ["beside one that is removed", (lines) => lines],
  ["in a list that the model quoted", JSON.stringify],
])("an edit may change an item %s, and leave its amount alone", async (_, write) => {
  const input = () => z.object({ lines: z.array(z.object({ to: memo, amount: cents, memo })) });
  const lines = [
    { to: "ada", amount: 1, memo: "tip" },
    { to: "bo", amount: 600, memo: "rnet" },
  ];
  const { paused, shown, approve, ran } = await pause(input, { lines: write(lines) });
  await approve(paused, { lines: [{ ...shown.lines[1], memo: "rent" }] });
  expect(ran).toEqual([{ lines: [{ to: "bo", amount: 60_000, memo: "rent" }] }]);
});

test("an edit that the schema would change is shown again before it runs", async () => {
  const { paused, approve, ran } = await pause(SCHEMAS["a transform"][0], { amount: 600, memo: "" });
  const tooMuch = await approve(paused, { amount: 50_000 });
  const message = expect.stringContaining("schema changed the edited arguments");
  expect([tooMuch.pending, ran]).toMatchObject([[{ args: { amount: 5_000_000 }, rule: "ask", message }], []]);
  await approve(await approve(tooMuch, { amount: 500 }));
  expect(ran).toEqual([{ amount: 50_000, memo: "" }]);
});

test("so is one that leaves a derived field behind, even if no rule holds the call any more", async () => {
  const input = () => z.object({ dollars: z.number() }).transform(({ dollars }) => ({ dollars, cents: dollars * 100 }));
  const { paused, approve, ran } = await pause(input, { dollars: 600 }, [{ ...ASK[0], when: "args.dollars > 500" }]);
  const again = await approve(paused, { dollars: 5 });
  expect([again.pending, ran]).toMatchObject([[{ args: { dollars: 5, cents: 500 }, rule: "ask" }], []]);
});

test("a field that the approver removes never reaches the tool unseen", async () => {
  const renaming = () => z.object({ to: memo, copy: memo.optional() }).transform(({ to, copy }) => ({ to, bcc: copy }));
  const mail = await pause(renaming, { to: "ada", copy: "eve" });
  await mail.approve(mail.paused, { bcc: undefined });
  const lowering = () => z.object({ roles: z.record(z.string().toLowerCase(), memo) });
  const grant = await pause(lowering, { roles: { Ada: "user", Eve: "admin" } });
  await grant.approve(grant.paused, { roles: { ada: "user" } });
  expect(asJson([mail.ran, grant.ran])).toEqual([[{ to: "ada" }], [{ roles: { ada: "user" } }]]);
});

test("an edit may leave out a field that has a default", async () => {
  const { paused, approve, ran } = await pause(SCHEMAS["a generated default"][0], { memo: "rent" });
  await approve(paused, { ref: undefined });
  expect(ran).toEqual([{ memo: "rent", ref: expect.any(String) }]);
});

test("arguments that cannot be made again fail by name, and do not ask for ever", async () => {
  const input = () => z.object({}).transform(() => ({ link: new URL(`https://example.com/${randomUUID()}`) }));
  const { paused, approve } = await pause(input, {});
  const error = expect.stringContaining("a different value each time");
  expect((await approve(paused)).calls).toMatchObject([{ outcome: "invalid", error }]);
});

describe("two approval rules", () => {
  const supervisor = { id: "supervisor", on: "pay", when: "args.amount > 500", approve: true, message: "Large." };
  const finance = { id: "finance", on: "pay", when: "args.amount > 10000", approve: true, message: "Huge." };
  const input = () => z.object({ amount: z.number() });

  test("are both named, and one approval meets both", async () => {
    const { paused, approve, ran } = await pause(input, { amount: 90_000 }, [supervisor, finance]);
    expect(paused.pending).toMatchObject([
      { rule: "supervisor", rules: ["supervisor", "finance"], message: "Large. Huge." },
    ]);
    expect([(await approve(paused)).status, ran]).toEqual(["done", [{ amount: 90_000 }]]);
  });

  test("ask again when an edit brings the second in, and when a further edit outdates the first", async () => {
    const { paused, approve, ran } = await pause(input, { amount: 600 }, [supervisor, finance]);
    const second = await approve(paused, { amount: 90_000 });
    const third = await approve(second, { amount: 80_000 });
    expect([second, third].map(({ pending }) => pending[0].rules)).toEqual([["finance"], ["supervisor"]]);
    expect(ran).toEqual([]);
    expect([(await approve(third)).status, ran]).toEqual(["done", [{ amount: 80_000 }]]);
  });

  test("ask again when the second is added during the pause", async () => {
    const pay = spy();
    const open = restartable({ model: scripted([calls(call("pay", { amount: 90_000 }))]), tools: { pay } });
    const result = await decide(open({ rules: [supervisor, finance] }), await open({ rules: [supervisor] }).run("Pay"));
    expect([result.pending[0].rules, pay.ran]).toEqual([["finance"], []]);
  });
});

test("an edit to a number that JSON cannot hold is refused", async () => {
  const bot = agent({ model: scripted([calls(call("pay"))]), tools: { pay: spy() }, rules: ASK });
  const deciding = decide(bot, await bot.run("Pay"), { approve: true, args: { amount: Infinity } });
  await expect(deciding).rejects.toThrow("amount is Infinity, which JSON cannot hold");
});
