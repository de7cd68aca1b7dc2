// A conversation that a client holds through the gateway, as an operator reads it.
import { agent } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect } from "vitest";
import { CLIENTS, call, declared } from "../gateway/support.ts";
import { LOOK_FIRST, newStore, TOOLS, turn } from "../gateway/talks.ts";
import { button, eventually, serve, shows, step, test, texts, timeline } from "./support.ts";

const REPLIES = {
  Hi: "Hello. How can I help?",
  "Where is order 1042?": { calls: [call("get_order", { id: "1042" })] },
  '{"id":"1042","status":"paid"}': "It is paid for, and on its way.",
  "Can I still get my money back?": "Yes, within 30 days.",
  "Then refund it, please.": { calls: [call("refund", { id: "1042" })] },
  '"refunded 1042"': "I have refunded it.",
  Thanks: "You are welcome.",
};

async function shop() {
  const model = scripted(({ messages }) => REPLIES[messages.at(-1).text] ?? "I will ask a colleague.");
  const { url } = await serve(
    agent({ name: "shop", model, tools: declared(...TOOLS), rules: [LOOK_FIRST], store: newStore() }),
  );
  return { url, setup: { url: url.slice(0, -1), tools: TOOLS } };
}

test("five turns among other people's requests read as one transcript, with the client's results and user", async ({
  page,
}) => {
  const { url, setup } = await shop();
  const [ada, bob, nobody] = [CLIENTS.chat({ ...setup, stream: true }), CLIENTS.messages(setup), CLIENTS.chat(setup)];
  const said = ["Hi", "Where is order 1042?", "Can I still get my money back?", "Then refund it, please.", "Thanks"];
  for (const [i, text] of said.entries()) {
    await turn(ada, text, { user: "ada" });
    await turn(bob, i === 0 ? text : `Question ${i}`, { metadata: { user_id: "bob" } });
    await turn(nobody, i === 0 ? text : `Remark ${i}`);
  }

  await page.goto(`${url}#/conversations`);
  const rows = page.getByRole("region", { name: "Conversations" }).getByRole("listitem");
  await eventually(() => rows.count()).toBe(3);
  await rows.filter({ hasText: "ada" }).getByRole("link").click();
  await shows(page.getByRole("heading", { level: 1 }), "Conversation with ada");
  const log = page.getByRole("log", { name: "Conversation" });
  expect(await texts(log.locator(".said, .reply, .call"))).toEqual([
    "User Hi",
    "Agent Hello. How can I help?",
    "User Where is order 1042?",
    expect.stringMatching(/^get_order .*1042.* Result .*paid/),
    "Agent It is paid for, and on its way.",
    "User Can I still get my money back?",
    "Agent Yes, within 30 days.",
    "User Then refund it, please.",
    expect.stringMatching(/^refund .*1042.* Result .*refunded 1042/),
    "Agent I have refunded it.",
    "User Thanks",
    "Agent You are welcome.",
  ]);
  expect(await button(log, "Timeline").count()).toBe(5);

  await log.getByRole("link", { name: /^refund/ }).click();
  await shows(timeline(page), "The client's result");
  await shows(timeline(page), "refunded 1042");
});

test("an open run gets its call's result once the client reports it", async ({ page }) => {
  const { url, setup } = await shop();
  const client = CLIENTS.responses(setup);
  client.say("Where is order 1042?");
  const { calls, raw } = await client.ask();
  await page.goto(`${url}#/runs?run=${raw._request_id}`);
  await shows(step(page, /get_order/), "Sent to the client");
  await step(page, /get_order/).click();

  client.answer([[calls[0], "Error: the warehouse is closed"]]);
  await client.ask();
  await shows(timeline(page), "the warehouse is closed");
  await shows(step(page, /get_order/), "Error");
});
