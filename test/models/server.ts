// A server that sends exactly the bytes that a test gives it, right or wrong.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { type AgentOptions, agent, type Result, type RunEvent, type RunOptions, tool } from "bylaw";
import { onTestFinished } from "vitest";

/** A string is a stream, and an object a whole reply. */
export type Answer = string | object | ((response: ServerResponse) => unknown);

// biome-ignore lint/suspicious/noExplicitAny: tests reach into requests of any shape.
export type Body = any;

export type Server = {
  url: string;
  requests: { path: string; headers: IncomingHttpHeaders; text: string; body: Body; port: number | undefined }[];
};

/** The last answer is repeated. */
export async function serve(...answers: Answer[]): Promise<Server> {
  const requests: Server["requests"] = [];
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString();
    const answer = answers[requests.length] ?? answers.at(-1);
    const { url: path = "", headers, socket } = request;
    requests.push({ path, headers, text, body: JSON.parse(text), port: socket.remotePort });
    if (typeof answer === "function") answer(response);
    else response.end(typeof answer === "string" ? answer : JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

/** By default it asks for no wait, to keep tests quick. */
export function refuse(status: number, error: object, headers: object = { "retry-after": "0" }): Answer {
  return (response: ServerResponse) => response.writeHead(status, { ...headers }).end(JSON.stringify({ error }));
}

export const sse = (...events: unknown[]): string => events.map((each) => `data: ${JSON.stringify(each)}\n\n`).join("");

export const chat = {
  delta: (delta: object): string => sse({ choices: [{ index: 0, delta }] }),
  text: (content: string): string => chat.delta({ content }),
  call: (entry: { index?: number; id?: string; name?: string; args?: unknown }): string =>
    chat.delta({
      tool_calls: [{ index: entry.index, id: entry.id, function: { name: entry.name, arguments: entry.args } }],
    }),
  finish: (reason: string): string => sse({ choices: [{ index: 0, delta: {}, finish_reason: reason }] }),
  end: (reason = "stop"): string => `${chat.finish(reason)}data: [DONE]\n\n`,
  says: (text: string): string => chat.text(text) + chat.end(),
  calls: (name: string, args: string, id = "k1"): string =>
    chat.call({ index: 0, id, name, args }) + chat.end("tool_calls"),
};

export const claude = {
  start: (usage: object = {}): string => sse({ type: "message_start", message: { content: [], usage } }),
  block: (index: number, block: object, ...deltas: object[]): string =>
    sse(
      { type: "content_block_start", index, content_block: block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ),
  text: (index: number, text: string): string =>
    claude.block(index, { type: "text", text: "" }, { type: "text_delta", text }),
  call: (index: number, name: string, json: string, id = "toolu_1"): string =>
    claude.block(index, { type: "tool_use", id, name, input: {} }, { type: "input_json_delta", partial_json: json }),
  end: (reason = "end_turn", usage: object = {}): string =>
    sse({ type: "message_delta", delta: { stop_reason: reason }, usage }, { type: "message_stop" }),
  says: (text: string): string => claude.start() + claude.text(0, text) + claude.end(),
};

export const responses = {
  items: (...items: object[]): string =>
    sse(...items.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })), {
      type: "response.completed",
      response: { status: "completed", output: items },
    }),
  message: (text: string): object => ({ type: "message", id: "msg_1", content: [{ type: "output_text", text }] }),
  call: (name: string, args: string, id = "call_1"): object => ({
    type: "function_call",
    id: "fc_1",
    call_id: id,
    name,
    arguments: args,
  }),
  says: (text: string): string => responses.items(responses.message(text)),
};

export const stock = tool({
  description: "How many are in stock",
  input: { type: "object", properties: { sku: { type: "integer" } } },
  run: () => 7,
});

export const echo = tool({ description: "Repeats its arguments", input: { type: "object" }, run: (args) => args });

export function modelAt(
  server: Server,
  id = "openai-chat:local",
  options: object = {},
): AgentOptions["model"] & { id: string } {
  return { id, baseUrl: server.url, apiKey: "sk-test-secret", ...options };
}

export type Watched = { result: Result<unknown>; events: RunEvent[]; shown: string; warnings: string[] };

/** Runs an agent once. `shown` is what a user is left looking at. */
export async function watch(options: AgentOptions, input = "Go.", runOptions?: RunOptions): Promise<Watched> {
  const events: RunEvent[] = [];
  const result = await agent({ ...options, onEvent: (event) => events.push(event) }).run(input, runOptions);
  let shown = "";
  for (const event of events) {
    if (event.type === "text.delta") shown += event.text;
    if (event.type === "text.reset") shown = "";
  }
  const warnings = events.flatMap((event) => (event.type === "warning" ? event.code : []));
  return { result, events, shown, warnings };
}
