// A Responses model marks each message as commentary or as its final answer.
import { createOpenAI } from "@ai-sdk/openai";
import { agent } from "bylaw";
import { sqlite } from "bylaw/sqlite";
import { describe, expect, test } from "vitest";
import { CLIENTS, serve as gateway } from "../gateway/support.ts";
import { type Body, modelAt, refuse, responses, serve, sse, stock, watch } from "./server.ts";

const GPT = "openai:gpt-5.6";
const commentary = (text: string): object => ({ ...responses.message(text), phase: "commentary" });
const final = (text: string): object => ({ ...responses.message(text), phase: "final_answer" });

function inPieces(items: Body[], opening: object = {}): string {
  const events = items.flatMap((item, output_index) => [
    { type: "response.output_item.added", output_index, item: { ...item, content: [], ...opening } },
    ...(item.content
      ? [{ type: "response.output_text.delta", output_index, item_id: item.id, delta: item.content[0].text }]
      : []),
    { type: "response.output_item.done", output_index, item },
  ]);
  return sse(...events, {
    type: "response.completed",
    response: { output: items, usage: { input_tokens: 1, output_tokens: 1 } },
  });
}

const phasesIn = ({ input }: Body): string[] => input.flatMap((item: Body) => item.phase ?? []);

describe.each([
  ["streamed", (...items: object[]) => inPieces(items)],
  ["whole", (...output: object[]) => ({ status: "completed", output })],
])("%s commentary", (_, reply) => {
  test("is never shown when an answer follows it", async () => {
    const server = await serve(reply(commentary("Let me see."), final("Seven."), commentary("Done.")));
    const { result, events } = await watch({ model: modelAt(server, GPT) });
    expect(result).toMatchObject({ text: "Seven." });
    expect(events.filter(({ type }) => type.startsWith("text."))).toMatchObject([{ text: "Seven." }]);
  });

  test("is not the typed output, even where it fits the schema", async () => {
    const server = await serve(reply(commentary('{"n":1}')), reply(commentary('{"n":2}'), final('{"n":3}')));
    const { result } = await watch({ model: modelAt(server, GPT), output: { type: "object" } });
    expect(result).toMatchObject({ output: { n: 3 } });
  });

  test("is shown before the call that follows it, unless answers are checked", async () => {
    const replies = [reply(commentary("Looking. "), responses.call("stock", "{}")), reply(final("Seven."))];
    const rules = [{ id: "short", on: "$answer", require: "size(answer) < 7" }];
    const open = await watch({ model: modelAt(await serve(...replies), GPT), tools: { stock } });
    const guarded = await watch({ model: modelAt(await serve(...replies), GPT), tools: { stock }, rules });
    expect([open, guarded]).toMatchObject([
      { shown: "Looking. Seven.", result: { text: "Seven." } },
      { shown: "Seven." },
    ]);
  });

  test("alone is sent back once, and is then the answer", async () => {
    const server = await serve(reply(commentary("Let me see.")), reply(commentary("Seven.")));
    const { result, events } = await watch({ model: modelAt(server, GPT) });
    expect(result).toMatchObject({ text: "Seven." });
    expect(events.filter(({ type }) => type.startsWith("text."))).toMatchObject([{ text: "Seven." }]);
  });
});

test("commentary that is marked only at its end is taken back", async () => {
  const server = await serve(inPieces([commentary("Let me see."), final("Seven.")], { phase: undefined }));
  expect(await watch({ model: modelAt(server, GPT) })).toMatchObject({ shown: "Seven.", result: { text: "Seven." } });
});

test("an AI SDK model's commentary is no part of its answer", async () => {
  const server = await serve(inPieces([commentary("Let me see."), { ...final("Seven."), id: "msg_2" }]));
  const model = createOpenAI({ baseURL: server.url, apiKey: "unused" })("gpt-5.6");
  expect(await watch({ model })).toMatchObject({ shown: "Seven.", result: { text: "Seven." } });
});

test("phases go back without the reasoning, unless the server refuses them", async () => {
  const unknown = refuse(400, { message: "Unknown parameter: 'input[1].phase'." });
  const server = await serve(inPieces([commentary("Hm."), final("Seven.")]), unknown, responses.says("Yes."));
  const [model, store] = [modelAt(server, GPT), sqlite(":memory:")];
  await agent({ name: "clerk", model, store }).run("How many?", { thread: "t" });
  const result = await agent({ name: "clerk", model, store, instructions: "New." }).run("Sure?", { thread: "t" });
  await store.close?.();
  expect(result).toMatchObject({ text: "Yes." });
  expect(server.requests.map(({ body }) => phasesIn(body))).toEqual([[], ["commentary", "final_answer"], []]);
});

test("the gateway streams the answer alone, and passes on the phases in a client's history", async () => {
  const server = await serve(inPieces([commentary("Let me see."), final("Seven.")]));
  const client = CLIENTS.chat({ ...(await gateway({ model: modelAt(server, GPT) })), stream: true });
  client.say("How many?");
  expect((await client.ask()).text).toBe("Seven.");

  const other = CLIENTS.responses(await gateway({ model: modelAt(server, GPT) }));
  other.say("How many?");
  other.history.push({ role: "assistant", content: "Hm.", phase: "commentary" });
  other.say("Well?");
  await other.ask();
  expect(phasesIn(server.requests[1]?.body)).toEqual(["commentary"]);
});
