// Writes one conversation as each kind of log would have it.
import { assistant, user } from "../logs.ts";

export type Call = { id: string; name: string; args: object; result: string };
/** What the user says, the calls of each reply, and the answer. */
export type Run = { says: string; replies: Call[][]; answer: string };
export type Chat = { id: string; runs: Run[] };

export const START = Date.UTC(2025, 0, 1);
/** A message is logged a minute after the one before. The results of one reply come at once. */
const MINUTE = 60_000;
const J = JSON.stringify;
const iso = (at: number) => new Date(at).toISOString();
const nanos = (at: number) => `${at}000000`;

type Item = { at: number } & ({ says: string } | { answer: string } | { calls: Call[] } | { results: Call[] });

function itemsOf({ runs }: Chat): Item[] {
  const items = runs.flatMap(({ says, replies, answer }) => [
    { says },
    ...replies.flatMap((calls) => [{ calls }, { results: calls }]),
    { answer },
  ]);
  return items.map((item, i) => ({ ...item, at: START + i * MINUTE }));
}

type Form = (item: Item) => object[];

const chat: Form = (item) => {
  if ("says" in item) return [user(item.says)];
  if ("answer" in item) return [assistant(item.answer)];
  if ("results" in item)
    return item.results.map(({ id, result }) => ({ role: "tool", tool_call_id: id, content: result }));
  const tool_calls = item.calls.map(({ id, name, args }) => ({
    id,
    type: "function",
    function: { name, arguments: J(args) },
  }));
  return [{ role: "assistant", content: null, tool_calls }];
};

const anthropic: Form = (item) => {
  if ("says" in item) return [user(item.says)];
  if ("answer" in item) return [{ role: "assistant", content: [{ type: "text", text: item.answer }] }];
  if ("results" in item)
    return [
      {
        role: "user",
        content: item.results.map(({ id, result }) => ({ type: "tool_result", tool_use_id: id, content: result })),
      },
    ];
  return [
    {
      role: "assistant",
      content: item.calls.map(({ id, name, args }) => ({ type: "tool_use", id, name, input: args })),
    },
  ];
};

const responses: Form = (item) => {
  if ("says" in item) return [{ type: "message", role: "user", content: [{ type: "input_text", text: item.says }] }];
  if ("answer" in item)
    return [{ type: "message", role: "assistant", content: [{ type: "output_text", text: item.answer }] }];
  if ("results" in item)
    return item.results.map(({ id, result }) => ({ type: "function_call_output", call_id: id, output: result }));
  return item.calls.map(({ id, name, args }) => ({ type: "function_call", call_id: id, name, arguments: J(args) }));
};

const gemini: Form = (item) => {
  if ("says" in item) return [{ role: "user", parts: [{ text: item.says }] }];
  if ("answer" in item) return [{ role: "model", parts: [{ text: item.answer }] }];
  if ("results" in item)
    return [
      {
        role: "user",
        parts: item.results.map(({ name, result }) => ({ functionResponse: { name, response: JSON.parse(result) } })),
      },
    ];
  return [{ role: "model", parts: item.calls.map(({ name, args }) => ({ functionCall: { name, args } })) }];
};

const bedrock: Form = (item) => {
  if ("says" in item) return [{ role: "user", content: [{ text: item.says }] }];
  if ("answer" in item) return [{ role: "assistant", content: [{ text: item.answer }] }];
  if ("results" in item)
    return [
      {
        role: "user",
        content: item.results.map(({ id, result }) => ({ toolResult: { toolUseId: id, content: [{ text: result }] } })),
      },
    ];
  return [
    {
      role: "assistant",
      content: item.calls.map(({ id, name, args }) => ({ toolUse: { toolUseId: id, name, input: args } })),
    },
  ];
};

const langchain: Form = (item) => {
  const dumped = (kind: string, kwargs: object) => ({
    lc: 1,
    type: "constructor",
    id: ["langchain", "schema", "messages", kind],
    kwargs,
  });
  if ("says" in item) return [dumped("HumanMessage", { content: item.says })];
  if ("answer" in item) return [dumped("AIMessage", { content: item.answer })];
  if ("results" in item)
    return item.results.map(({ id, result }) => dumped("ToolMessage", { content: result, tool_call_id: id }));
  return [
    dumped("AIMessage", { content: "", tool_calls: item.calls.map(({ id, name, args }) => ({ id, name, args })) }),
  ];
};

const genAi: Form = (item) => {
  if ("says" in item) return [{ role: "user", parts: [{ type: "text", content: item.says }] }];
  if ("answer" in item) return [{ role: "assistant", parts: [{ type: "text", content: item.answer }] }];
  if ("results" in item)
    return [
      {
        role: "tool",
        parts: item.results.map(({ id, result }) => ({ type: "tool_call_response", id, response: result })),
      },
    ];
  return [
    {
      role: "assistant",
      parts: item.calls.map(({ id, name, args }) => ({ type: "tool_call", id, name, arguments: args })),
    },
  ];
};

type Request = { id: string; trace: string; history: Item[]; reply: Item; start: number; end: number; calls: Call[] };

/** Each run is a trace. */
function requestsOf(conversation: Chat): Request[] {
  const items = itemsOf(conversation);
  return items.flatMap((reply, i) => {
    if ("says" in reply || "results" in reply) return [];
    const history = items.slice(0, i);
    const trace = `${conversation.id}-${history.filter((item) => "says" in item).length}`;
    const calls = "calls" in reply ? reply.calls : [];
    return [{ id: `${conversation.id}-r${i}`, trace, history, reply, start: reply.at - MINUTE, end: reply.at, calls }];
  });
}

const eachRequest =
  (write: (request: Request, i: number, all: Request[]) => object | object[]) => (conversation: Chat) =>
    requestsOf(conversation).flatMap(write);

const timesOf = ({ start, end }: Request) => ({ start_time: iso(start), end_time: iso(end) });
const completion = ({ reply }: Request) => ({
  object: "chat.completion",
  choices: [{ index: 0, message: chat(reply)[0] }],
});

function observationsOf(request: Request): object[] {
  const { id, trace, history, reply, start, end, calls } = request;
  const times = (from: number, to: number) => ({ traceId: trace, startTime: iso(from), endTime: iso(to) });
  const definition = { role: "tool", content: { type: "function", function: { name: "refund", parameters: {} } } };
  const [input, output] = [history.flatMap(chat), chat(reply)[0]];
  return [
    {
      id: `${id}-node`,
      type: "CHAIN",
      ...times(start, end),
      input: { messages: input },
      output: { messages: [output] },
    },
    {
      id,
      type: "GENERATION",
      parentObservationId: `${id}-node`,
      ...times(start, end),
      input: J([...input, definition]),
      output: J(output),
    },
    ...calls.map(({ id, name, args, result }) => ({
      id,
      type: "TOOL",
      name,
      ...times(end, end + MINUTE),
      input: args,
      output: result,
    })),
  ];
}

function runsOf(request: Request): object[] {
  const { id, history, reply, end, calls } = request;
  const outputs = { generations: [[{ type: "ChatGeneration", text: "", message: langchain(reply)[0] }]] };
  const times = { start_time: iso(end).slice(0, -1), end_time: iso(end + MINUTE).slice(0, -1) };
  return [
    { id, run_type: "llm", ...timesOf(request), inputs: { messages: [history.flatMap(langchain)] }, outputs },
    ...calls.map(({ id, name, args, result }) => ({
      id,
      run_type: "tool",
      name,
      ...times,
      inputs: args,
      outputs: { output: result },
    })),
  ];
}

function byTrace(conversation: Chat, write: (request: Request) => object[]): [string, object[]][] {
  const requests = requestsOf(conversation);
  const traces = new Set(requests.map(({ trace }) => trace));
  return [...traces].map((id) => [id, requests.filter(({ trace }) => trace === id).flatMap(write)]);
}

const pairs = (fields: object) => Object.entries(fields).map(([key, value]) => ({ key, value: anyValue(value) }));

function anyValue(value: unknown): object {
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  if (value === null) return {};
  return typeof value === "object" ? { kvlistValue: { values: pairs(value) } } : { stringValue: String(value) };
}

export const otlp = (...spans: object[]) => ({ resourceSpans: [{ scopeSpans: [{ spans }] }] });

export function span(
  { id, trace, start, end }: Pick<Request, "id" | "trace" | "start" | "end">,
  attributes: object,
  more = {},
) {
  return {
    traceId: trace,
    spanId: id,
    startTimeUnixNano: nanos(start),
    endTimeUnixNano: nanos(end),
    attributes: pairs(attributes),
    ...more,
  };
}

function flatten(prefix: string, value: unknown): object {
  if (value === null || value === undefined) return {};
  if (typeof value !== "object") return { [prefix]: value };
  return Object.assign({}, ...Object.entries(value).map(([key, each]) => flatten(`${prefix}.${key}`, each)));
}

const openInference = (item: Item) =>
  chat(item).map(({ tool_calls, ...rest }) => ({
    message: { ...rest, tool_calls: tool_calls?.map((tool_call) => ({ tool_call })) },
  }));
const openLlmetry = (item: Item) =>
  chat(item).map(({ tool_calls, ...rest }) => ({
    ...rest,
    tool_calls: tool_calls?.map((call) => ({ id: call.id, ...call.function })),
  }));

function eventsOf({ history, reply }: Request): [string, object][] {
  const messages = history
    .flatMap(chat)
    .map(({ role, tool_call_id: id = null, ...rest }) => [`gen_ai.${role}.message`, { id, ...rest }]);
  return [...messages, ["gen_ai.choice", { index: 0, message: chat(reply)[0] }]];
}

/** These are logs in which each message has its time, or can be given it. */
export const TIMED: Record<string, (conversation: Chat) => object[]> = {
  "requests and responses": eachRequest((request) => {
    const messages = [{ role: "system", content: `It is ${iso(request.start)}.` }, ...request.history.flatMap(chat)];
    return { id: request.id, ...timesOf(request), request: { model: "m", messages }, response: J(completion(request)) };
  }),
  "a reply that comes back in another form": eachRequest((request) => {
    const content = [{ type: "thinking", thinking: "Hm.", signature: "" }, ...anthropic(request.reply)[0].content];
    return {
      ...timesOf(request),
      messages: request.history.flatMap(chat),
      response: { type: "message", role: "assistant", content },
    };
  }),
  "requests that keep only the last turns": eachRequest((request) => {
    const from = request.history.findLast(
      (item, i) => "says" in item && request.history.slice(i + 1).some((each) => "says" in each),
    );
    const kept = request.history.slice(from ? request.history.indexOf(from) : 0);
    return { ...timesOf(request), messages: kept.flatMap(chat), response: completion(request) };
  }),
  "Responses that refer to stored turns": eachRequest((request, i, all) => ({
    ...timesOf(request),
    request: { previous_response_id: i > 0 ? `resp_${all[i - 1].id}` : null, input: responses(request.history.at(-1)) },
    response: { id: `resp_${request.id}`, output: [{ type: "reasoning", summary: [] }, ...responses(request.reply)] },
  })),
  "Responses that send each call back with its result": eachRequest((request) => {
    const paired = (item: Item, i: number, all: Item[]) =>
      "calls" in item
        ? responses(item).flatMap((call, n) => [call, responses(all[i + 1])[n]])
        : "results" in item
          ? []
          : responses(item);
    return { ...timesOf(request), input: request.history.flatMap(paired), output: responses(request.reply) };
  }),
  "Gemini's requests": eachRequest((request) => ({
    ...timesOf(request),
    contents: request.history.flatMap(gemini),
    response: { candidates: [{ content: gemini(request.reply)[0], finishReason: "STOP" }] },
  })),
  "LiteLLM's log": eachRequest((request) => {
    const messages = request.history.flatMap(chat);
    const times = { startTime: request.start / 1000, endTime: request.end / 1000 };
    return {
      id: request.id,
      ...times,
      messages,
      response: completion(request),
      proxy_server_request: { body: { messages } },
    };
  }),
  "Langfuse's observations": eachRequest(observationsOf),
  "a page of Langfuse's API": (conversation) => [
    { data: requestsOf(conversation).flatMap(observationsOf).reverse(), meta: { page: 1 } },
  ],
  "Langfuse's traces": (conversation) =>
    byTrace(conversation, observationsOf).map(([id, observations]) => ({
      trace: { id },
      observations: observations.reverse(),
    })),
  "LangSmith's runs": eachRequest((request) => runsOf(request).map((run) => ({ ...run, trace_id: request.trace }))),
  "LangSmith's nested runs": (conversation) =>
    byTrace(conversation, runsOf).map(([id, child_runs]) => ({ id, run_type: "chain", inputs: {}, child_runs })),
  "OTLP with GenAI attributes": eachRequest((request) => {
    const { history, reply, calls, end } = request;
    const content = { "gen_ai.input.messages": J(history.flatMap(genAi)), "gen_ai.output.messages": J(genAi(reply)) };
    const tools = calls.map(({ id, name }) =>
      span(
        { ...request, id, start: end, end: end + MINUTE },
        { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name },
      ),
    );
    return otlp(span(request, { "gen_ai.operation.name": "chat", ...content }), ...tools);
  }),
  "OTLP with GenAI events": eachRequest((request) => {
    const events = eventsOf(request).map(([name, body]) => ({
      name,
      attributes: pairs({ "gen_ai.event.content": J(body) }),
    }));
    return otlp(span(request, { "gen_ai.operation.name": "chat" }, { events }));
  }),
  "OTLP with GenAI log records": eachRequest((request) => {
    const ids = { traceId: request.trace, spanId: request.id };
    const logRecords = eventsOf(request).map(([eventName, body]) => ({ ...ids, eventName, body: anyValue(body) }));
    return [
      { resourceLogs: [{ scopeLogs: [{ logRecords }] }] },
      otlp(span(request, { "gen_ai.operation.name": "chat" })),
    ];
  }),
  "OTLP from OpenInference": eachRequest((request) => {
    const input = flatten("llm.input_messages", request.history.flatMap(openInference));
    return otlp(
      span(request, {
        "openinference.span.kind": "LLM",
        ...input,
        ...flatten("llm.output_messages", openInference(request.reply)),
      }),
    );
  }),
  "OTLP from OpenLLMetry": eachRequest((request) => {
    const input = flatten("gen_ai.prompt", request.history.flatMap(openLlmetry));
    return otlp(
      span(request, {
        "llm.request.type": "chat",
        ...input,
        ...flatten("gen_ai.completion", openLlmetry(request.reply)),
      }),
    );
  }),
  "Claude Code's transcript": (conversation) => [
    { type: "summary", summary: "Refunds", leafUuid: "x" },
    ...itemsOf(conversation).flatMap((item, i) => {
      const [{ role, content }] = anthropic(item);
      const line = { type: role, sessionId: conversation.id, timestamp: iso(item.at) };
      const blocks = typeof content === "string" ? [content] : content.map((block) => [block]);
      return blocks.map((content, n) => ({ ...line, uuid: `${i}-${n}`, message: { id: `m${i}`, role, content } }));
    }),
  ],
  "Codex's rollout": (conversation) => [
    { type: "session_meta", payload: { id: conversation.id } },
    ...itemsOf(conversation).flatMap((item) => [
      ...responses(item).map((payload) => ({ timestamp: iso(item.at), type: "response_item", payload })),
      { type: "event_msg", payload: { type: "token_count" } },
    ]),
  ],
  "a message on each line": (conversation) =>
    itemsOf(conversation).flatMap((item) =>
      chat(item).map((each) => ({ ...each, conversation_id: conversation.id, ts: item.at })),
    ),
};

export const whole = (conversation: Chat) => ({
  messages: itemsOf(conversation).flatMap((item) => chat(item).map((each) => ({ ...each, timestamp: iso(item.at) }))),
});

export const UNTIMED: Record<string, (conversation: Chat) => object[]> = {
  "requests with no replies": (conversation) => [
    ...requestsOf(conversation).map(({ history }) => ({ messages: history.flatMap(chat) })),
    { messages: itemsOf(conversation).flatMap(chat) },
  ],
  "requests that already end with their replies": eachRequest((request) => ({
    messages: [...request.history, request.reply].flatMap(chat),
    response: completion(request),
  })),
  "a graph's input and its final state": (conversation) => {
    const messages = itemsOf(conversation).flatMap(langchain);
    return [{ input: { messages: messages.slice(0, 1) }, output: { messages } }];
  },
  "Bedrock's invocation log": eachRequest(({ id, history, reply, start }) => ({
    requestId: id,
    timestamp: iso(start),
    input: { inputBodyJson: { messages: history.flatMap(bedrock) }, inputTokenCount: 9 },
    output: { outputBodyJson: { output: { message: bedrock(reply)[0] }, stopReason: "end_turn" }, outputTokenCount: 9 },
  })),
  "OpenAI's batch": (conversation) => {
    const request = requestsOf(conversation).at(-1);
    return [
      {
        custom_id: conversation.id,
        method: "POST",
        url: "/v1/chat/completions",
        body: { messages: request.history.flatMap(chat) },
      },
      {
        id: "batch_req_1",
        custom_id: conversation.id,
        response: { status_code: 200, body: completion(request) },
        error: null,
      },
    ];
  },
  "Anthropic's batch": (conversation) => {
    const { history, reply } = requestsOf(conversation).at(-1);
    return [
      { custom_id: conversation.id, params: { messages: history.flatMap(anthropic) } },
      { custom_id: conversation.id, result: { type: "succeeded", message: anthropic(reply)[0] } },
    ];
  },
};
