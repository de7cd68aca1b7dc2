// What a card gives a person to decide on.
import { sqlite } from "bylaw/sqlite";
import { expect } from "vitest";
import * as log from "../log/support.ts";
import { askForRefund, CONTEXT, LOOK_UP, lampShop, OFFER, REQUEST, SCRIPT } from "./lamp-shop.ts";
import { tabOfItsOwn } from "./own-tab.ts";
import { shop } from "./shop.ts";
import { button, question, serve, shows, test, texts } from "./support.ts";

test("a card has the conversation, every rule with what it read, the limits as they are now, and the context", async ({
  tab,
}) => {
  const page = await tabOfItsOwn(tab);
  const another = { calls: [LOOK_UP, { tool: "refund", args: { order: "1043", amount: 60 } }] };
  const { agent } = lampShop([...SCRIPT, another, "Refunded.", another, "Refunded."]);
  const { id } = await askForRefund(agent);
  await page.clock.setFixedTime(Date.now() + 5.5 * 60_000);
  const { url } = await serve(agent);
  await page.goto(`${url}#/inbox`);
  const card = question(page, "refund");

  await shows(page.getByRole("heading", { level: 2 }), REQUEST);
  const conversation = card.locator(".ground-turns");
  await shows(conversation, REQUEST);
  const [said] = await texts(conversation);
  expect(said).toMatch(new RegExp(`broken.*get_order.*950.*${OFFER.slice(0, -1)}.*Yes please$`));
  await card.getByText("Passed 2 rules, and 1 rule did not apply").click();
  const [text] = await texts(card);
  for (const part of [
    "large-refund A refund of 900 needs a second look. Refunds over 100 are approved by support",
    "When args.amount > 100 Saw args.amount = 900",
    "most-of-order This is nearly the whole order.",
    "photo-first is broken, but only warns Nobody has checked the shipment for damage.",
    "0 of 1,000 used for ada in the last 24 h. This call adds 900.",
    'get_payment {"order":"1043"} {"disputed":false,"card":"[redacted:card]"} Read by a rule 5 min ago',
    'get_order {"order":"1043"} {"item":"Lamp","total":950} Looked up 5 min ago',
    'fresh("get_payment", {"order": args.order}).disputed = false',
    '"tier": "gold"',
  ]) {
    expect(text?.split(part), part).toHaveLength(2);
  }
  await card.getByText("Needs approval").scrollIntoViewIfNeeded();
  const approve = await button(card, "Approve").boundingBox();
  expect(approve && approve.y + approve.height).toBeLessThan(720);

  await agent.run("Refund 60.", { context: CONTEXT });
  await agent.run("Refund 60.", { context: CONTEXT });
  await shows(card, "No room for this call 120 of 1,000 used for ada in the last 24 h (0 when it was checked).");

  // The pages of a run and of a conversation have the context, and some or all of the turns.
  await page.goto(`${url}#/runs?run=${id}`);
  await shows(card.locator(".ground-turns"), REQUEST);
  expect((await texts(card))[0]).not.toMatch(/Yes please|gold/);
  await page.goto(`${url}#/conversations?run=${id}`);
  await shows(card, "Why it waits");
  expect((await texts(card))[0]).not.toMatch(/lamp is broken|gold/);
});

test("a card says what an older log lacks, and that it could not be loaded", async ({ page }) => {
  const store = sqlite(":memory:");
  const pending = { ...log.approval(60, "large"), message: "Over 50." };
  await log.append(store, [log.start, log.propose, log.reply, ...log.pause(pending)]);
  await page.route("**/api/cards?*", (route) => route.fulfill({ status: 500, json: { error: { message: "Oh." } } }));
  await page.goto(`${(await serve(shop([], { store }).agent)).url}#/runs?run=${log.RUN}`);
  const card = question(page, "pay");
  await shows(card.getByRole("alert"), "What the rules read could not be loaded. Oh.");
  await page.unrouteAll();
  await button(card, "Try again").click();
  await shows(card, "Over 50. Why it waits large An earlier release of Bylaw checked this call");
  expect(await card.getByRole("alert").count()).toBe(0);
});
