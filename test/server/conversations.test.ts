// `GET /api/conversation`.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { agent, tool } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import type { Entry } from "../../src/log/conversation.ts";
import type { Conversation, RunList } from "../../src/server/api.ts";
import { folderWith } from "../agent-file/support.ts";
import { connect, overHttp } from "../mcp-proxy/support.ts";
import { bank, type client, host, paying, serveBank, TOKENS } from "./support.ts";

type Client = Pick<ReturnType<typeof client>, "get" | "send">;

async function read({ get }: Client, query: Record<string, string | undefined>) {
  return (await get<Conversation>(`/api/conversation?${new URLSearchParams(query as Record<string, string>)}`)).body;
}

function line(entry: Entry): string {
  if (entry.kind === "call") return `${entry.tool} ${entry.outcome} ${entry.rule ?? entry.result ?? ""}`.trim();
  if (entry.kind === "decision") return `${entry.tool}: ${entry.choice} by ${entry.by}`;
  if (entry.kind === "failure") return `${entry.status}: ${entry.error.message}`;
  return "text" in entry ? `${entry.state ?? entry.kind}: ${entry.text}` : entry.kind;
}
const lines = ({ turns }: Conversation) => turns.map(({ entries }) => entries.map(line));

/** Sends a request to the gateway, and gives the messages with the reply added. */
async function complete({ send }: Client, messages: object[]) {
  const tools = [{ type: "function", function: { name: "weather", parameters: { type: "object" } } }];
  const body = JSON.stringify({ model: "any", messages, tools, user: "ada" });
  const { choices } = await (await send("/v1/chat/completions", { method: "POST", body })).json();
  const { message } = choices[0];
  const results = (message.tool_calls ?? []).map(({ id }) => ({ role: "tool", tool_call_id: id, content: "Sunny" }));
  return [...messages, message, ...results];
}
const user = (content: string) => ({ role: "user", content });
const weather = { calls: [{ tool: "weather" }] };
const serveGateway = (script: Parameters<typeof scripted>[0]) =>
  host(
    agent({
      model: scripted(script),
      store: sqlite(":memory:"),
      tools: { weather: { description: "The weather", readOnly: true } },
    }),
  );
const latestRun = async ({ get }: Client) => (await get<RunList>("/api/runs")).body.runs[0]?.id;

test("a thread has its messages, denials, questions, decisions and failures, in order", async () => {
  const rules = [
    { id: "within-balance", on: "pay", require: 'args.amount <= last("balance")' },
    { id: "agrees", on: "pay", confirm: "Pay {{ args.amount }}?" },
    { id: "polite", on: "$answer", require: '!answer.contains("Duh")' },
  ];
  const pay = (amount: number) => ({ calls: [{ tool: "pay", args: { amount } }] });
  const script = [
    { text: "Let me see.", ...paying(500) },
    pay(60),
    pay(40),
    "Duh.",
    "Paid.",
    { error: { status: 401, message: "No model." } },
  ];
  const { as } = await serveBank(script, { rules }, { tokens: TOKENS });
  const [ada, olga] = [as("ada"), as("olga")];
  const attachments = [{ mediaType: "image/png", data: "AAAA", name: "bill.png" }];
  const { id } = await ada.run("Pay this.", { thread: "t", attachments });
  for (const input of ["Only 40.", "yes", "Thanks."]) await ada.run(input, { thread: "t" });

  const found = await read(olga, { run: id });
  expect(lines(found)).toEqual([
    [
      ...["user: Pay this.", "remark: Let me see.", "balance ok 100", "pay denied within-balance"],
      ...["pay denied agrees", "question: Pay 60?", "pay: deny by ada", "user: Only 40."],
      ...['pay ok {"receipt":1}', "question: Pay 40?", "pay: confirm by ada", "rejected: Duh.", "assistant: Paid."],
    ],
    ["user: Thanks.", "failed: No model."],
  ]);
  expect(found.turns[0]?.entries[0]).toMatchObject({ attachments: ["bill.png"] });
  expect(await read(olga, { name: found.turns[0]?.runs[0]?.thread })).toEqual(found);
  expect((await ada.get("/api/conversation?name=t")).status).toBe(403);
});

test("an answer that the model's limit cut off is shown as far as it got", async () => {
  const served = await serveBank([{ text: "Once upon", stop: "length" }]);
  const { id } = await served.run("A story.");
  expect(lines(await read(served, { run: id }))).toEqual([
    ["user: A story.", "stopped: Once upon", expect.stringMatching(/^limit: /)],
  ]);
});

test("pages back and forth through a long thread", async () => {
  const served = await serveBank(() => "Yes.");
  const ids: string[] = [];
  for (let i = 0; i < 25; i++) ids.push((await served.agent.run(`${i}`, { thread: "t", context: { i } })).id);
  const runsIn = ({ turns }: Conversation) => turns.flatMap(({ runs }) => runs.map(({ id }) => id));

  const latest = await read(served, { name: "t" });
  const earlier = await read(served, { before: latest.earlier });
  expect([runsIn(earlier), runsIn(latest)]).toEqual([ids.slice(0, 5), ids.slice(5)]);
  expect([earlier.earlier, latest.later, latest.context]).toEqual([undefined, undefined, { i: 24 }]);
  const around = await read(served, { run: ids[2] });
  expect([runsIn(around), around.later]).toEqual([ids.slice(0, 11), ids[11]]);
  expect(await read(served, { name: "other" })).toEqual({ turns: [] });
  expect((await read(served, {})).error?.code).toBe("invalid_argument");
  expect((await read(served, { before: "1:gone" })).error?.code).toBe("run_not_found");
});

test("a page is small, however large its messages, results and turns are", async () => {
  const huge = "x".repeat(200_000);
  const tools = { dump: tool({ description: "Dumps", readOnly: true, run: () => huge.slice(0, 5000) }) };
  const calls = Array.from({ length: 60 }, (_, i) => ({ tool: "dump", args: { i } }));
  const served = await serveBank([{ calls }, huge], { tools, rules: [], limits: { calls: 100 } });
  await served.run(huge, { thread: "t" });
  const found = await read(served, { name: "t" });
  const entries = found.turns[0]?.entries ?? [];
  expect([entries[0], entries[1], entries.at(-1)]).toMatchObject([
    { kind: "user", isCut: true },
    { kind: "gap", count: 23 },
    { kind: "assistant", isCut: true },
  ]);
  expect(JSON.stringify(found).length).toBeLessThan(100_000);
});

test("a thread of any name is found, and only by its own agent", async () => {
  const store = sqlite(":memory:");
  const served = await host(["one", "two"].map((name) => bank(() => `From ${name}.`, { name, store }).agent));
  for (const thread of ["..", "a/b?c#d%2F &+é"]) {
    const { id } = await served.run("Hi.", { agent: "two", thread });
    expect(lines(await read(served, { agent: "two", name: thread }))).toEqual([["user: Hi.", "assistant: From two."]]);
    expect((await read(served, { agent: "two", run: id })).turns[0]?.runs[0]?.thread).toBe(thread);
    for (const name of [thread, `/two/${thread}`])
      expect(lines(await read(served, { agent: "one", name }))).toEqual([]);
    expect((await read(served, { agent: "one", run: id })).error?.code).toBe("run_not_found");
  }
});

test("a conversation is listed by what it opened with, after any greeting", async () => {
  const served = await serveBank(() => "Yes.", { store: sqlite(":memory:") });
  const threads = { a: ["Hi!", "The lamp flickers.", "Yes please, do.", "Thanks"], b: ["Refund", "Thanks"] };
  for (const [thread, inputs] of Object.entries(threads))
    for (const input of inputs) await served.run(input, { thread });
  expect((await served.get<RunList>("/api/runs?latest=true")).body.runs).toMatchObject([
    { input: "Thanks", title: "Refund" },
    { input: "Thanks", title: "The lamp flickers." },
  ]);
});

test("the gateway's requests make turns, with each message once and the client's results on their calls", async () => {
  const served = await serveGateway([weather, weather, "Sunny.", "Bye.", "Farewell.", "No rain."]);
  const brought = [user("Hi."), { role: "assistant", content: "Hello." }, user("Weather?")];
  const answered = await complete(served, await complete(served, await complete(served, brought)));
  await complete(served, [...answered, user("Thanks.")]);
  await complete(served, [...answered, user("Thanks.")]);
  const thanked = await latestRun(served);
  const start = [
    ["user: Hi.", "assistant: Hello."],
    ["user: Weather?", 'weather ok "Sunny"', 'weather ok "Sunny"', "assistant: Sunny."],
  ];
  const found = await read(served, { run: thanked });
  expect(lines(found)).toEqual([...start, ["user: Thanks.", "assistant: Bye.", "again", "assistant: Farewell."]]);
  expect(found.turns.map(({ runs }) => runs.length)).toEqual([0, 3, 2]);

  // The user edits their last message.
  await complete(served, [...answered, user("Rain?")]);
  const pages = [await read(served, { name: found.turns[1]?.runs[0]?.thread, limit: "1" })];
  while (pages[0]?.earlier) pages.unshift(await read(served, { before: pages[0].earlier, limit: "1" }));
  expect(pages.flatMap(lines)).toEqual([...start, ["user: Rain?", "assistant: No rain."]]);
  expect(pages[1]?.turns[0]?.abandoned).toMatchObject([{ input: "Thanks." }, { id: thanked }]);
  expect(lines(await read(served, { run: thanked }))).toEqual(lines(found));
});

test("an MCP connection has each call once, also one made while another waits", async () => {
  const served = await serveBank([], { store: sqlite(":memory:") });
  const { call } = await connect(overHttp(`${served.url}/mcp`));
  await call("balance");
  const paying = call("pay", { amount: 60 });
  await expect.poll(async () => (await served.get<RunList>("/api/runs?status=paused")).body.runs).toHaveLength(1);
  const id = await latestRun(served);
  await call("balance");
  await served.post(`/api/runs/${id}/decisions`, { decisions: { call_2: { approve: true, by: "olga" } } });
  await paying;
  await call("balance");
  expect(lines(await read(served, { run: id })).map(([first]) => first)).toEqual([
    "balance ok 100",
    'pay ok {"receipt":1}',
    "balance ok 100",
    "balance ok 100",
  ]);
});

test("a check has the conversation that it was given", async () => {
  const served = await serveBank([], { store: sqlite(":memory:") });
  const messages = [user("Hi."), { role: "assistant", content: "Hello." }, user("Pay.")];
  await served.post("/api/check", { tool: "pay", args: { amount: 5 }, messages });
  expect(lines(await read(served, { run: await latestRun(served) }))).toEqual([
    ["user: Hi.", "assistant: Hello."],
    ["user: Pay.", "pay denied within-balance"],
  ]);
});

test.for(["1", "2-office", "3-teller", "4-treasurer"])(
  "every run in format %s is in its conversation",
  async (name) => {
    const file = join(folderWith(), "runs.db");
    copyFileSync(new URL(`../stores/fixtures/format-${name}.db`, import.meta.url), file);
    const served = await serveBank([], { store: sqlite(file) });
    const { runs } = (await served.get<RunList>("/api/runs")).body;
    expect(runs).not.toEqual([]);
    for (const { id, kind, input } of runs) {
      const turn = (await read(served, { run: id })).turns.find((each) => each.runs.some((run) => run.id === id));
      expect(turn?.entries[0]).toMatchObject(kind === "mcp" ? { kind: "call" } : { kind: "user", text: input });
    }
  },
);
