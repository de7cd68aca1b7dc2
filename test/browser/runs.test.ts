import { scripted } from "bylaw/testing";
import { expect } from "vitest";
import { ACCEPT, lookUp, PRINCIPLE, refund, reject, shop } from "./shop.ts";
import { answer, button, eventually, serve, shows, status, step, test, texts, timeline } from "./support.ts";

test("the list is live, and can be searched and filtered", async ({ page }) => {
  const { agent } = shop(["Yes.", { calls: [lookUp, refund(200)] }]);
  await page.goto((await serve(agent)).url);
  const list = page.getByRole("region", { name: "Runs" });
  const titles = () => texts(list.locator(".entry-title"));
  await shows(list, "No runs yet");
  await agent.run("Has it shipped?");
  await agent.run("Refund 100% & more");
  await eventually(titles).toEqual(["Refund 100% & more", "Has it shipped?"]);

  await page.getByRole("searchbox").fill("100% &");
  await eventually(titles).toEqual(["Refund 100% & more"]);
  await page.getByLabel("Filter by status").selectOption("Done");
  await shows(list, "No run matches");
  await page.getByRole("searchbox").clear();
  await page.reload();
  await eventually(titles).toEqual(["Has it shipped?"]);
});

test("a run is followed as it goes, and its tokens and cost add up", async ({ page }) => {
  let reply = () => {};
  const released = new Promise<void>((resolve) => (reply = resolve));
  const usage = { input: 10_000, output: 1000 };
  const { agent } = shop([{ calls: [lookUp], usage }, () => released.then(() => ({ text: "You paid 240.", usage }))]);
  const { url } = await serve(agent);
  await page.request.post(`${url}api/runs`, { data: { input: "What did I pay?" } });
  await page.goto(url);
  await page.getByRole("link", { name: "What did I pay?" }).click();
  await step(page, /get_order/).click();
  await shows(timeline(page), '"total": 240');
  await shows(status(page), "Running");

  reply();
  await shows(answer(page), "You paid 240.");
  await shows(status(page), "Done");
  await shows(page.locator(".totals"), "Tokens 22K 20K in, 2K out Cost $0.09");
  await shows(step(page, /Asks for 1 call/), "11K $0.045");
});

test("a review shows the draft, the critique, and what the next draft changed", async ({ page }) => {
  const reviewer = scripted([reject("No tool gave a day."), ACCEPT]);
  const { agent } = shop(["It arrives Friday.", "It arrives soon."], { principles: [PRINCIPLE], reviewer });
  const { id } = await agent.run("When?");
  await page.goto(`${(await serve(agent)).url}#/runs?run=${id}`);
  await shows(timeline(page), `Principle ${PRINCIPLE} Critique No tool gave a day. Draft 1 It arrives Friday.`);
  expect([await texts(page.getByRole("deletion")), await texts(page.getByRole("insertion"))]).toEqual([
    ["Friday"],
    ["soon"],
  ]);
  await shows(step(page, /Review of draft 2/), "Accepted");
});

test("an effect shows the rules that it passed, and the values that they saw", async ({ page }) => {
  const { agent } = shop([{ calls: [lookUp, refund(40)] }, "Done."]);
  const { id } = await agent.run("Refund 40.");
  await page.goto(`${(await serve(agent)).url}#/runs?run=${id}`);
  await step(page, /refund/).click();
  await eventually(() => texts(page.locator(".ground-list > li"))).toEqual([
    expect.stringMatching(/^within-total passed.*args.amount.* 40 .*total.* 240/),
    expect.stringMatching(/^refund-once passed/),
    expect.stringMatching(/^large-refund did not apply/),
  ]);
});

test("a request that failed counts as the model's", async ({ page }) => {
  const { agent } = shop([{ error: { status: 529, message: "Overloaded." } }]);
  const { id } = await agent.run("Hello?");
  await page.goto(`${(await serve(agent)).url}#/runs?run=${id}`);
  await shows(page.locator(".failure"), "The provider was unavailable unavailable Overloaded.");
  await shows(page.locator(".totals"), "1 request");
});

test("a long run draws its latest steps, and leads to the one that waits", async ({ page }) => {
  const lookUps = Array.from({ length: 110 }, (_, i) => ({ calls: [{ ...lookUp, args: { order: `A-${i}` } }] }));
  const { agent } = shop([...lookUps, { calls: [refund(200)] }], { limits: { steps: 200 } });
  const { id } = await agent.run("Check every order.");
  await page.goto(`${(await serve(agent)).url}#/runs?run=${id}`);
  const rows = () => timeline(page).locator("[data-row]").count();
  await eventually(rows).toBe(200);

  const isInView = () => button(page, "Approve").evaluate((it) => it.getBoundingClientRect().bottom <= innerHeight);
  for (const _ of ["once", "and again"]) {
    await page.getByRole("link", { name: "Waiting for 1 decision" }).click();
    await eventually(isInView).toBe(true);
  }
  await button(page, "Show earlier steps (22 left)").click();
  await eventually(rows).toBe(222);
  await button(page, "1 notable").click();
  await eventually(rows).toBe(1);
});

test("a gateway run shows which call went to the client, and the chat says why it is closed", async ({ page }) => {
  const tools = { weather: { description: "The weather", run: null } };
  const { agent } = shop([{ calls: [{ tool: "weather" }] }], { tools });
  const { url } = await serve(agent);
  const messages = [{ role: "user", content: "Is it raining?" }];
  const data = { model: "any", messages, tools: [{ type: "function", function: { name: "weather" } }] };
  await page.request.post(`${url}v1/chat/completions`, { data });
  await page.goto(url);
  await page.getByRole("link", { name: "Is it raining? Done Gateway" }).click();
  await shows(step(page, /weather/), "Sent to the client");
  expect(await page.locator(".icon-running").count()).toBe(0);

  await page.getByRole("link", { name: "Chat" }).click();
  await shows(page.getByRole("main"), "Its tool weather has no code here");
});

test("a denial leads to the chart, whose bars are in proportion", async ({ page }) => {
  const tries = (amount: number) => ({ calls: [lookUp, refund(amount)] });
  const { agent } = shop([tries(200), tries(300), "No.", tries(400), "No."]);
  await agent.run("200, please.");
  await agent.run("300, please.");
  const { id } = await agent.run("400, please.");
  await page.goto(`${(await serve(agent)).url}#/runs?run=${id}`);
  await page.getByRole("link", { name: "within-total" }).click();

  await eventually(() => texts(page.locator(".rule"))).toEqual([
    expect.stringMatching(/^within-total .* 2 denied$/),
    expect.stringMatching(/^large-refund .* 1 held$/),
    expect.stringMatching(/^refund-once .* Has not fired in this period$/),
  ]);
  await shows(page.locator(".rule:focus"), "within-total");
  const [denied, held] = await page.locator(".stack span").evaluateAll((bars) => bars.map((bar) => bar.clientWidth));
  expect(denied / held).toBeCloseTo(2, 1);
});
