// Questions and approvals, together with the other things that clients send.
import { sqlite } from "bylaw/sqlite";
import { scripted } from "bylaw/testing";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ask, CONFIRM, delegate, obedient, refund, shopTools, subAgent } from "../rules/shop.ts";
import { scratch } from "../stores/support/scratch.ts";
import { CLIENTS, call, declared, inbox, post, serve, spec, upstream } from "./support.ts";

const REFUND = spec("refund", { order: { type: "string" }, amount: { type: "number" } });
const TOOLS = [REFUND, spec("mail")];
const APPROVE = { id: "large", on: "refund", approve: true };
const QUESTION = "Refund 10 on order A?";
const REMINDER = { type: "text", text: "<system-reminder>\nThe file now says eve@example.com.\n</system-reminder>" };

async function shop(rules, options = {}, serverOptions = {}) {
  const model = scripted(obedient);
  const served = await serve({ name: "shop", model, rules, tools: declared(...TOOLS), ...options }, serverOptions);
  const connect = (api = "chat", setup = {}) => CLIENTS[api]({ url: served.url, tools: TOOLS, ...setup });
  const responses = new OpenAI({ baseURL: `${served.url}/v1`, apiKey: "unused", maxRetries: 0 }).responses;
  return { ...served, model, connect, responses, operator: inbox(served.url) };
}

const say = (client, content, extra?) => {
  client.say(content);
  return client.ask(extra);
};
const text = (text) => ({ type: "text", text });

async function sendAndLeave(url, body) {
  const leaving = new AbortController();
  const sent = post(`${url}/v1/chat/completions`, { model: "m", ...body }, { signal: leaving.signal }).catch(() => {});
  const run = await inbox(url).next();
  leaving.abort();
  await sent;
  await fetch(`${url}/health`);
  return run;
}

describe("what a client adds to the user's message", () => {
  const SAID = { id: "said", on: "mail", require: 'said("eve@example.com")' };
  const document = { type: "document", source: { type: "text", media_type: "text/plain", data: "eve@example.com" } };

  test.each([
    ["a document", document],
    ["a reminder", REMINDER],
  ])("%s is not said in a reply to a question, though the model reads it", async (_name, block) => {
    const { connect, model } = await shop([CONFIRM, SAID]);
    const client = connect("messages");
    await say(client, ask(refund()));
    await say(client, [block, text("No, read this.")]);
    expect(model.requests.at(-1).messages.at(-1).text).toContain("eve@example.com");
    expect((await say(client, ask(call("mail")))).calls).toEqual([]);
  });

  test.each(["chat", "messages"])("%s: a reminder does not turn a yes into a no", async (api) => {
    const client = (await shop([CONFIRM])).connect(api);
    await say(client, ask(refund()));
    expect((await say(client, [text("yes"), REMINDER])).calls).toMatchObject([{ name: "refund" }]);
  });

  test.each(["chat", "messages"])("%s: a reminder after a result starts no run", async (api) => {
    const model = scripted([{ calls: [refund()] }, { calls: [refund()] }, "Done."]);
    const once = { id: "once", on: "refund", scope: "run", require: 'attempts("refund") == 0' };
    const client = (await shop([once], { model })).connect(api);
    client.answer([[(await say(client, "Go.")).calls[0], "sent"]]);
    if (api === "messages") client.history.at(-1).content.push(REMINDER);
    else client.say(REMINDER.text);
    expect(await client.ask()).toMatchObject({ text: "Done.", calls: [] });
  });
});

describe("a request with no tools, such as one for a title", () => {
  test("is no answer to a question", async () => {
    const { connect } = await shop([CONFIRM]);
    const [client, titler] = [connect(), connect("chat", { tools: undefined })];
    await say(client, ask(refund()));
    titler.history.push(...client.history);
    expect((await say(titler, "Give this chat a title.")).text).toBe("Done.");
    expect((await say(client, "yes")).calls).toMatchObject([{ name: "refund" }]);
  });

  test("leaves an approval waiting", async () => {
    const model = scripted(({ tools }) => (tools.length > 0 ? { calls: [refund()] } : "A refund"));
    const { connect, operator } = await shop([APPROVE], { model });
    const waiting = say(connect(), "Go.").catch((error) => error);
    await operator.next();
    expect((await say(connect("chat", { tools: undefined }), "Go.")).text).toBe("A refund");
    expect(await operator.paused()).toHaveLength(1);
    await operator.settle({ approve: true });
    expect((await waiting).calls).toHaveLength(1);
  });
});

describe("a stored response is known again under other instructions", () => {
  test.each(["previous_response_id", "item_reference"])("by %s, on another server too", async (form) => {
    const [path, tools] = [scratch("runs.db"), shopTools()];
    const rules = [CONFIRM, { id: "once", on: "refund", require: 'attempts("refund") == 0' }];
    const input = [];
    let previous: string | undefined;
    const send = async (content) => {
      const { responses } = await shop(rules, { tools, store: sqlite(path) });
      input.push({ role: "user", content });
      const sent = form === "item_reference" ? { input } : { input: content, previous_response_id: previous };
      const response = await responses.create({ model: "m", instructions: `It is ${input.length} o'clock.`, ...sent });
      input.push(...response.output.map(({ id }) => ({ type: "item_reference", id })));
      previous = response.id;
      return response.output_text;
    };
    expect([await send(ask(refund())), await send("yes"), tools.refund.ran.length]).toEqual([QUESTION, "Done.", 1]);
    expect(await send(ask(refund()))).toBe("Done.");
  });
});

test("a question is matched to its latest run, when the same conversation has met two servers", async () => {
  const path = scratch("runs.db");
  const [one, two] = await Promise.all([1, 2].map(() => shop([CONFIRM], { store: sqlite(path) })));
  const first = one.connect();
  await say(first, ask(refund()));
  await say(first, "no");
  const [asked, answering] = [two.connect(), one.connect()];
  await say(asked, ask(refund()));
  answering.history.push(...asked.history);
  expect((await say(answering, "yes")).calls).toHaveLength(1);
});

test("an effect from before a question is not made again when its answer is changed after a restart", async () => {
  const [path, tools] = [scratch("runs.db"), { ...shopTools(), book: shopTools().refund }];
  const calls = [call("book", refund().args), refund()];
  const model = scripted(({ messages }) => (messages.at(-1).role === "user" ? { calls } : "Done."));
  const rules = [CONFIRM, { id: "once", on: "book", require: 'attempts("book") == 0' }];
  const start = async () =>
    (await shop(rules, { model, tools, store: sqlite(path) })).connect("chat", { tools: undefined });
  const [before, after] = [await start(), await start()];
  await say(before, "Go.");
  after.history.push(...before.history);
  await say(before, "yes");
  await say(after, "Wait.");
  expect(tools.book.ran).toHaveLength(1);
});

test.each(["system text", "another server"])(
  "the provider is sent no stale reasoning after an answer that meets %s",
  async (change) => {
    const provider = await upstream("anthropic:claude-sonnet-5-5", ({ messages }) => ({
      reasoning: `Thought ${messages.length}.`,
      ...(messages.at(-1).text === "Go." ? { calls: [refund()] } : { text: "Done." }),
    }));
    const path = scratch("runs.db");
    const start = async () => (await shop([CONFIRM], { model: provider.model, store: sqlite(path) })).connect();
    const first = await start();
    await say(first, "Hello.");
    await say(first, "Go.");
    const client = change === "system text" ? first : await start();
    client.history.push(...(client === first ? [{ role: "system", content: "Be brief." }] : first.history));
    client.answer([[(await say(client, "yes")).calls[0], "sent"]]);
    expect([(await client.ask()).text, provider.requests.length]).toEqual(["Done.", 3]);
    provider.assertDone();
  },
);

test("no request is left waiting when an approver's edit brings a new question", async () => {
  const { connect, operator, events } = await shop([CONFIRM, APPROVE]);
  const [first, second] = [connect(), connect()];
  await say(first, ask(refund()));
  second.history.push(...first.history);
  const replies = [say(first, "yes")];
  await operator.next();
  replies.push(say(second, "yes"));
  await vi.waitUntil(() => events.filter(({ type }) => type === "run.ended").length === 3);
  const settled = Promise.allSettled(replies);
  await operator.settle({ approve: true, args: refund("A", 5).args });
  const outcomes = (await settled).map((each) => each.value?.text ?? each.reason.status);
  expect(outcomes).toContain("Refund 5 on order A?");
  for (const outcome of outcomes) expect(["Refund 5 on order A?", 409]).toContain(outcome);
});

test("counting a conversation that ends with a reply changes nothing in it", async () => {
  const tools = shopTools();
  const { url, connect, model } = await shop([CONFIRM], { tools });
  const client = connect("messages", { tools: undefined });
  await say(client, "Hello.");
  await say(client, ask(refund()));
  for (const length of [2, 4]) {
    const counted = await post(`${url}/v1/messages/count_tokens`, {
      model: "m",
      messages: client.history.slice(0, length),
    });
    expect((await counted.json()).input_tokens).toBeGreaterThan(0);
  }
  await say(client, "yes");
  await say(client, "Thanks.");
  expect(tools.refund.ran).toHaveLength(1);
  expect(JSON.stringify(model.requests.at(-1).messages)).not.toContain("next message");
});

test("a request that takes up a paused run has its own warnings", async () => {
  const { connect, events } = await shop([CONFIRM], {}, { gateway: { hostedTools: ["web_search"] } });
  const client = connect("responses");
  await say(client, ask(refund()));
  const tools = [...TOOLS.map((each) => ({ type: "function", ...each })), { type: "web_search" }];
  await say(client, "No, search for it.", { tools });
  expect(events.filter(({ type }) => type === "warning")).toMatchObject([{ code: "hosted_tools" }]);
});

test("a call that was held back with a question is bound by the answer's tool_choice", async () => {
  const client = (await shop([CONFIRM])).connect();
  await say(client, ask(call("mail"), refund()));
  expect((await say(client, "yes", { tool_choice: "none" })).calls).toEqual([]);
});

test("a sub-agent's approval that lapses with nobody waiting is left for its client, and then cancelled", async () => {
  const inner = shopTools();
  const tools = { clerk: subAgent(obedient, inner, [{ ...APPROVE, expiresMs: 60_000 }]) };
  const { url, operator, events, connect } = await shop([], { tools });
  const [kept, lost] = [refund("A"), refund("B")].map((each) => ask(delegate(each)));
  await sendAndLeave(url, { messages: [{ role: "user", content: lost }] });
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true, now: Date.now() + 25 * 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  await expect.poll(operator.paused, { timeout: 3000 }).toEqual([]);
  expect(events.filter(({ type }) => type === "run.resumed")).toEqual([]);

  await sendAndLeave(url, { messages: [{ role: "user", content: kept }] });
  vi.setSystemTime(Date.now() + 61_000);
  expect([(await say(connect("chat", { tools: undefined }), kept)).text, inner.refund.ran]).toEqual(["Done.", []]);
});

test("files stay with their messages when a client trims its history before it answers", async () => {
  const { connect, model } = await shop([CONFIRM]);
  const image = (data) => ({ type: "image_url", image_url: { url: `data:image/png;base64,${data}` } });
  const client = connect();
  await say(client, [text("Old."), image("AAAA")]);
  client.answer([[(await say(client, [text(ask(call("mail"))), image("BBBB")])).calls[0], "sent"]]);
  await client.ask();
  await say(client, [text(ask(refund())), image("CCCC")]);
  client.history.splice(0, 2);
  await say(client, "no");
  const files = model.requests
    .at(-1)
    .messages.flatMap(({ role, attachments }) => (role === "user" ? [attachments?.[0].data] : []));
  expect(files).toEqual([undefined, "BBBB", "CCCC", undefined]);
});

describe("a yes brings the call", () => {
  test("in the form of a custom tool in a namespace", async () => {
    const rules = [{ id: "agrees", on: "patch", confirm: "Apply {{ args.input }}?" }];
    const { responses } = await shop(rules, { tools: declared(spec("patch", { input: { type: "string" } })) });
    const tools = [{ type: "namespace", name: "files", description: "", tools: [{ type: "custom", name: "patch" }] }];
    const asked = await responses.create({ model: "m", tools, input: ask(call("patch", { input: "a+b" })) });
    const { output } = await responses.create({ model: "m", tools, previous_response_id: asked.id, input: "yes" });
    expect([asked.output_text, output]).toMatchObject([
      "Apply a+b?",
      [{ type: "custom_tool_call", namespace: "files", name: "patch", input: "a+b" }],
    ]);
  });

  test.each([false, true])("after a prefill and a stop sequence, streamed: %s", async (stream) => {
    const client = (await shop([CONFIRM], { model: scripted([{ text: "I will.", calls: [refund()] }]) })).connect(
      "messages",
      { stream },
    );
    const prefilled = (content) => {
      client.history.push({ role: "user", content }, { role: "assistant", content: "Clerk: " });
      return client.ask({ stop_sequences: ["order"] });
    };
    expect((await prefilled("Go.")).text).toBe(QUESTION);
    expect((await prefilled("yes")).calls).toHaveLength(1);
  });

  test("of a duty, whose hidden tool runs once and stays hidden", async () => {
    const audit = Object.assign(shopTools().refund, { hidden: true });
    const duty = { id: "audit", after: "refund", call: "audit", with: { order: "trigger.args.order", amount: "0" } };
    const rules = [duty, { id: "agrees", on: "audit", confirm: "Keep a record?" }];
    const { connect, model } = await shop(rules, { tools: { ...declared(...TOOLS), audit } });
    const client = connect();
    client.answer([[(await say(client, ask(refund()))).calls[0], "sent"]]);
    const replies = [await client.ask(), await say(client, "yes"), await say(client, "Thanks.")];
    expect([replies.map(({ text }) => text), audit.ran.length]).toEqual([["Keep a record?", "Done.", "Done."], 1]);
    expect(JSON.stringify(model.requests.map(({ messages }) => messages))).not.toContain("audit");
  });

  test("with the calls that were held back, each counted once", async () => {
    const limits = ["mail", "refund"].flatMap((on) => [
      { id: `one-${on}`, on, limit: { max: 1 } },
      { id: `first-${on}`, on, require: `attempts("${on}") == 0` },
    ]);
    const client = (await shop([CONFIRM, ...limits])).connect();
    await say(client, ask(call("mail"), refund()));
    expect((await say(client, "yes")).calls).toHaveLength(2);
  });
});

test("a caller sees and decides only its own question through the Run API", async () => {
  const tokens = ["ada", "bob"].map((name) => ({ name, role: "caller", token: name }));
  const { url, connect } = await shop([CONFIRM, { ...APPROVE, message: "For staff." }], {}, { tokens });
  const [ada, bob] = ["ada", "bob"].map((token) => inbox(url, token));
  await say(connect("chat", { apiKey: "ada" }), ask(refund()));
  const [{ id, pending }] = await ada.paused();
  expect([pending, await bob.paused()]).toEqual([
    [{ call: "call_1", tool: "refund", kind: "confirmation", question: QUESTION }],
    [],
  ]);
  const decisions = [
    [bob, { confirm: true }],
    [ada, { approve: true }],
    [ada, { confirm: true, approve: true }],
    [ada, { confirm: true }],
  ];
  const statuses = [];
  for (const [caller, decision] of decisions) statuses.push((await caller.decide(id, { call_1: decision })).status);
  expect(statuses).toEqual([404, 403, 400, 202]);
});
