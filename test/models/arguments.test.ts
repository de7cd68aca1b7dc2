// Servers that open a call with "{}", or that send all of its arguments so far in every piece.
import { tool } from "bylaw";
import { describe, expect, test } from "vitest";
import { chat, claude, modelAt, responses, serve, sse, watch } from "./server.ts";

/** The arguments of every start of a read, including one that began early and was dropped. */
async function readsFor(id: string, ...answers: (string | object)[]): Promise<unknown[]> {
  const reads: unknown[] = [];
  const find = tool({
    description: "Finds",
    readOnly: true,
    input: { type: "object" },
    run: (args) => reads.push(args),
  });
  const { result, events } = await watch({ model: modelAt(await serve(...answers), id), tools: { find } });
  expect(result.status).toBe("done");
  expect(events.filter(({ type }) => type === "reply.dropped")).toEqual([]);
  return reads;
}

const opening = { index: 0, id: "a", name: "find" };
const viaChat = (stream: string, reason = "tool_calls") =>
  readsFor("openai-chat:local", stream + chat.end(reason), chat.says("Done."));
const fragments = ([first, ...rest]: string[]): string =>
  chat.call({ ...opening, args: first }) + rest.map((args) => chat.call({ index: 0, args })).join("");

const DIALECTS: Record<string, (pieces: string[]) => Promise<unknown[]>> = {
  Chat: (pieces) => viaChat(fragments(pieces)),
  "Chat, with the name on every piece": (pieces) =>
    viaChat(pieces.map((args) => chat.call({ ...opening, args })).join("")),
  Anthropic(pieces) {
    const deltas = pieces.map((partial_json) => ({ type: "input_json_delta", partial_json }));
    const call = claude.block(0, { type: "tool_use", id: "a", name: "find", input: {} }, ...deltas);
    return readsFor("anthropic:claude-sonnet-5-5", call + claude.end("tool_use"), claude.says("Done."));
  },
  Responses(pieces) {
    const item = responses.call("find", "{}");
    const deltas = pieces.map((delta) => ({ type: "response.function_call_arguments.delta", output_index: 0, delta }));
    const stream =
      sse({ type: "response.output_item.added", output_index: 0, item }, ...deltas) + responses.items(item);
    return readsFor("openai:gpt-5.5", stream, responses.says("Done."));
  },
  "Qianfan v1"(pieces) {
    const chunks = pieces.map((args) => ({ function_call: { name: "find", arguments: args } }));
    return readsFor("qianfan-v1:ernie-3.5-8k", sse(...chunks, { is_end: true }), { result: "Done.", is_end: true });
  },
};

describe.each(Object.entries(DIALECTS))("%s", (_, send) => {
  test.each([
    [["{}", '{"n":', "5}"], { n: 5 }],
    [["{}"], {}],
    [["{}", "{", '{"n', '{"n":"}', '{"n":"}"}', '{"n":"}"}'], { n: "}" }],
    [['{"n":', '{"n":1}', "}"], { n: { n: 1 } }],
    [['{"n":', '{"n":1}}'], { n: { n: 1 } }],
  ])("reads %j as one call with %j", async (pieces, args) => {
    expect(await send(pieces)).toEqual([args]);
  });
});

test("placeholders may open several calls before any has its arguments, and one may stay empty", async () => {
  const openings = [0, 1, 2].map((index) => chat.call({ index, id: `k${index}`, name: "find", args: "{}" }));
  const pieces = [0, 2].map((index) => chat.call({ index, args: `{"n":${index}}` }));
  expect(await viaChat([...openings, ...pieces].join(""))).toEqual([{ n: 0 }, {}, { n: 2 }]);
});

test("a placeholder that a proxy has joined to the arguments is dropped", async () => {
  const reply = { status: "completed", output: [responses.call("find", '{}{"n":5}')] };
  expect(await readsFor("openai:gpt-5.5", reply, responses.says("Done."))).toEqual([{ n: 5 }]);
});

test.each([[["{}"]], [['{"n":', '{"n":1}']]])("%j does not run if the token limit came next", async (pieces) => {
  expect(await viaChat(fragments(pieces), "length")).toEqual([]);
});

test("an effect runs once when each piece is a whole object with one more member", async () => {
  const stream = ['{"n":1}', '{"n":1,"to":"x"}'].map((args) => chat.call({ ...opening, args })).join("");
  const server = await serve(stream + chat.end("tool_calls"), chat.says("Done."));
  const find = tool({ description: "Acts", input: { type: "object" }, run: () => null });
  const { result } = await watch({ model: modelAt(server), tools: { find } });
  expect(result.calls).toMatchObject([{ args: { n: 1, to: "x" }, outcome: "ok" }]);
});
