// A model that keeps making calls that have failed, or that a person has denied.
import { randomUUID } from "node:crypto";
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, calls, decide, lastMessage, outcomes, restartable, spy } from "./support.ts";

describe("failing calls", () => {
  /** Each word is a reply, and each letter a call. Only `+` succeeds. */
  function play(replies: string) {
    const steps = replies.split(" ").map((reply) => calls(...[...reply].map((name) => call("work", { name }))));
    const work = spy(({ name }) => (name === "+" ? "ok" : Promise.reject(new Error("Shut"))));
    return agent({ model: scripted([...steps, "Done."]), tools: { work } }).run("Go");
  }

  test.each(["a b a b a b", "a b c a b c a b c", "a a b a a b a a b", "a b b a a b", "ab ba ab", "c + a b a b a b"])(
    "%s ends the run at its last reply",
    async (replies) => {
      const { error, usage } = await play(replies);
      expect(error).toEqual({ code: "repeated_failure", message: expect.stringMatching(/work failed 3 times.*Shut/) });
      expect(usage.requests).toBe(replies.split(" ").length);
    },
  );

  test.each(["a b a b + a b a b", "a + a + a + a", "a b c d e f g", "a b a c a d a e"])(
    "%s goes on",
    async (replies) => {
      expect((await play(replies)).status).toBe("done");
    },
  );
});

describe("a denied call", () => {
  const pay = (amount = 5) => calls(call("pay", { amount }));
  const approve = { id: "ask", on: "pay", approve: true };
  const confirm = { id: "agree", on: "pay", confirm: "Pay {{ args.amount }}?" };
  const payer = (steps, rules, tool = spy()) => agent({ model: scripted(steps), tools: { pay: tool }, rules });

  test.each([approve, confirm])("is not put to a person again under $id, even after a restart", async (rule) => {
    const model = scripted([pay(), pay(6), pay(), "I cannot."]);
    const tool = spy();
    const open = restartable({ model, tools: { pay: tool }, rules: [rule] });
    const other = await decide(open(), await open().run("Pay"), { deny: "Too soon." });
    expect(other.pending).toMatchObject([{ args: { amount: 6 } }]);
    const result = await decide(open(), other, { deny: "Too much." });
    expect([result.status, outcomes(result), tool.ran]).toEqual(["done", ["denied", "denied", "denied"], []]);
    expect(lastMessage(model).text).toMatch(/already .* Too soon\.$/);
  });

  test("ends the run if the model insists", async () => {
    const bot = payer(() => pay(), [approve]);
    expect((await decide(bot, await bot.run("Pay"), { deny: "" })).error?.code).toBe("repeated_failure");
  });

  test("is known again despite a generated default", async () => {
    const input = z.object({ amount: z.number(), key: z.string().default(randomUUID) });
    const bot = payer([pay(), pay(), "I cannot."], [approve], spy(undefined, { input }));
    expect((await decide(bot, await bot.run("Pay"), { deny: "" })).status).toBe("done");
  });

  test("is not asked about beside another call", async () => {
    const bot = payer([pay(), calls(call("pay", { amount: 6 }), call("pay", { amount: 5 })), "Paid 6."], [approve]);
    const paused = await decide(bot, await bot.run("Pay"), { deny: "" });
    expect(paused.pending).toHaveLength(1);
    expect(outcomes(await decide(bot, paused))).toEqual(["denied", "ok", "denied"]);
  });

  test("does not decide for its twin in the same reply", async () => {
    const twin = call("pay", { amount: 5 });
    const bot = payer([calls(twin, twin)], [approve, { id: "cap", on: "pay", limit: { max: 9 } }]);
    const paused = await decide(bot, await bot.run("Pay"), { deny: "Once is enough." });
    expect(paused.pending).toMatchObject([{ call: "call_2" }]);
  });

  test("is not put to the user again once an operator has denied it", async () => {
    const bot = payer([pay(), pay(), "I cannot."], [confirm, approve]);
    const confirmed = await decide(bot, await bot.run("Pay"), { confirm: true });
    expect((await decide(bot, confirmed, { deny: "" })).status).toBe("done");
  });

  test("is asked about again if its question has changed", async () => {
    let price = 5;
    const bot = payer([pay(), pay()], [{ ...confirm, confirm: () => `Pay ${price}?` }]);
    const paused = await bot.run("Pay");
    price = 4;
    expect((await decide(bot, paused, { deny: "" })).pending).toMatchObject([{ question: "Pay 4?" }]);
  });

  test.each([
    ["no", "done"],
    ["No, leave it!", "done"],
    ["Don’t.", "done"],
    ["不要，谢谢", "done"],
    ["yes, and be quick", "paused"],
    ["Now is fine", "paused"],
  ])("after the reply %j, leaves the run %s", async (reply, status) => {
    const bot = payer([pay(), pay(), "I cannot."], [confirm]);
    await bot.run("Pay", { thread: "t" });
    expect((await bot.run(reply, { thread: "t" })).status).toBe(status);
  });

  test("is asked about again when the user changes their mind, in this run or the next", async () => {
    const bot = payer([pay(), pay(6), pay(), "I will not.", pay(), "Paid."], [confirm]);
    const say = (text: string) => bot.run(text, { thread: "t" });
    await say("Pay");
    await say("no");
    expect((await say("The first amount, after all")).pending).toMatchObject([{ question: "Pay 5?" }]);
    await say("no");
    expect((await say("Do pay it")).pending).toMatchObject([{ question: "Pay 5?" }]);
    expect(outcomes(await say("yes"))).toEqual(["ok"]);
  });

  test("stays denied in a sub-agent, and when its parent gives it the task again", async () => {
    const clerk = payer([pay(), pay(), "I cannot.", pay(), "I still cannot."], [approve]);
    const task = calls(call("clerk", { input: "Pay" }));
    const bot = agent({
      model: scripted([task, task, "Sorry."]),
      tools: { clerk: clerk.asTool({ description: "Pays" }) },
    });
    const result = await decide(bot, await bot.run("Pay"), { deny: "" });
    expect([result.status, result.calls.at(-1).result]).toEqual(["done", "I still cannot."]);
  });
});
