// Apps store `useChat`'s messages, and validate them when they load them. So every outcome must give a valid part.
import { convertToModelMessages, validateUIMessages } from "ai";
import { describe, expect, test } from "vitest";
import { ask, CONFIRM, delegate, obedient, refund, shop, shopTools, subAgent } from "../rules/shop.ts";
import { call, calls } from "../run/support.ts";
import { Chat } from "./chat.ts";
import { host, TOKENS } from "./support.ts";

const LARGE = { id: "large", on: "refund", when: "args.amount > 50", approve: true };

async function start(name, rules, script = obedient, options = {}) {
  const made = shop(rules, script, options);
  const served = await host(made.bot, { tokens: TOKENS });
  return { ...made, ...served, chat: new Chat(served.url, name) };
}

/** Validates and converts the chat, and gives each call's state, with the outcome of one that ended in an error. */
async function states(chat) {
  await convertToModelMessages(await validateUIMessages({ messages: chat.messages }));
  const parts = chat.parts.filter(({ toolCallId }) => toolCallId);
  return parts.map(({ state, resultProviderMetadata }) => resultProviderMetadata?.bylaw.outcome ?? state);
}

const questions = (chat) => chat.parts.filter(({ state }) => state === "approval-requested");
const respond = (chat, approved) => chat.addToolApprovalResponse({ id: questions(chat)[0].approval.id, approved });
const waitsFor = (chat) => chat.parts.find(({ type }) => type === "data-pending")?.data[0]?.kind;
const settles = (chat) => expect.poll(() => [chat.status, chat.parts.at(-1).text]).toEqual(["ready", "Done."]);

describe.each(["olga", "ada"])("for %s", (name) => {
  test("a call that succeeds, fails, is invalid or breaks a rule", async () => {
    const { chat, orders } = await start(name, [{ id: "small", on: "refund", require: "args.amount < 50" }]);
    orders.B = "down";
    await chat.sendMessage({ text: ask(refund(), call("get_order", { id: "B" }), call("refund"), refund("C", 60)) });
    expect(await states(chat)).toEqual(["output-available", "error", "invalid", "denied"]);
    expect(chat.parts[3]).toMatchObject({ state: "output-error", errorText: expect.any(String) });
  });

  test.each([
    [true, "output-available"],
    [false, "output-denied"],
  ])("a call whose question is answered with %s", async (approved, state) => {
    const { chat } = await start(name, [CONFIRM]);
    await chat.sendMessage({ text: ask(refund()) });
    expect(await states(chat)).toEqual(["approval-requested"]);
    await respond(chat, approved);
    await settles(chat);
    expect(await states(chat)).toEqual([state]);
  });

  test("a call that is declined in words", async () => {
    const { chat } = await start(name, [CONFIRM]);
    await chat.sendMessage({ text: ask(refund()) });
    await chat.sendMessage({ text: "No." });
    expect(await states(chat)).toEqual(["denied"]);
  });
});

test("a call that the user confirms, while it waits for an operator and once that denies it", async () => {
  const { chat, as } = await start("ada", [CONFIRM, LARGE]);
  await chat.sendMessage({ text: ask(refund("A", 60)) });
  await respond(chat, true);
  await expect.poll(() => waitsFor(chat)).toBe("approval");
  expect(await states(chat)).toEqual(["approval-responded"]);
  await as("olga").post(`/api/runs/${chat.lastMessage.id}/decisions`, { decisions: { call_1: { deny: "No." } } });
  await settles(chat);
  expect(await states(chat)).toEqual(["denied"]);
});

test("a call whose run is cancelled while it waits", async () => {
  const { chat, as } = await start("ada", [LARGE]);
  const sending = chat.sendMessage({ text: ask(refund("A", 60)) });
  await expect.poll(() => waitsFor(chat)).toBe("approval");
  await as("olga").post(`/api/runs/${chat.lastMessage.id}/cancel`, {});
  await sending;
  expect(await states(chat)).toEqual(["cancelled"]);
});

test("a sub-agent's call that goes on after the user has declined its question", async () => {
  const tools = { clerk: subAgent(obedient, shopTools(), [CONFIRM]) };
  const { chat } = await start("ada", [], [calls(delegate(refund())), "Done."], { tools });
  await chat.sendMessage({ text: "Go." });
  await respond(chat, false);
  await settles(chat);
  expect(await states(chat)).toEqual(["output-denied"]);
});
