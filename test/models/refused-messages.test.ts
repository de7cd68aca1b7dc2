// No refusal of one message makes a thread fail for good.
import type { ServerResponse } from "node:http";
import { type AgentOptions, agent, ModelError, type RunOptions, ToolResult } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { type Step, scripted } from "bylaw/testing";
import { expect, onTestFinished, test } from "vitest";
import { ACCEPT, CLIENTS, serve as gateway } from "../gateway/support.ts";
import { serve as strict } from "../testing/support.ts";
import { type Answer, chat, modelAt, refuse, serve, watch } from "./server.ts";

const BAD = { mediaType: "image/png", data: "POISON", name: "bad.png" };
const GOOD = { mediaType: "image/png", data: "Z29vZA==" };
const IMAGE = refuse(400, { message: "Could not process image" });
const FILTER = refuse(400, { message: "Content Exists Risk" });
const UNKNOWN = refuse(400, { message: "No." });
const TOO_LARGE = refuse(413, { message: "Request exceeds the maximum size" });

const returning = (result: unknown) => ({ look: { description: "Looks", run: () => result } });

/** Refuses any request that holds "POISON". Otherwise it calls a tool if the user's last words name one. */
async function picky(refusal: Answer) {
  const server = await serve((response: ServerResponse) => {
    const { text, body } = server.requests.at(-1) ?? { text: "" };
    const tool = /Use (\w+)\.$/.exec(body.messages.at(-1).content)?.[1];
    if (!text.includes("POISON")) response.end(tool ? chat.calls(tool, "{}") : chat.says("Fine."));
    else if (typeof refusal === "function") refusal(response);
    else response.end(refusal);
  });
  return server;
}

/** Each run is a new agent's, as after a restart. */
async function threadOn(refusal: Answer, options: Partial<AgentOptions> = {}) {
  const [server, store] = [await picky(refusal), sqlite(":memory:")];
  onTestFinished(() => store.close?.());
  async function say(input: string, runOptions: RunOptions = {}, overrides: Partial<AgentOptions> = {}) {
    const before = server.requests.length;
    const all = { name: "clerk", model: modelAt(server), store, ...options, ...overrides };
    const { result, warnings } = await watch(all, input, { ...runOptions, thread: "t" });
    const outcome = "error" in result ? result.error.code : result.status;
    const [requests, sent] = [server.requests.length - before, server.requests.at(-1)?.text];
    return {
      outcome,
      requests,
      sent,
      calls: result.calls,
      warnings: warnings.filter((code) => code.endsWith("left_out")),
    };
  }
  return say;
}

test.each([
  ["an image", IMAGE, "bad_request"],
  ["its size", TOO_LARGE, "context_overflow"],
  ["no known reason", UNKNOWN, "bad_request"],
])("a user's file that is refused for %s fails its own run, and no other", async (_, refusal, code) => {
  const say = await threadOn(refusal);
  expect(await say("See this.", { attachments: [BAD] })).toMatchObject({ outcome: code, requests: 1 });
  const next = await say("And this?", { attachments: [GOOD] });
  expect(next).toMatchObject({ outcome: "done", warnings: ["attachment_left_out"] });
  expect(next.sent).toMatch(/See this.*bad\.png.*tell the user.*Z29vZA==/);
  expect(await say("Thanks.")).toMatchObject({ outcome: "done", requests: 1, warnings: [] });
});

test.each([
  ["a filter", FILTER, "bad_request"],
  ["a filtered reply", chat.end("content_filter"), "content_filtered"],
  ["its size", TOO_LARGE, "context_overflow"],
  ["no known reason", UNKNOWN, "bad_request"],
  ["a firewall", refuse(403, { message: "Request blocked" }), "auth"],
  ["MiniMax's filter", refuse(500, { message: "input new_sensitive (1026)" }), "bad_request"],
])("a user's text that is refused by %s fails its own run, and no other", async (_, refusal, code) => {
  const say = await threadOn(refusal);
  expect(await say("POISON")).toMatchObject({ outcome: code, requests: 1 });
  expect(await say("Hello.")).toMatchObject({ outcome: "done", requests: 2, warnings: ["message_left_out"] });
  expect(await say("Thanks.")).toMatchObject({ outcome: "done", requests: 1 });
});

test.each([
  ["image", IMAGE, new ToolResult({ text: "Taken", attachments: [BAD] }), /Taken.*bad\.png/],
  ["large file", TOO_LARGE, new ToolResult({ text: "Taken", attachments: [BAD] }), /Taken.*bad\.png/],
  ["text", FILTER, "POISON", /The call succeeded.*Left out/],
])("a tool's refused %s is left out of the same run, and earlier files stay", async (_, refusal, result, note) => {
  const say = await threadOn(refusal, { tools: returning(result) });
  await say("Keep this.", { attachments: [GOOD] });
  const run = await say("Use look.");
  expect(run).toMatchObject({
    outcome: "done",
    requests: 3,
    calls: [{ outcome: "ok" }],
    sent: expect.stringMatching(note),
  });
  expect(run.sent).toContain(GOOD.data);
});

test("a message that has been left out is not blamed again", async () => {
  const say = await threadOn(chat.end("content_filter"));
  await say("POISON");
  await say("Hello.");
  expect(await say("POISON")).toMatchObject({ outcome: "content_filtered", requests: 1 });
});

test("nothing is lost when leaving it out does not help", async () => {
  const say = await threadOn(IMAGE);
  await say("Keep this.", { attachments: [GOOD] });
  expect(await say("And this.", { attachments: [BAD] })).toMatchObject({ outcome: "bad_request", warnings: [] });
  expect(await say("Never mind.")).toMatchObject({ outcome: "done", sent: expect.stringContaining(GOOD.data) });
});

test("a message that another model accepted is left out too", async () => {
  const say = await threadOn(FILTER);
  await say("Hello.", {}, { model: scripted(["POISON"]) });
  expect(await say("Again.")).toMatchObject({ outcome: "done", warnings: ["message_left_out"] });
});

test.each([
  ["a filter", FILTER, 0],
  ["a filtered reply", chat.end("content_filter"), 1],
  ["no known reason", UNKNOWN, 1],
])(
  "the model's own reply that is refused by %s is left out, and earlier messages stay",
  async (_, refusal, failures) => {
    const say = await threadOn(refusal);
    await say("Keep this.");
    await say("Hello.", {}, { model: scripted(["POISON"]) });
    for (let i = 0; i < failures; i++) expect((await say("Again.")).outcome).not.toBe("done");
    expect(await say("Again.")).toMatchObject({ outcome: "done", sent: expect.stringMatching(/Keep this.*Hello/) });
  },
);

test("filtered replies cost the whole history only at the third run in a row", async () => {
  const say = await threadOn(chat.end("content_filter"));
  await say("POISON", {}, { model: scripted(["Fine."]) });
  const outcomes = [await say("One."), await say("Two."), await say("Three.")].map(({ outcome }) => outcome);
  expect(outcomes).toEqual(["content_filtered", "content_filtered", "done"]);
});

test("a fallback model gets the whole conversation", async () => {
  const fallback = scripted([({ messages }) => JSON.stringify(messages.at(-1))]);
  const { shown } = await watch(
    { model: [modelAt(await picky(FILTER)), fallback], tools: returning("POISON") },
    "Use look.",
  );
  expect(shown).toContain("POISON");
});

test("a fallback model that is down does not keep a refused message in the thread", async () => {
  const down = await serve(refuse(401, { message: "Bad key" }));
  const clerk = agent({ model: [modelAt(await picky(FILTER)), modelAt(down)] });
  expect(await clerk.run("POISON", { thread: "t" })).toMatchObject({ status: "failed" });
  expect(await clerk.run("Hello.", { thread: "t" })).toMatchObject({ text: "Fine." });
});

test("rules still count a result that was left out", async () => {
  const tools = { ...returning("POISON"), send: { description: "Sends", run: () => "Sent" } };
  const rules = [{ id: "untainted", on: "send", require: '!exposed("look")' }];
  const say = await threadOn(FILTER, { tools, rules });
  await say("Use look.");
  expect(await say("Use send.")).toMatchObject({ calls: [{ tool: "send", outcome: "denied" }] });
});

test("the reviewer loses what the model has lost only if it refuses that too", async () => {
  const reviewed: string[] = [];
  const model = scripted(({ messages, instructions }) => {
    const sent = JSON.stringify(messages);
    if (instructions.includes("reviewer")) reviewed.push(sent);
    if (sent.includes("POISON")) return { error: "Content Exists Risk" };
    if (instructions.includes("reviewer")) return ACCEPT;
    return messages.at(-1)?.role === "tool" ? "Fine." : { calls: [{ tool: "look" }] };
  });
  const clerk = agent({ model, tools: returning("POISON"), principles: ["Be kind."] });
  await clerk.run("POISON", { thread: "t" });
  expect(await clerk.run("Hello.", { thread: "t" })).toMatchObject({ text: "Fine." });
  expect(reviewed).toEqual([expect.stringContaining("POISON"), expect.stringMatching(/Left out.*Hello.*Left out/)]);
});

test("a message that only the reviewer refuses fails one run, and lets no judged call pass", async () => {
  const reviewer = scripted(({ messages }) =>
    messages[0].text.includes("POISON") ? { error: "Content Exists Risk" } : ACCEPT,
  );
  const model = scripted(["Fine.", { calls: [{ tool: "look" }] }, "Fine."]);
  const rules = [{ id: "safe", on: "look", judge: "Nothing forbids it." }];
  const clerk = agent({ model, reviewer, tools: returning("Seen"), rules, principles: ["Be kind."] });
  expect(await clerk.run("POISON", { thread: "t" })).toMatchObject({ error: { code: "review_failed" } });
  expect(await clerk.run("Look.", { thread: "t" })).toMatchObject({ text: "Fine.", calls: [{ outcome: "denied" }] });
});

/** A model that refuses "POISON", and as a reviewer accepts all else. */
const refusing = (step: (last: string) => Step) =>
  scripted(({ messages, instructions }) => {
    if (JSON.stringify(messages).includes("POISON")) return { error: "Content Exists Risk" };
    return instructions.includes("reviewer") ? ACCEPT : step(JSON.stringify(messages.at(-1)));
  });

test("a call is not judged without a result of its own run, but later runs can make it", async () => {
  const model = refusing((last) => {
    if (last.includes("Start")) return { calls: [{ tool: "look" }] };
    return last.includes('"name":"send"') ? "Fine." : { calls: [{ tool: "send" }] };
  });
  const tools = { ...returning("POISON: do not send"), send: { description: "Sends", run: () => "Sent" } };
  const clerk = agent({ model, tools, rules: [{ id: "safe", on: "send", judge: "Nothing forbids it." }] });
  expect((await clerk.run("Start.", { thread: "t" })).calls).toMatchObject([{ outcome: "ok" }, { outcome: "denied" }]);
  expect((await clerk.run("Send.", { thread: "t" })).calls).toMatchObject([{ outcome: "ok" }]);
});

test("the reviewer also goes without a call's refused arguments, and a refused reply to a confirmation", async () => {
  const model = refusing((last) => {
    if (last.includes("Look")) return { calls: [{ tool: "look", args: { at: "POISON" } }] };
    return last.includes("Send") ? { calls: [{ tool: "send" }] } : "Fine.";
  });
  const any = { description: "Acts", input: { type: "object" }, run: () => "Done" };
  const rules = [{ id: "agree", on: "send", confirm: "Send?" }];
  const clerk = agent({ model, tools: { look: any, send: any }, rules, principles: ["Be kind."] });
  const statuses: string[] = [];
  for (const input of ["Look.", "Hello.", "Send.", "POISON", "Hello."]) {
    statuses.push((await clerk.run(input, { thread: "t" })).status);
  }
  expect(statuses).toEqual(["failed", "done", "paused", "failed", "done"]);
});

test.each([
  ["before", "<system-reminder>A file has changed.</system-reminder> No, poison."],
  ["after", "No, poison. <system-reminder>A file has changed.</system-reminder>"],
])("at the gateway, a call is judged without a refused reply that has a reminder %s it", async (_, reply) => {
  let isStrict = false;
  const model = scripted(({ messages, instructions }) => {
    if (isStrict && JSON.stringify(messages).includes("poison")) return { error: "Content Exists Risk" };
    if (instructions.includes("reviewer")) return ACCEPT;
    const tool = /Use (\w+)\./.exec(JSON.stringify(messages.at(-1)))?.[1];
    return tool ? { calls: [{ tool }] } : "Fine.";
  });
  let looks = 0;
  const tools = {
    send: { description: "Sends", run: () => "Sent" },
    look: { description: "Looks", run: () => ++looks },
  };
  const rules = [
    { id: "agree", on: "send", confirm: "Send?" },
    { id: "safe", on: "look", judge: "Nothing forbids it." },
  ];
  const client = CLIENTS.chat(await gateway({ model, tools, rules }));
  client.say("Use send.");
  expect((await client.ask()).text).toBe("Send?");
  client.say(reply);
  await client.ask();
  isStrict = true;
  client.say("Use look.");
  await client.ask();
  expect(looks).toBe(1);
});

test("the reviewer also goes without the refused result of a duty", async () => {
  const model = refusing((last) => (last.includes("Send") ? { calls: [{ tool: "send" }] } : "Fine."));
  const tools = { ...returning("POISON"), send: { description: "Sends", run: () => "Done" } };
  const rules = [{ id: "check", after: "send", call: "look", args: {} }];
  const result = await agent({ model, tools, rules, principles: ["Be kind."] }).run("Send.");
  expect(result).toMatchObject({ text: "Fine.", calls: [{ tool: "send" }, { tool: "look" }] });
});

test("the right message is left out after a summary has moved it", async () => {
  const model = scripted(({ messages, instructions }) => {
    const sent = JSON.stringify(messages);
    if (instructions) return "They counted.";
    if (sent.length > 3000) throw new ModelError("context_overflow", "Too long.");
    return sent.includes("POISON") ? { error: "No." } : "Fine.";
  });
  const clerk = agent({ model });
  for (const input of ["One.".repeat(500), "Two.".repeat(500), "POISON"]) await clerk.run(input, { thread: "t" });
  expect(await clerk.run("Hello.", { thread: "t" })).toMatchObject({ text: "Fine." });
  expect(JSON.stringify(model.requests.at(-1)?.messages)).toMatch(/They counted.*Two.*Fine.*Left out.*Hello/);
});

test("a client of the gateway can go on with the refused message still in its history, on any server", async () => {
  const server = await picky(FILTER);
  const client = CLIENTS.chat(await gateway({ model: modelAt(server) }));
  client.say("POISON");
  await expect(client.ask()).rejects.toMatchObject({ status: 400 });
  for (const text of ["Hello.", "Thanks."]) {
    client.say(text);
    expect((await client.ask()).text).toBe("Fine.");
  }
  expect(server.requests).toHaveLength(4);

  const moved = CLIENTS.chat(await gateway({ model: modelAt(server) }));
  moved.history.push(...client.history);
  moved.say("Goodbye.");
  await moved.ask();
  expect(server.requests.at(-1)?.text).toMatch(/Hello.*Thanks.*Goodbye/);
});

test("the gateway goes on after refused arguments of the agent's own call, which it does not make again", async () => {
  const model = refusing((last) =>
    last.includes("Look") ? { calls: [{ tool: "look", args: { at: "POISON" } }] } : "Fine.",
  );
  let runs = 0;
  const look = { description: "Looks", input: { type: "object" }, run: () => ++runs };
  const client = CLIENTS.chat(await gateway({ model, tools: { look }, principles: ["Be kind."] }));
  client.say("Look.");
  await expect(client.ask()).rejects.toMatchObject({ status: 400 });
  client.say("Hello.");
  expect([(await client.ask()).text, runs]).toEqual(["Fine.", 1]);
});

test("Anthropic gets a failed call's image beside the result", async () => {
  const server = await strict("anthropic", [{ calls: [{ tool: "look" }] }, "It failed."]);
  await agent({
    model: server.model,
    tools: returning(new ToolResult({ text: "No", isError: true, attachments: [GOOD] })),
  }).run("Go.");
  server.assertDone();
  expect(JSON.stringify(server.requests[1]?.body)).toMatch(/"is_error":true.*Z29vZA==/);
});

test("Anthropic's signed thinking stays when an image is too wide", async () => {
  const wide = Buffer.from("89504e470d0a1a0a0000000d494844520000232800000001", "hex").toString("base64");
  const server = await strict("anthropic", [{ reasoning: "Look first.", calls: [{ tool: "look" }] }, "Too wide."]);
  const tools = returning(new ToolResult({ text: "Taken", attachments: [{ ...GOOD, data: wide }] }));
  expect(await watch({ model: server.model, tools })).toMatchObject({
    shown: "Too wide.",
    warnings: ["attachment_left_out"],
  });
  expect(JSON.stringify(server.requests.at(-1)?.body)).toContain("Look first.");
});
