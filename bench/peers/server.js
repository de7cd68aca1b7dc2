// The scripted Chat Completions server. The prompt names a workload, and the reply follows from the results so far.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { answerOf, PIECE } from "./task.js";

/** Replaced in each reply, since a peer keys its messages on it. */
const REPLY_ID = "chatcmpl-id";
let replies = 0;

const event = (fields) =>
  `data: ${JSON.stringify({ id: REPLY_ID, object: "chat.completion.chunk", created: 1, model: "bench", ...fields })}\n\n`;
const delta = (delta, finish_reason = null) => event({ choices: [{ index: 0, delta, finish_reason }] });
const opening = (index, id) =>
  delta({ tool_calls: [{ index, id, type: "function", function: { name: "work", arguments: "" } }] });
const fragment = (index, text) => delta({ tool_calls: [{ index, function: { arguments: text } }] });
const call = (index, n, args = {}) =>
  opening(index, `call_${n}`) + fragment(index, JSON.stringify({ n, text: "", ms: 0, ...args }));

/** Each gives the pieces of the reply that follows `done` results, or nothing when it is time to answer. */
const CALLS = {
  steps: (size, done) => done < size - 1 && [call(0, done)],
  text: () => false,
  arguments(size, done) {
    if (done > 0) return false;
    const pieces = Array.from({ length: size }, () => fragment(0, PIECE));
    return [opening(0, "call_0"), fragment(0, '{"n":0,"ms":0,"text":"'), ...pieces, fragment(0, '"}')];
  },
  staggered: (size, done) => done === 0 && staggered(size),
};

async function* staggered(size) {
  for (let n = 0; n < size; n++) {
    if (n > 0) await sleep(200);
    yield call(n, n, { ms: n === 0 ? 800 : 0 });
  }
}

const textOf = (content) => (typeof content === "string" ? content : content.map((part) => part.text).join(""));

const server = createServer(async (request, response) => {
  const { messages } = await json(request);
  const task = JSON.parse(textOf(messages.find(({ role }) => role === "user").content));
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => textOf(content));
  const calls = CALLS[task.kind](task.size, results.length);
  const padding = task.kind === "text" ? Array(task.size).fill(delta({ content: PIECE })) : [];
  const pieces = calls || [...padding, delta({ content: answerOf(results) })];

  const id = `chatcmpl-${replies++}`;
  const send = (text) => response.write(text.replaceAll(REPLY_ID, id));
  response.writeHead(200, { "content-type": "text/event-stream" });
  send(delta({ role: "assistant" }));
  if (Array.isArray(pieces)) send(pieces.join(""));
  else for await (const piece of pieces) send(piece);
  const usage = {
    prompt_tokens: 300 * results.length + 50,
    completion_tokens: 10,
    total_tokens: 300 * results.length + 60,
  };
  send(delta({}, calls ? "tool_calls" : "stop") + event({ choices: [], usage }));
  response.end("data: [DONE]\n\n");
});

server.keepAliveTimeout = 60_000;
server.listen({ host: "127.0.0.1", port: 0, backlog: 2048 }, () => process.send(server.address().port));
process.on("disconnect", () => process.exit());
