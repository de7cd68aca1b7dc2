import type { Model } from "bylaw";
import { scripted } from "bylaw/testing";
import { expect, test } from "vitest";
import type { RunList } from "../../src/server/api.ts";
import { Chat } from "./chat.ts";
import { gate, paying, serveBank, TOKENS } from "./support.ts";

const tokens = TOKENS;

test("an operator's chat has reasoning, calls and text, and goes on as a thread", async () => {
  const script = [{ reasoning: "Hm.", text: "One moment.", ...paying(500) }, "That is too much.", "Bye."];
  const { url, model } = await serveBank(script);
  const chat = new Chat(url);
  await chat.sendMessage({ text: "Pay 500." });
  expect([chat.status, chat.lastMessage?.id]).toEqual(["ready", expect.stringMatching(/^run_/)]);
  expect(chat.parts).toMatchObject([
    { type: "reasoning", text: "Hm.", state: "done" },
    { type: "text", text: "One moment." },
    { type: "dynamic-tool", toolName: "balance", state: "output-available", output: 100 },
    { type: "dynamic-tool", toolName: "pay", state: "output-error", input: { amount: 500 } },
    { type: "text", text: "That is too much.", state: "done" },
  ]);
  const file = { type: "file", mediaType: "image/png", url: "data:image/png;base64,AAAA" } as const;
  await chat.sendMessage({ text: "Thanks.", files: [file] });
  expect(model.requests[2]?.messages).toHaveLength(6);
  expect(model.requests[2]?.messages[5]).toMatchObject({ text: "Thanks.", attachments: [{ data: "AAAA" }] });
});

test("a caller's chat waits for an operator's approval, and shows no arguments or results", async () => {
  const { url, as } = await serveBank([{ reasoning: "Hm.", ...paying(60) }, "Paid."], {}, { tokens });
  const chat = new Chat(url, "ada");
  const sending = chat.sendMessage({ text: "Pay 60." });
  const pending = { type: "data-pending", id: "pending", data: [{ call: "call_2", tool: "pay", kind: "approval" }] };
  await expect.poll(() => chat.parts?.at(-1), { timeout: 30_000 }).toEqual(pending);
  await as("olga").post(`/api/runs/${chat.lastMessage?.id}/decisions`, { decisions: { call_2: { approve: true } } });
  await sending;
  expect(chat.parts).toMatchObject([
    { toolName: "balance", state: "output-available", output: null },
    { toolName: "pay", state: "output-available", output: null },
    { type: "data-pending", data: [] },
    { type: "text", text: "Paid." },
  ]);
  expect(JSON.stringify(chat.parts)).not.toMatch(/amount|receipt/);
});

test("a page that is loaded again joins the answer in progress", async () => {
  const answer = gate("Paid in full.");
  const { url, get } = await serveBank([paying(10), answer.step]);
  const first = new Chat(url);
  const sending = first.sendMessage({ text: "Pay 10." });
  await answer.reached;
  await first.stop();
  await sending;

  const again = new Chat(url);
  const resuming = again.resumeStream();
  await expect.poll(() => again.parts?.length, { timeout: 30_000 }).toBe(2);
  answer.open();
  await resuming;
  expect(again.parts).toMatchObject([{ output: 100 }, { output: { receipt: 1 } }, { text: "Paid in full." }]);
  expect((await get<RunList>("/api/runs")).body.runs).toMatchObject([{ status: "done", thread: "chat-1" }]);

  const later = new Chat(url);
  await later.resumeStream();
  expect([later.status, later.messages]).toEqual(["ready", []]);
});

test("text of a reply that was given up is marked as withdrawn", async () => {
  const model: Model[] = [scripted([{ text: "Half an ans", error: "Overloaded." }]), scripted(["A whole answer."])];
  const chat = new Chat((await serveBank([], { model })).url);
  await chat.sendMessage({ text: "Hi" });
  expect(chat.parts).toMatchObject([
    { text: "Half an ans", providerMetadata: { bylaw: { withdrawn: true } } },
    { text: "A whole answer.", providerMetadata: undefined },
  ]);
});

test("a run that fails is the chat's error", async () => {
  const chat = new Chat((await serveBank([{ error: "No such model." }])).url);
  await chat.sendMessage({ text: "Hi" });
  expect([chat.status, chat.error?.message]).toEqual(["error", "No such model. (bad_request)"]);
});

test.each([
  [{ messages: [] }, "id: must be a name"],
  [{ id: "c", messages: [{ role: "assistant", parts: [] }] }, 'is "user"'],
  [{ id: "c", messages: [{ role: "user", parts: [{ type: "file", url: "cat.png" }] }] }, "data: URL"],
])("refuses %j", async (sent, message) => {
  const { status, body } = await (await serveBank([])).post("/api/chat", sent);
  expect([status, body.error?.message]).toEqual([400, expect.stringContaining(message)]);
});
