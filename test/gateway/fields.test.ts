// Hints, stop sequences, and a last message from the assistant.
import { type LoopbackModel, scripted } from "bylaw/testing";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { StopScanner } from "../../src/server/gateway/stop-sequences.ts";
import { ACCEPT, CLIENTS, call, declared, ENDPOINTS, FORMS, post, serve, spec, upstream } from "./support.ts";

const [CHAT, RESPONSES] = ENDPOINTS;
const warningsIn = (events) => events.filter(({ type }) => type === "warning").map(({ message }) => message);
const textsIn = ({ messages }) => messages.map((each) => each.text ?? each.parts.map((p) => p.text ?? p.name).join(""));

describe("hints", () => {
  const hints = { top_p: 0.5, top_k: 7, seed: 3, frequency_penalty: 1, verbosity: "low" };
  const taken = ({ body }) => Object.keys(hints).filter((key) => key in body || key in (body.text ?? {}));

  test.each<[LoopbackModel, string[]]>([
    ["openai", ["verbosity"]],
    ["openai:gpt-4.1", ["top_p"]],
    ["openai-chat", ["top_p", "seed", "frequency_penalty"]],
    ["anthropic", []],
    ["anthropic:claude-haiku-4-5", ["top_p", "top_k"]],
    ["qianfan-v1", ["top_p"]],
  ])("%s gets %j, and the run names the rest", async (provider, expected) => {
    const model = await upstream(provider, ["Hello."]);
    const { url, events } = await serve({ model: model.model });
    expect((await post(url + CHAT.path, { ...CHAT.body, ...hints })).status).toBe(200);
    expect(model.requests.map(taken)).toEqual([expected]);
    const rest = Object.keys(hints).filter((key) => !expected.includes(key));
    expect(warningsIn(events)).toEqual([`Left out, since the model does not take them here: ${rest.join(", ")}.`]);
  });

  test("top_p is left out at a temperature of 0", async () => {
    const model = await upstream("openai-chat", ["Hello."]);
    await post((await serve({ model: model.model })).url + CHAT.path, { ...CHAT.body, ...hints, temperature: 0 });
    expect(model.requests.map(taken)).toEqual([["seed", "frequency_penalty"]]);
  });

  test("a fallback gets its own, and the agent's settings.extra is never filtered", async () => {
    const first = await upstream("openai", [{ error: { status: 401 } }]);
    const second = await upstream("openai-chat", ["Hello."]);
    const { url } = await serve({ model: [first.model, second.model], settings: { extra: { min_p: 0.1 } } });
    await post(url + RESPONSES.path, { ...RESPONSES.body, text: { verbosity: "low" }, top_p: 0.5 });
    expect([first, second].map(({ requests }) => taken(requests[0]))).toEqual([["verbosity"], ["top_p"]]);
    expect(first.requests[0].body).toMatchObject({ text: { verbosity: "low" }, min_p: 0.1 });
  });

  test("one that a server turns out not to know is left out", async () => {
    const model = await upstream("openai-chat", [{ error: "Unrecognized request argument supplied: seed" }, "Hello."]);
    const response = await post((await serve({ model: model.model })).url + CHAT.path, { ...CHAT.body, ...hints });
    expect([response.status, taken(model.requests[1])]).toEqual([200, ["top_p", "frequency_penalty"]]);
  });

  test("other fields never reach the model, and cost one warning unless they ask for nothing", async () => {
    const model = scripted(() => "Hello.");
    const { url, events } = await serve({ model });
    const neutral = { store: false, include: ["reasoning.encrypted_content"], metadata: {}, top_p: 1 };
    await post(url + RESPONSES.path, { ...RESPONSES.body, ...neutral });
    await post(url + RESPONSES.path, { ...RESPONSES.body, client_metadata: { a: "b" }, constructor: 1 });
    expect(model.requests.map(({ settings }) => settings.extra)).toEqual([{}, {}]);
    expect(warningsIn(events)).toEqual(["Fields that were not acted on: client_metadata, constructor."]);
  });
});

describe("stop sequences", () => {
  test("end the text at the same place however it is split", () => {
    const words = (minLength) => fc.string({ unit: fc.constantFrom("a", "b", "c"), minLength, maxLength: 4 });
    const property = fc.property(fc.array(words(0)), fc.array(words(1), { maxLength: 3 }), (pieces, sequences) => {
      const text = pieces.join("");
      let expected = text;
      for (let end = text.length; end > 0; end--) {
        const lengths = sequences.filter((each) => text.slice(0, end).endsWith(each)).map(({ length }) => length);
        if (lengths.length > 0) expected = text.slice(0, end - Math.max(...lengths));
      }
      const scanner = new StopScanner(sequences);
      expect(pieces.map((piece) => scanner.push(piece)).join("") + scanner.held).toBe(expected);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test.each(FORMS.filter(({ api }) => api === "chat" || api === "messages"))("$name", async (form) => {
    const stop = { [form.api === "chat" ? "stop" : "stop_sequences"]: ["THE END"] };
    const model = scripted([{ calls: [call("look")] }, { text: "THE tale. THE END secret", stop: "length" }, "So THE"]);
    const tools = { look: { description: "Look", readOnly: true, run: () => "seen" } };
    const client = form.connect({ url: (await serve({ model, tools })).url });
    client.say("A tale?");
    const said = await client.ask(stop);
    expect([said.text, said.stop]).toEqual(["THE tale. ", form.api === "chat" ? "stop" : "stop_sequence"]);
    if (form.api === "messages") expect(said.raw).toMatchObject({ stop_sequence: "THE END" });
    client.say("More?");
    expect(await client.ask(stop)).toMatchObject({ text: "So THE", stop: form.api === "chat" ? "stop" : "end_turn" });
    // The hidden turn was found again.
    expect(textsIn(model.requests[2])).toEqual(["A tale?", "look", "seen", "THE tale. ", "More?"]);
  });

  test("guards and the reviewer read the cut text, and the verdict is not cut", async () => {
    const model = scripted(['Pay now" Terms apply.', 'Terms apply." secret', ACCEPT]);
    const rules = [{ id: "terms", on: "$answer", require: 'answer.contains("Terms apply")' }];
    const client = CLIENTS.chat({ url: (await serve({ model, rules, principles: ["Be kind."] })).url });
    client.say("Hi");
    expect((await client.ask({ stop: '"' })).text).toBe("Terms apply.");
    expect(JSON.stringify(model.requests[2].messages)).not.toContain("secret");
  });

  test("a summary of the history is not cut", async () => {
    const model = scripted(["First. STOP Second.", "Hello."], { contextWindow: 2000 });
    const client = CLIENTS.chat({ url: (await serve({ model })).url });
    for (let i = 0; i < 8; i++) {
      client.say("word ".repeat(200));
      client.history.push({ role: "assistant", content: "Noted." });
    }
    client.say("Hi");
    await client.ask({ stop: "STOP" });
    expect(model.requests[1].messages[0].text).toContain("First. STOP Second.");
  });

  test.each<LoopbackModel>(["openai-chat", "qianfan-v1:ERNIE-Functions-8K"])("calls stay whole on %s", async (name) => {
    const model = await upstream(name, [{ calls: [call("note", { text: "a STOP b" })] }]);
    const tools = [spec("note", { text: { type: "string" } })];
    const client = CLIENTS.chat({ url: (await serve({ model: model.model })).url, tools, stream: true });
    client.say("Hi");
    expect(await client.ask({ stop: ["STOP"] })).toMatchObject({ calls: [{ args: { text: "a STOP b" } }] });
    expect(model.requests[0].body).not.toHaveProperty("stop");
  });
});

describe("a last message from the assistant", () => {
  const noSecret = { id: "quiet", on: "$answer", require: '!answer.contains("top secret")' };

  test.each(FORMS)("$name: a draft is followed by a reply, and stays in the conversation", async (form) => {
    const model = await upstream("anthropic", [{ reasoning: "Hm.", calls: [call("facts")] }, "Better.", "Fine."]);
    const { url } = await serve({ model: model.model, rules: [noSecret] });
    const client = form.connect({ url, tools: [spec("facts")] });
    client.say("Revise it.");
    client.history.push({ role: "assistant", content: "It is top secret." });
    client.answer([[(await client.ask()).calls[0], "none"]]);
    expect((await client.ask()).text).toBe("Better.");
    client.say("Thanks.");
    await client.ask();
    const sent = model.requests.map(({ body }) => body.messages);
    expect(sent[0].map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
    expect(sent[1].slice(0, 3)).toEqual(sent[0]);
    expect(sent[2].slice(0, sent[1].length)).toEqual(sent[1]);
  });

  async function prefilled(prefill, options, { stream = false, tools = undefined, ...extra } = {}) {
    const client = CLIENTS.messages({ url: (await serve(options)).url, stream, tools });
    client.say("Hi");
    client.history.push({ role: "assistant", content: prefill });
    return { client, said: await client.ask(extra) };
  }

  test.each([
    ["{", '{"a":1}', '"a":1}'],
    ["{", '"a":1}', '"a":1}'],
    ["{", '```json\n{"a":1}\n```', '"a":1}'],
    ["{", 'Here it is:\n{"a":1}', '"a":1}'],
    ['{"a":', '{"', ""],
    ['{"a":', '{\n  "a": 1}', " 1}"],
    ["```json", "```json\n[1]\n``` Enjoy!", "\n[1]\n"],
  ])("the prefill %j and the model's %j give %j", async (prefill, written, rest) => {
    for (const stream of [false, true]) {
      const model = scripted([written]);
      expect((await prefilled(prefill, { model }, { stream, stop_sequences: ["```"] })).said.text).toBe(rest);
      expect(model.requests[0].instructions).toContain(`<start>${prefill}</start>`);
    }
  });

  test("only the end of a long prefill is repeated, so an answer that was cut off can be finished", async () => {
    const soFar = `${"word ".repeat(100)}and so`;
    const model = scripted(({ instructions }) => `${/<start>(.{1,60})<\/start>/.exec(instructions)[1]} on.`);
    expect((await prefilled(soFar, { model })).said.text).toBe(" on.");
  });

  test("guards read a prefill with its continuation, and the hidden turn is found by both", async () => {
    const model = scripted([" secret.", "It is top notch.", "Bye."]);
    const { client, said } = await prefilled("It is top", { model, rules: [noSecret] });
    expect(said.text).toBe(" notch.");
    client.say("Thanks.");
    await client.ask();
    expect(textsIn(model.requests[2])).toMatchObject({ 1: "It is top secret.", 3: "It is top notch.", length: 5 });
  });

  test("a confirmation that follows a prefill can be answered", async () => {
    const tools = [spec("pay")];
    const options = { tools: declared(...tools), rules: [{ id: "sure", on: "pay", confirm: "Pay?" }] };
    const model = scripted([{ text: "Paying.", calls: [call("pay")] }]);
    const { client, said } = await prefilled("Well,", { model, ...options }, { tools });
    expect(said.text).toBe("Pay?");
    client.say("yes");
    expect((await client.ask()).calls).toMatchObject([{ name: "pay" }]);
  });

  test("Chat Completions has a prefill only where it is marked, and an empty message is none", async () => {
    const model = scripted(() => "One two");
    const { url } = await serve({ model });
    const ask = async (last) => {
      const response = await post(url + CHAT.path, { model: "m", messages: [...CHAT.body.messages, last] });
      return (await response.json()).choices[0].message.content;
    };
    expect(await ask({ role: "assistant", content: "One" })).toBe("One two");
    expect(await ask({ role: "assistant", content: "One", prefix: true })).toBe(" two");
    await ask({ role: "assistant", content: "" });
    expect(textsIn(model.requests[2])).toEqual(["Hi"]);
  });
});
