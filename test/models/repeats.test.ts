// A call that a proxy sends twice runs once, and calls that only look alike all run.
import { type AgentOptions, tool } from "bylaw";
import { describe, expect, test } from "vitest";
import { chat, claude, modelAt, responses, serve, sse, watch } from "./server.ts";

type Sent = { index?: number; id?: string; args: string };

const A = { index: 0, id: "a", args: '{"n":1,"to":"x"}' };
const B = { index: 1, id: "b", args: '{"n":2,"to":"x"}' };
const SPACED = ' { "to": "x",\n"n": 1 } ';
const name = "pay";

/** The `n` of each payment that was really made. No call may be left invalid, or be taken back. */
async function paidBy(model: AgentOptions["model"], settings = {}): Promise<unknown[]> {
  const paid: unknown[] = [];
  const pay = tool({ description: "Pays", input: { type: "object" }, run: ({ n }: { n?: number }) => paid.push(n) });
  const { result, events } = await watch({ model, tools: { pay }, settings });
  expect(result).toMatchObject({ status: "done", calls: paid.map(() => ({ outcome: "ok" })) });
  expect(events.filter((event) => event.type === "reply.dropped")).toEqual([]);
  return paid;
}

const served = (id: string, answer: string | object) => async (reply: string | object) =>
  paidBy(modelAt(await serve(reply, answer), id));
const viaChat = served("openai-chat:local", chat.says("Done."));
const viaClaude = served("anthropic:claude-sonnet-5-5", claude.says("Done."));
const viaResponses = served("openai:gpt-5.5", responses.says("Done."));
const viaQianfan = served("qianfan:ernie-4.5-turbo-128k", chat.says("Done."));
const viaQianfanV1 = served("qianfan-v1:ernie-3.5-8k", { result: "Done.", is_end: true });

function viaAiSdk(calls: Sent[], stream: boolean): Promise<unknown[]> {
  const replies = [calls.map(({ id, args }) => ({ type: "tool-call", toolCallId: id, toolName: name, input: args }))];
  const end = { finishReason: { unified: "stop", raw: "stop" }, usage: { inputTokens: {}, outputTokens: {} } };
  const text = [{ type: stream ? "text-delta" : "text", id: "t", delta: "Done.", text: "Done." }];
  const model = {
    ...{ specificationVersion: "v3", provider: "test", modelId: "m" },
    doGenerate: async () => ({ content: replies.pop() ?? text, ...end }),
    doStream: async () => ({ stream: ReadableStream.from([...(replies.pop() ?? text), { type: "finish", ...end }]) }),
  };
  return paidBy(model as AgentOptions["model"], { stream });
}

const halves = (args: string): string[] => [args.slice(0, 4), args.slice(4)];
const END = chat.end("tool_calls");
const chatWhole = (call: Sent): string => chat.call({ ...call, name });
const chatPieces = ({ index, id, args }: Sent): string =>
  chat.call({ index, id, name, args: "" }) +
  halves(args)
    .map((args) => chat.call({ index, args }))
    .join("");
const chatEntry = ({ id, args }: Sent) => ({ id, function: { name, arguments: args } });
const item = ({ id, args }: Sent) => responses.call(name, args, id);
const itemDone = (call: Sent) => ({ type: "response.output_item.done", output_index: call.index, item: item(call) });
const itemDeltas = ({ index, args }: Sent) =>
  halves(args).map((delta) => ({ type: "response.function_call_arguments.delta", output_index: index, delta }));
const itemPieces = (call: Sent) => [
  { type: "response.output_item.added", output_index: call.index, item: item({ ...call, args: "" }) },
  ...itemDeltas(call),
];
const completed = (...calls: Sent[]) => ({ type: "response.completed", response: { output: calls.map(item) } });

const WITH_INDEXES: Record<string, (calls: Sent[]) => Promise<unknown[]>> = {
  "Chat, a chunk for each call": (calls) => viaChat(calls.map(chatWhole).join("") + END),
  "Qianfan, a chunk for each call": (calls) => viaQianfan(calls.map(chatWhole).join("") + END),
  "Chat, in fragments": (calls) => viaChat(calls.map(chatPieces).join("") + END),
  "Chat, with the name on every fragment": (calls) =>
    viaChat(calls.flatMap((call) => halves(call.args).map((args) => chatWhole({ ...call, args }))).join("") + END),
  "Anthropic, streamed": (calls) =>
    viaClaude(calls.map(({ index = 0, id, args }) => claude.call(index, name, args, id)).join("") + claude.end()),
  "Responses, finished items": (calls) => viaResponses(sse(...calls.map(itemDone), completed())),
  "Responses, in fragments": (calls) =>
    viaResponses(sse(...calls.flatMap((call) => [...itemPieces(call), itemDone(call)]), completed(...calls))),
};

const WITHOUT_INDEXES: typeof WITH_INDEXES = {
  "Chat, in fragments with no index": (calls) =>
    viaChat(calls.map(({ id, args }) => chatPieces({ id, args })).join("") + END),
  "Chat, whole": (calls) => viaChat({ choices: [{ message: { tool_calls: calls.map(chatEntry) } }] }),
  "Anthropic, whole": (calls) =>
    viaClaude({ content: calls.map(({ id, args }) => ({ type: "tool_use", id, name, input: JSON.parse(args) })) }),
  "Responses, whole": (calls) => viaResponses({ status: "completed", output: calls.map(item) }),
  "AI SDK, streamed": (calls) => viaAiSdk(calls, true),
  "AI SDK, whole": (calls) => viaAiSdk(calls, false),
};

describe.each(Object.entries({ ...WITH_INDEXES, ...WITHOUT_INDEXES }))("%s", (_, send) => {
  test.each([
    ["a call sent again at once is one call", [A, A], [1]],
    ["a call sent again after another is one call", [A, B, A, B, A], [1, 2]],
    ["a call sent again before another is one call", [A, A, B], [1, 2]],
    ["whitespace and the order of keys make no difference", [A, { ...A, args: SPACED }], [1]],
    ["a call sent again is one call where all share an index", [A, { ...B, index: 0 }, A], [1, 2]],
    ["equal calls with different ids are two", [A, { ...A, id: "b" }], [1, 1]],
    ["different calls with one id are two", [A, { ...B, id: "a" }], [1, 2]],
    ["different calls with one id and one index are two", [A, { ...A, args: B.args }], [1, 2]],
  ])("%s", async (_, calls, paid) => {
    expect(await send(calls)).toEqual(paid);
  });
});

test.each(Object.entries(WITH_INDEXES))("%s: equal calls with different indexes are two", async (_, send) => {
  expect(await send([A, { ...A, index: 1 }])).toEqual([1, 1]);
});

const lastChunk = (message: object): string => sse({ choices: [{ message, finish_reason: "tool_calls" }] });
const legacy = chat.delta({ function_call: { name, arguments: A.args } });
const empty = { ...A, args: "" };

test.each([
  ["again in the last chunk", chatPieces(A) + chatPieces(B) + lastChunk({ tool_calls: [A, B].map(chatEntry) }), [1, 2]],
  ["again after the finish reason", chatWhole(A) + chat.finish("tool_calls") + chatWhole(A), [1]],
  ["again as arguments alone", chatWhole(A) + chat.call({ index: 0, args: SPACED }), [1]],
  ["again as an opening alone", chatWhole(A) + chatWhole({ ...B, index: 0 }) + chatWhole(empty), [1, 2]],
  ["again without its id", chatWhole(A) + chatWhole({ ...A, id: undefined }), [1]],
  ["twice with an id and no index", chatWhole({ ...A, index: undefined }).repeat(2), [1]],
  ["twice with an index and no id", chatWhole({ ...A, id: undefined }).repeat(2), [1]],
  ["twice with neither", chatWhole({ args: A.args }).repeat(2), [1, 1]],
  ["twice as function_call", legacy + legacy, [1]],
  ["twice with no arguments", chatWhole({ ...A, args: "{}" }).repeat(2), [undefined]],
])("a Chat call that is sent %s", async (_, stream, paid) => {
  expect(await viaChat(stream + END)).toEqual(paid);
});

test.each([
  ["only the closing output repeats a call", [itemDone(A), ...itemPieces(B), completed(A, A, B)]],
  ["a repeated call is never finished", [itemDone(A), ...itemPieces(A), ...itemPieces(B), completed(A, B)]],
  ["a call that follows a repeated one is only in the closing output", [itemDone(A), itemDone(A), completed(A, B)]],
  ["only the deltas are repeated", [itemDone(A), ...itemDeltas(A), itemDone(B), completed(A, B)]],
])("each Responses call runs once when %s", async (_, events) => {
  expect(await viaResponses(sse(...events))).toEqual([1, 2]);
});

test.each([
  ["with other whitespace", [A.args, SPACED]],
  ["in fragments", [...halves(A.args), ...halves(A.args)]],
])("a Qianfan v1 call that is sent again %s is one call", async (_, pieces) => {
  const chunks = pieces.map((args) => ({ function_call: { name, arguments: args } }));
  expect(await viaQianfanV1(sse(...chunks, { is_end: true }))).toEqual([1]);
});

test("two different objects in one call's arguments are invalid", async () => {
  const server = await serve(chatWhole({ ...A, args: A.args + B.args }) + END, chat.says("Sorry."));
  const pay = tool({ description: "Pays", input: { type: "object" }, run: () => "Paid." });
  const { result } = await watch({ model: modelAt(server), tools: { pay } });
  expect(result.calls).toMatchObject([{ outcome: "invalid" }]);
});

test("a signature that comes only with the second copy is sent back", async () => {
  const extra_content = { google: { thought_signature: "signed" } };
  const again = chat.delta({ tool_calls: [{ index: 0, ...chatEntry(A), extra_content }] });
  const server = await serve(chatWhole(A) + again + END, chat.says("Done."));
  const pay = tool({ description: "Pays", input: { type: "object" }, run: () => "Paid." });
  await watch({ model: modelAt(server, "gemini:flash"), tools: { pay } });
  expect(server.requests[1]?.body.messages[1].tool_calls).toMatchObject([{ id: "a", extra_content }]);
});
