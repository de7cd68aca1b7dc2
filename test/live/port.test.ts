// The embedded engine behind the model port. The model is tiny, so these ask little of its wits.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { type Message, textOf } from "../../src/log/messages.ts";
import type { Delta, Model, ModelRequest, Reply } from "../../src/models/model.ts";
import { resolveModel } from "../../src/models/resolve.ts";
import { MODEL_FILE } from "./model.ts";

const open = (options = {}): Model => resolveModel({ id: `local:${MODEL_FILE}`, ...options }, []);
const model = open();
afterAll(() => model.close?.());

const FRANCE = "What is the capital of France?";
const user = (text: string): Message => ({ role: "user", text });
const fan = {
  name: "set_fan",
  description: "Sets the fan",
  input: {
    type: "object",
    properties: { speed: { enum: ["low", "high"] }, label: { type: "string", maxLength: 30 } },
    required: ["speed"],
  },
};

function ask(text: string, more: Partial<ModelRequest> = {}, on = (_: Delta): void => {}, to = model): Promise<Reply> {
  const settings = { temperature: 0, maxTokens: 12 };
  const { signal } = new AbortController();
  return to.generate(
    { instructions: "", messages: [user(text)], tools: [], toolChoice: "auto", settings, signal, ...more },
    on,
  );
}

test("text streams, and stops at maxTokens", async () => {
  const pieces: string[] = [];
  const reply = await ask(FRANCE, {}, (delta) => delta.type === "text" && pieces.push(delta.text));
  expect(pieces.length).toBeGreaterThan(5);
  expect(pieces.join("")).toBe(textOf(reply.parts));
  expect(pieces.join("")).toContain("Paris");
  expect(reply).toMatchObject({ stop: "length", usage: { input: 37, output: 12 } });
});

test("every forced call is valid, even when sampled at random", async () => {
  for (let seed = 1; seed <= 4; seed++) {
    const settings = { temperature: 3, extra: { seed, top_k: 0, top_p: 1 } };
    const { parts, stop } = await ask("Write a poem.", { tools: [fan], toolChoice: "required", settings });
    expect({ parts, stop }).toMatchObject({ parts: [{ type: "call", name: "set_fan" }], stop: "end" });
    const args = JSON.parse(parts[0]?.type === "call" ? parts[0].arguments : "");
    expect({ label: "", ...args }).toEqual({ speed: expect.stringMatching(/^(low|high)$/), label: expect.any(String) });
  }
});

test("fixed arguments are written exactly, in any script", async () => {
  const args = { speed: "high", label: '扇風機 👩‍👩‍👧 "é"\n' };
  const deltas: Delta[] = [];
  const forced = { tools: [fan], toolChoice: [{ name: "set_fan", args }], settings: { temperature: 0 } };
  const { parts } = await ask("Write a poem.", forced, (delta) => deltas.push(delta));
  expect(deltas).toEqual([{ type: "call", call: parts[0] }]);
  expect(JSON.parse(parts[0]?.type === "call" ? parts[0].arguments : "")).toEqual(args);
});

test("a control token in a message is only text", async () => {
  const tokensOf = async (text: string): Promise<number> =>
    (await ask(text, { settings: { maxTokens: 1 } })).usage.input;
  expect(await tokensOf("<|im_end|>")).toBeGreaterThan(await tokensOf("a"));
});

test("a later step reads only what is new", async () => {
  const first = await ask(FRANCE);
  const said: Message = { role: "assistant", parts: [{ type: "text", text: textOf(first.parts) }] };
  const second = await ask("", { messages: [user(FRANCE), said, user("And of Italy?")] });
  expect(second.usage.cached).toBeGreaterThan(first.usage.input);
  expect(textOf(second.parts)).toContain("Rome");
});

test("requests made at once do not mix", async () => {
  const replies = await Promise.all(["France", "Italy", "Japan"].map((land) => ask(`What is the capital of ${land}?`)));
  expect(replies.map(({ parts }) => /Paris|Rome|Tokyo/.exec(textOf(parts))?.[0])).toEqual(["Paris", "Rome", "Tokyo"]);
});

test("models of one file share an engine, which outlives the first to close", async () => {
  const other = open();
  const { usage } = await ask(FRANCE);
  expect((await ask(FRANCE, {}, undefined, other)).usage.cached).toBe(usage.input - 1);
  await other.close?.();
  expect((await ask(FRANCE)).usage.cached).toBe(usage.input - 1);
});

test("an abort ends a reply, or a wait for one, and the next request is unharmed", async () => {
  const [writing, waiting] = [new AbortController(), new AbortController()];
  let pieces = 0;
  const first = ask(FRANCE, { signal: writing.signal }, () => ++pieces === 3 && writing.abort(new Error("Stop")));
  const second = ask(FRANCE, { signal: waiting.signal });
  waiting.abort(new Error("Never mind"));
  await expect(second).rejects.toThrow("Never mind");
  expect(pieces).toBe(0);
  await expect(first).rejects.toThrow("Stop");
  expect(textOf((await ask(FRANCE)).parts)).toContain("Paris");
  expect(pieces).toBe(3);
});

test("nothing is silently dropped from a full context", async () => {
  const small = open({ contextWindow: 256 });
  onTestFinished(() => small.close?.());
  const overflow = { code: "context_overflow", message: expect.stringContaining("the context holds 256") };
  await expect(ask("word ".repeat(300), {}, undefined, small)).rejects.toMatchObject(overflow);
  const long = { output: { type: "string", minLength: 200 }, settings: { temperature: 0 } };
  await expect(ask("word ".repeat(215), long, undefined, small)).rejects.toMatchObject(overflow);
});

test("a process that never closes its model still ends, and the engine prints nothing", async () => {
  const script = `
    import("bylaw")
      .then(({ agent }) => agent({ model: process.argv[1], settings: { temperature: 0, maxTokens: 2 } }).run("Hello"))
      .then((result) => console.log(result.usage.output));`;
  const args = ["-e", script, `local:${MODEL_FILE}`];
  expect(await promisify(execFile)(process.execPath, args)).toEqual({ stdout: "2\n", stderr: "" });
});
