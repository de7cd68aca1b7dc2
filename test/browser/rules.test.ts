// From a rule to its runs, and from a filtered list to a step.
import { agent, type Store } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import type { Locator, Page } from "playwright-core";
import { expect } from "vitest";
import * as log from "../log/support.ts";
import { tabOfItsOwn } from "./own-tab.ts";
import { lookUp, refund, shop } from "./shop.ts";
import { button, eventually, serve, shows, step, test, texts, timeline } from "./support.ts";

const list = (page: Page) => page.getByRole("region", { name: "Runs" });
const titles = (page: Page) => () => texts(list(page).locator(".entry-title"));
const chips = (page: Page) => () => texts(page.getByTitle("Remove this filter"));
const target = (page: Page) => timeline(page).locator("[aria-current=true]");
const link = (within: Page | Locator, name: string) => within.getByRole("link", { name, exact: true });
const isInView = (locator: Locator) => () =>
  locator.evaluate((it) => it.getBoundingClientRect().top >= 0 && it.getBoundingClientRect().bottom <= innerHeight);

const cap = (most: number) => ({ id: "cap", on: "refund", require: `args.amount <= ${most}` });
const lookUps = (length: number) =>
  Array.from({ length }, (_, i) => ({ calls: [{ ...lookUp, args: { order: `A-${i}` } }] }));

test("a count opens the runs behind it, each at that step, by version and in a sub-agent too", async ({ page }) => {
  const store: Store = sqlite(":memory:");
  await shop([{ calls: [refund(900)] }, "No."], { store, rules: [cap(500), { ...cap(1), id: "old" }] }).agent.run(
    "Before",
  );
  await shop([{ calls: [refund(9)] }, "No."], { store, rules: [{ ...cap(1), id: "old" }] }).agent.run("Long ago");
  const desk = shop([{ calls: [refund(7)] }, "No."], { name: "desk", store: undefined, rules: [cap(5)] }).agent;
  const delegation = { calls: [{ tool: "desk", args: { input: "Refund 7." } }] };
  const { agent } = shop(
    [...lookUps(15), { calls: [refund(300)] }, "No.", delegation, "No.", { calls: [refund(40)] }, "Done."],
    {
      store,
      tools: { desk: desk.asTool({ description: "The desk" }) },
      rules: [
        { ...cap(100), description: "Large refunds go to finance.", source: "https://example.com/policy" },
        { id: "daily", on: "refund", limit: { sum: "args.amount", per: "args.order", within: "24h", max: 500 } },
      ],
    },
  );
  for (const input of ["After", "Delegated", "Allowed"]) await agent.run(input);
  await page.goto(`${(await serve(agent)).url}#/rules`);
  const rules = page.getByRole("region", { name: "Firings by rule" }).locator(".rule");
  await eventually(() => texts(rules)).toEqual([
    expect.stringMatching(/^cap .* go to finance. Source: https:.* <= 100 2 denied 2 versions$/),
    expect.stringMatching(/^daily .* Used in the last 24h A-1042 40 of 500$/),
    expect.stringMatching(/^old .* Removed .* 1 denied$/),
  ]);

  await link(rules.first(), "2 denied").click();
  await eventually(titles(page)).toEqual(["After", "Before"]);
  await list(page)
    .getByRole("link", { name: /^After .* 1 denial$/ })
    .click();
  await shows(target(page), 'refund Denied {"order":"A-1042","amount":300}');
  await eventually(isInView(target(page))).toBe(true);

  await link(page, "Rules").click();
  await page.getByText("2 versions").click();
  await link(page.locator(".version", { hasText: "args.amount <= 500" }), "1 denied").click();
  await eventually(titles(page)).toEqual(["Before"]);

  await page.goBack();
  await link(page.getByRole("region", { name: "Rules of desk" }), "1 denied").click();
  await eventually(titles(page)).toEqual(["Delegated"]);
  await list(page)
    .getByRole("link", { name: /^Delegated/ })
    .click();
  await shows(target(page), '"amount":7');
  expect((await timeline(page).innerText()).match(/args.amount <= 5/g)).toHaveLength(1);
  await link(timeline(page), "cap").click();
  await shows(page.locator(".rule[aria-current=true]"), "args.amount <= 5 1 denied");
  await page.goBack();
  await link(page, "Parent run").click();
  await shows(page.getByRole("heading", { level: 1 }), "Delegated");
  await eventually(chips(page)).toEqual(["Rule cap of desk", "Denied", expect.stringMatching(/^Since /)]);

  await link(page, "Rules").click();
  await page.getByLabel("Period").selectOption("Between dates");
  await page.getByLabel("Last day").fill("2001-01-01");
  await eventually(() => texts(page.locator(".counts"))).toEqual(Array(3).fill("Has not fired in this period"));
});

test("the list filters by rule, tool and error, and a step's link keeps the filter", async ({ page }) => {
  const rules = [cap(100), { ...cap(10), id: "small", mode: "warn" as const }];
  const script = [{ calls: [refund(300)] }, "No.", { calls: [lookUp, refund(40)] }, "Done.", { error: "Bad." }];
  const { agent } = shop(script, { rules });
  for (const input of ["Too much", "A little", "Broken"]) await agent.run(input);
  await page.goto((await serve(agent)).url);
  await eventually(() => texts(page.locator(".marks"))).toEqual([
    "The provider refused the request",
    "1 warning",
    "1 denial 1 warning",
  ]);

  await button(page, "Filter").click();
  await page.getByRole("combobox", { name: "Error" }).selectOption("bad_request");
  await eventually(titles(page)).toEqual(["Broken"]);
  await page.getByTitle("Remove this filter").click();
  await page.getByRole("combobox", { name: "Tool" }).fill(" refund ");
  await page.keyboard.press("Enter");
  await eventually(titles(page)).toEqual(["A little", "Too much"]);
  await page.getByRole("combobox", { name: "Rule" }).selectOption("small");
  await page.getByRole("searchbox").fill("little");
  await eventually(titles(page)).toEqual(["A little"]);

  await list(page)
    .getByRole("link", { name: /^A little/ })
    .click();
  await shows(target(page), "Warning");
  await step(page, /get_order/).click();
  await page.getByTitle("A link to this step").first().click();
  await shows(target(page), "get_order");
  await page.reload();
  await eventually(chips(page)).toEqual(["Rule small", "Tool refund"]);
  expect([await page.getByRole("searchbox").inputValue(), await titles(page)()]).toEqual(["little", ["A little"]]);
  await shows(target(page), "get_order");
  expect(`${await page.title()} ${await page.getByRole("main").innerText()}`).not.toMatch(/(run|call|thread)_[0-9a-f]/);

  await link(page, "Its conversation").click();
  await eventually(() => page.locator(".turn").count()).toBe(1);
});

test("search finds words in any order, without accents, and far into the input; the last page has no Older", async ({
  page,
}) => {
  const { agent } = shop(() => "Noted.");
  const far = `${"Well, ".repeat(50)}the teapot leaks`;
  const inputs = ["My dented old kettle", "Ordered at the café", "I don’t want it", far];
  for (const input of [...inputs, ...Array(96).fill("Hello")]) await agent.run(input);
  await page.goto((await serve(agent)).url);
  await link(page, "Older").click();
  await eventually(titles(page)).toContain(inputs[0]);
  expect([(await titles(page)()).length, await link(page, "Older").count()]).toEqual([50, 0]);

  for (const [i, words] of ["kettle dented", "cafe", "don't", "teapot"].entries()) {
    await page.getByRole("searchbox").fill(words);
    await eventually(titles(page)).toEqual([expect.stringContaining(inputs[i]?.slice(0, 20) as string)]);
  }
});

test("a long run that hit a limit has the cause at the top, and in the list", async ({ page }) => {
  const { agent } = shop(lookUps(41), { limits: { steps: 40 } });
  await agent.run("Check every order.");
  await page.goto((await serve(agent)).url);
  await list(page)
    .getByRole("link", { name: /Hit a limit .* Too many steps$/ })
    .click();
  const cause = page.getByRole("region", { name: "Cause" });
  await shows(cause, "Too many steps");
  expect(await isInView(cause)()).toBe(true);
  await link(cause, "Go to the last step").click();
  await shows(target(page), "A-39");
  await eventually(isInView(target(page))).toBe(true);
});

test("a call that was held and then denied shows what its rules saw", async ({ page }) => {
  const { agent } = shop([{ calls: [lookUp, refund(200)] }, "No."]);
  const { id } = await agent.run("Refund \u202e002.");
  await agent.resume(id, { decisions: { call_2: { deny: "Too much." } } });
  await page.goto(`${(await serve(agent)).url}#/runs?run=${id}`);
  await shows(page.locator(".ground-rule", { hasText: "held it" }), "args.amount > 100 Saw args.amount = 200");
  expect(await page.title()).toBe("Refund \\u202e002. · Bylaw");
});

test("the page says why the server refuses its status, and comes back when that ends", async ({ page }) => {
  const own = await tabOfItsOwn(page);
  await own.clock.install();
  const first = await serve(shop([]).agent);
  await own.goto(`${first.url}?agent=support#/rules`);
  const connection = own.getByRole("status", { name: "Connection" });
  const becomes = (text: string) =>
    eventually(() => own.clock.runFor(2000).then(() => connection.innerText())).toBe(text);
  await own.locator(".rule").first().waitFor();

  await first.close();
  const other = await serve(shop([], { name: "other" }).agent, {}, first.port);
  await becomes("Not live");
  await shows(own.getByRole("alert"), '"support"');

  await other.close();
  await serve(shop([]).agent, {}, first.port);
  await becomes("Live");
  await eventually(() => own.locator(".rule").count()).toBe(3);
  expect(await own.getByRole("alert").count()).toBe(0);
});

test("a read that was repeated after a crash is drawn twice", async ({ page }) => {
  const store = sqlite(":memory:");
  await log.append(store, [log.start, log.propose, log.reply, log.begin]);
  const tools = { pay: { description: "Reads", readOnly: true, input: { type: "object" }, run: () => "seen" } };
  const { url } = await serve(agent({ name: "support", model: scripted(["Done."]), store, tools }));
  await page.goto(url);
  await list(page).locator(".entry").click();
  await eventually(() => texts(step(page, /^pay/))).toEqual([
    expect.stringContaining("pay Interrupted"),
    expect.stringContaining("pay Run again"),
  ]);
});
