// An answer that is stopped halfway, or joined halfway.
import { type AgentOptions, agent } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import type { Conversation, RunList, StreamEvent } from "../../src/server/api.ts";
import { serve as strict } from "../testing/support.ts";
import { Chat } from "./chat.ts";
import { bank, gate, serveBank, TOKENS } from "./support.ts";
import { writer } from "./writer.ts";

const NOTE = expect.stringContaining("Your last reply was stopped before it was finished.");
const reply = (text: string) => ({ role: "assistant", parts: [{ type: "text", text }] });
const textEvents = (events: StreamEvent[]) => events.filter(({ type }) => type.startsWith("text."));

async function stopAfter(written: string, options: Partial<AgentOptions> = {}) {
  const { model, write, requests } = writer(["Blue."]);
  const served = await serveBank([], { model, ...options });
  const { id } = await served.start("Tell me a story.", { thread: "t" });
  await write(written);
  await served.post(`/api/runs/${id}/cancel`);
  const { events } = (await served.get(`/api/runs/${id}`)).body;
  await served.run("What colour is the sky?", { thread: "t" });
  return { ...served, stored: JSON.stringify(events), messages: requests[0]?.messages };
}

test("a stopped answer keeps its text, for the reader and for the model", async () => {
  const { get, messages } = await stopAfter("Once upon a ");
  expect((await get<Conversation>("/api/conversation?name=t")).body.turns[0]?.entries).toMatchObject([
    { kind: "user" },
    { kind: "assistant", text: "Once upon a ", state: "stopped" },
    { kind: "failure", status: "aborted" },
  ]);
  expect(messages).toEqual([
    { role: "user", text: "Tell me a story." },
    reply("Once upon a "),
    { role: "user", text: NOTE },
    { role: "user", text: "What colour is the sky?" },
  ]);
});

test("text that was held for review is not kept", async () => {
  const reviewer = scripted([JSON.stringify({ acceptable: true, principle: null, critique: null })]);
  const { stored, messages } = await stopAfter("It comes on Friday.", { reviewer, principles: ["Promise no date."] });
  expect(stored).not.toContain("Friday");
  expect(messages?.[1]).toEqual(reply("…"));
});

test("the start of a card number that redaction held back is not kept", async () => {
  const { stored, messages } = await stopAfter("Your card is 4242 4242 4242", { redact: ["card"] });
  expect(stored).not.toContain("4242 ");
  expect(messages?.[1]).toEqual(reply(expect.stringMatching(/^Your card is ?$/)));
});

test("the gateway keeps what a client had got when it left", async () => {
  const { model, write } = writer();
  const { send, get, reaches } = await serveBank([], { model, store: sqlite(":memory:") });
  const leaving = new AbortController();
  const body = JSON.stringify({ model: "any", stream: true, messages: [{ role: "user", content: "A story." }] });
  await Promise.all([send("/v1/chat/completions", { method: "POST", body, signal: leaving.signal }), write("Once ")]);
  leaving.abort();
  const { id } = await reaches(`${(await get<RunList>("/api/runs")).body.runs[0]?.id}`, "aborted");
  const { turns } = (await get<Conversation>(`/api/conversation?run=${id}`)).body;
  expect(turns[0]?.entries[1]).toMatchObject({ text: "Once ", state: "stopped" });
});

test("a run that another process cancels has its question answered too", async () => {
  const store = sqlite(":memory:");
  const held = gate("Too late.");
  const running = bank([held.step], { store }).agent.run("Tell me a story.", { thread: "t" });
  await held.reached;
  const other = bank(["Blue."], { store });
  await other.agent.cancel(`${(await store.listRuns())[0]?.id}`);
  held.open();
  await running;
  await other.agent.run("What colour is the sky?", { thread: "t" });
  expect(other.model.requests[0]?.messages.map(({ role }) => role)).toEqual(["user", "assistant", "user", "user"]);
});

test.for([
  "openai",
  "openai-chat",
  "anthropic:claude-sonnet-5-5",
  "gemini",
  "mistral",
  "deepseek",
  "qianfan-v1",
] as const)("%s gets a reply between the two questions, after all that it was sent before", async (provider) => {
  const held = gate("Too late.");
  const server = await strict(provider, [{ reasoning: "Hm.", text: "Hello." }, held.step, "Blue."]);
  const teller = agent({ model: server.model });
  await teller.run("Hi.", { thread: "t" });
  const stop = new AbortController();
  const running = teller.run("Tell me a story.", { thread: "t", signal: stop.signal });
  await held.reached;
  stop.abort();
  await running;
  expect(await teller.run("What colour is the sky?", { thread: "t" })).toMatchObject({ text: "Blue." });
  const [, before, after] = server.requests.map(({ body }) => (body.messages ?? body.input) as object[]);
  const plain = (items?: object[]) =>
    JSON.stringify(items, (key, value) => (key === "cache_control" ? undefined : value));
  expect(plain(after?.slice(0, before?.length))).toBe(plain(before));
  expect(after?.[before?.length ?? 0]).toMatchObject({ role: "assistant" });
});

test("whoever joins or reconnects during an answer gets its text so far, once", async () => {
  const { model, write, end } = writer();
  const { as, url } = await serveBank([], { model }, { tokens: TOKENS });
  const { id } = await as("ada").start("Tell me a story.", { thread: "chat-1" });
  await write("Once ");
  const first = await as("ada").events(`/api/runs/${id}/events`);
  expect(textEvents(await first.until("text.delta")).at(-1)).toMatchObject({ text: "Once " });
  first.leave();
  await write("upon ");

  const again = await as("ada").events(`/api/runs/${id}/events`, { headers: { "last-event-id": "0" } });
  const read = await again.until("text.delta");
  const chat = new Chat(url, "ada");
  const resuming = chat.resumeStream();
  await expect.poll(() => chat.parts).toMatchObject([{ text: "Once upon " }]);
  await write("a time.");
  end();
  await resuming;
  expect(chat.parts).toMatchObject([{ text: "Once upon a time." }]);
  expect(textEvents([...read, ...(await again.rest())])).toEqual([
    { type: "text.reset", run: id },
    { type: "text.delta", run: id, text: "Once upon " },
    { type: "text.delta", run: id, text: "a time." },
  ]);
});
