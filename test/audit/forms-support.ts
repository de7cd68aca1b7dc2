// Random conversations, and a writer of them for each form of messages.
import fc from "fast-check";
import { auditConversation } from "../../src/audit/auditor.ts";
import { readTurns } from "../../src/audit/forms/index.ts";
import { compilePolicy } from "../../src/check/policy.ts";

export type Call = { id: string; name: string; args: object; result: unknown; failed: boolean };
/** A reply with parallel calls. */
export type Step = { text: string; calls: Call[] };
export type Run = { user: string; steps: Step[]; answer: string };

const json = JSON.stringify;
const asText = (value: unknown) => (typeof value === "string" ? value : json(value));

/** They read arguments, results, failures, the user's words, the reply's text, the runs and the answers. */
export const RULES = [
  { id: "within-total", on: "refund", require: 'args.amount <= last("get_order", {"id": args.order}).total' },
  { id: "asked-for", on: "refund", require: "said(args.order)" },
  { id: "announced", on: "refund", require: 'reply.text != ""' },
  { id: "once", on: "refund", require: '!called("refund", {"order": args.order})' },
  { id: "no-promise", on: "$answer", require: '!answer.contains("promise")' },
].map((rule) => ({ ...rule, mode: "warn" }));

const DUTY = { id: "check-after", after: "refund", call: "get_order", with: { id: "trigger.args.order" } };
const tool = { description: "", input: { type: "object" } };
export const policy = compilePolicy({ tools: { get_order: tool, refund: tool }, rules: [...RULES, DUTY] });

const order = fc.constantFrom("A1", "B2");
const amount = fc.integer({ min: 1, max: 99 });
const call = fc.oneof(
  fc.record({
    name: fc.constant("get_order"),
    args: fc.record({ id: order }),
    result: fc.record({ total: amount, note: fc.constantFrom("", "für Zoë", 'a "quote"\n') }),
  }),
  fc.record({
    name: fc.constant("refund"),
    args: fc.record({ order, amount }),
    result: fc.constantFrom<unknown>("refunded", 7, [], [{ type: "file", name: "receipt" }]),
  }),
);
const step = fc.record({
  text: fc.constantFrom("", "One moment."),
  calls: fc.array(fc.tuple(call, fc.nat(3)), { minLength: 1, maxLength: 3 }),
});
const run = fc.record({
  user: fc.constantFrom("Refund A1.", "Refund A1 and B2.", "Hello <b>there</b>"),
  steps: fc.array(step, { maxLength: 3 }),
  answer: fc.constantFrom("Done.", "I promise it is done."),
});

export const conversations: fc.Arbitrary<Run[]> = fc.array(run, { minLength: 1, maxLength: 3 }).map((runs) => {
  let count = 0;
  const withId = ([drawn, luck]): Call => {
    const failed = luck === 0;
    return { ...JSON.parse(json(drawn)), id: `call_${++count}`, failed, ...(failed && { result: "No such order." }) };
  };
  return runs.map((each) => ({ ...each, steps: each.steps.map((one) => ({ ...one, calls: one.calls.map(withId) })) }));
});

/** Makes a writer from what a form has for a user's text, for a step, and for an answer. */
function writer(user: (text: string) => object, step: (step: Step) => object[], answer: (text: string) => object) {
  return (runs: Run[]): object[] =>
    runs.flatMap((run) => [user(run.user), ...run.steps.flatMap(step), answer(run.answer)]);
}

/** In a form with no flag for a failure, the result's own words tell of it. */
const worded = ({ result, failed }: Call) => (failed ? `Error: ${result}` : result);
const plain = (role: string) => (content: string) => ({ role, content });
const ifText = <T>(text: string, part: T): T[] => (text ? [part] : []);
const textPart = (text: string) => ({ type: "text", text });
const chatCall = ({ id, name, args }: Call) => ({ id, type: "function", function: { name, arguments: json(args) } });
const flatCall = ({ id, name, args }: Call) => ({ name, args, id, type: "tool_call" });
const toolUse = ({ id, name, args }: Call) => ({ type: "tool_use", id, name, input: args });
const markup = ({ text, calls }: Step) =>
  [text, ...calls.map(({ name, args }) => `<tool_call>\n${json({ name, arguments: args })}\n</tool_call>`)].join("\n");
const responseMarkup = (results: unknown[]) =>
  results.map((result) => `<tool_response>\n${asText(result)}\n</tool_response>`).join("\n");

function langchain(wrap: (type: string, fields: object) => object, reply: (step: Step) => object) {
  return writer(
    (content) => wrap("human", { content }),
    (step) => [
      wrap("ai", reply(step)),
      ...step.calls.map(({ id, name, result, failed }) =>
        wrap("tool", { content: asText(result), name, tool_call_id: id, status: failed ? "error" : "success" }),
      ),
    ],
    (content) => wrap("ai", { content, tool_calls: [], invalid_tool_calls: [] }),
  );
}
const CLASSES = { human: "HumanMessage", ai: "AIMessage", tool: "ToolMessage" };

function gemini(callKey: string, responseKey: string, wrapper: string) {
  const says = (role: string) => (text: string) => ({ role, parts: [{ text }] });
  const response = ({ name, result, failed }: Call) => {
    const isObject = json(result).startsWith("{");
    return {
      [responseKey]: { name, response: failed ? { error: result } : isObject ? result : { [wrapper]: result } },
    };
  };
  return writer(
    says("user"),
    ({ text, calls }) => [
      {
        role: "model",
        parts: [
          { text: "Hmm.", thought: true },
          ...ifText(text, { text }),
          ...calls.map(({ name, args }) => ({ [callKey]: { name, args } })),
        ],
      },
      { role: "user", parts: calls.map(response) },
    ],
    says("model"),
  );
}

/** One message has all that the model did in a run. */
function uiMessages(toolPart: (call: Call) => object) {
  const stepStart = { type: "step-start" };
  return (runs: Run[]): object[] =>
    runs.flatMap(({ user, steps, answer }) => [
      { id: "u", role: "user", parts: [textPart(user)] },
      {
        id: "a",
        role: "assistant",
        parts: [
          ...steps.flatMap(({ text, calls }) => [stepStart, ...ifText(text, textPart(text)), ...calls.map(toolPart)]),
          ...[stepStart, textPart(answer)],
        ],
      },
    ]);
}

function aiSdk(argsKey: string, outcome: (call: Call) => object) {
  const of = ({ id, name }: Call) => ({ toolCallId: id, toolName: name });
  return writer(
    plain("user"),
    ({ text, calls }) => [
      {
        role: "assistant",
        content: [
          ...ifText(text, textPart(text)),
          ...calls.map((call) => ({ type: "tool-call", ...of(call), [argsKey]: call.args })),
        ],
      },
      { role: "tool", content: calls.map((call) => ({ type: "tool-result", ...of(call), ...outcome(call) })) },
    ],
    (text) => ({ role: "assistant", content: [textPart(text)] }),
  );
}

function items(call: (call: Call) => object, result: (call: Call) => object) {
  const says = (text: string) => ({ type: "message", role: "assistant", content: [{ type: "output_text", text }] });
  return writer(
    (text) => ({ role: "user", content: [{ type: "input_text", text }] }),
    ({ text, calls }) => [...ifText(text, says(text)), ...calls.map(call), ...calls.map(result)],
    says,
  );
}

const from = (from: string) => (value: string) => ({ from, value });
const otelText = (role: string) => (content: string) => ({ role, parts: [{ type: "text", content }] });
const bedrockText = (role: string) => (text: string) => ({ role, content: [{ text }] });
const pydantic = (kind: string, parts: object[]) => ({ kind, parts });

/** Each gives a conversation's list of messages. */
export const WRITERS: Record<string, (runs: Run[]) => object[]> = {
  "Chat Completions": writer(
    plain("user"),
    ({ text, calls }) => [
      { role: "assistant", content: text || null, tool_calls: calls.map(chatCall) },
      ...calls.map((call) => ({ role: "tool", tool_call_id: call.id, content: asText(worded(call)) })),
    ],
    plain("assistant"),
  ),
  Responses: items(
    ({ id, name, args }) => ({ type: "function_call", call_id: id, name, arguments: json(args) }),
    (call) => ({ type: "function_call_output", call_id: call.id, output: asText(worded(call)) }),
  ),
  "OpenAI Agents": items(
    ({ id, name, args }) => ({ type: "function_call", callId: id, name, arguments: json(args), status: "completed" }),
    ({ id, name, result, failed }) => {
      const status = failed ? "incomplete" : "completed";
      return { type: "function_call_result", callId: id, name, status, output: textPart(asText(result)) };
    },
  ),
  Anthropic: writer(
    plain("user"),
    ({ text, calls }) => [
      { role: "assistant", content: [...ifText(text, textPart(text)), ...calls.map(toolUse)] },
      {
        role: "user",
        content: calls.map(({ id, result, failed }) => {
          return { type: "tool_result", tool_use_id: id, content: [textPart(asText(result))], is_error: failed };
        }),
      },
    ],
    plain("assistant"),
  ),
  LangChain: langchain(
    (type, fields) => ({ type, ...fields }),
    ({ text, calls }) => ({
      content: text,
      tool_calls: calls.map(flatCall),
      additional_kwargs: { tool_calls: calls.map(chatCall) },
    }),
  ),
  "LangChain's messages_to_dict": langchain(
    (type, fields) => ({ type, data: { type, ...fields } }),
    ({ text, calls }) => ({ content: text, additional_kwargs: { tool_calls: calls.map(chatCall) } }),
  ),
  "LangChain's dumpd": langchain(
    (type, kwargs) => ({ lc: 1, type: "constructor", id: ["langchain", "schema", "messages", CLASSES[type]], kwargs }),
    ({ text, calls }) => ({
      content: [...ifText(text, textPart(text)), ...calls.map(toolUse)],
      tool_calls: calls.map(flatCall),
    }),
  ),
  "LangChain in Langfuse": langchain(
    (type, fields) => ({ role: { human: "user", ai: "assistant" }[type] ?? type, ...fields }),
    ({ text, calls }) => ({ content: text, tool_calls: calls.map(flatCall) }),
  ),
  "AI SDK": aiSdk("input", ({ result, failed }) => ({
    output: { type: failed ? "error-text" : "json", value: result },
  })),
  "AI SDK 4": aiSdk("args", ({ result, failed }) => ({ result, isError: failed })),
  "AI SDK UI": uiMessages(({ id, name, args, result, failed }) => ({
    type: `tool-${name}`,
    toolCallId: id,
    input: args,
    ...(failed ? { state: "output-error", errorText: result } : { state: "output-available", output: result }),
  })),
  "AI SDK 4 UI": uiMessages((call) => ({
    type: "tool-invocation",
    toolInvocation: {
      state: "result",
      toolCallId: call.id,
      toolName: call.name,
      args: call.args,
      result: worded(call),
    },
  })),
  Gemini: gemini("functionCall", "functionResponse", "output"),
  "Gemini in Python": gemini("function_call", "function_response", "result"),
  Bedrock: writer(
    bedrockText("user"),
    ({ text, calls }) => [
      {
        role: "assistant",
        content: [
          ...ifText(text, { text }),
          ...calls.map(({ id, name, args }) => ({ toolUse: { toolUseId: id, name, input: args } })),
        ],
      },
      {
        role: "user",
        content: calls.map(({ id, result, failed }) => {
          const content = [typeof result === "string" ? { text: result } : { json: result }];
          return { toolResult: { toolUseId: id, content, status: failed ? "error" : "success" } };
        }),
      },
    ],
    bedrockText("assistant"),
  ),
  OpenTelemetry: writer(
    otelText("user"),
    ({ text, calls }) => [
      {
        role: "assistant",
        parts: [
          ...ifText(text, { type: "text", content: text }),
          ...calls.map(({ id, name, args }) => ({ type: "tool_call", id, name, arguments: args })),
        ],
      },
      ...calls.map((call) => ({
        role: "tool",
        parts: [{ type: "tool_call_response", id: call.id, response: worded(call) }],
      })),
    ],
    otelText("assistant"),
  ),
  "LLaMA-Factory": writer(
    from("human"),
    ({ text, calls }) => {
      const oneOrAll = (values: unknown[]) => asText(values.length === 1 ? values[0] : values);
      return [
        ...ifText(text, from("gpt")(text)),
        from("function_call")(oneOrAll(calls.map(({ name, args }) => ({ name, arguments: args })))),
        from("observation")(oneOrAll(calls.map(worded))),
      ];
    },
    from("gpt"),
  ),
  Hermes: writer(
    from("human"),
    (step) => [
      from("gpt")(markup(step)),
      from("tool")(responseMarkup(step.calls.map((call) => ({ name: call.name, content: worded(call) })))),
    ],
    from("gpt"),
  ),
  Qwen: writer(
    plain("user"),
    (step) => [
      plain("assistant")(`<think>\nHmm.\n</think>\n\n${markup(step)}`),
      plain("user")(responseMarkup(step.calls.map(worded))),
    ],
    plain("assistant"),
  ),
  Ollama: writer(
    plain("user"),
    ({ text, calls }) => [
      {
        role: "assistant",
        content: text,
        tool_calls: calls.map(({ name, args }) => ({ function: { name, arguments: args } })),
      },
      ...calls.map((call) => ({ role: "tool", tool_name: call.name, content: asText(worded(call)) })),
    ],
    plain("assistant"),
  ),
  "Pydantic AI": writer(
    (content) => pydantic("request", [{ part_kind: "user-prompt", content }]),
    ({ text, calls }) => [
      pydantic("response", [
        ...ifText(text, { part_kind: "text", content: text }),
        ...calls.map(({ id, name, args }) => ({
          part_kind: "tool-call",
          tool_name: name,
          args: json(args),
          tool_call_id: id,
        })),
      ]),
      pydantic(
        "request",
        calls.map(({ id, name, result, failed }) => {
          return {
            part_kind: failed ? "retry-prompt" : "tool-return",
            tool_name: name,
            content: result,
            tool_call_id: id,
          };
        }),
      ),
    ],
    (content) => pydantic("response", [{ part_kind: "text", content }]),
  ),
};

export function read(messages: unknown[], options = {}) {
  const turns = JSON.parse(json(messages)).map((value, i) => ({ value, path: `messages[${i}]` }));
  return readTurns(turns, policy, options);
}

/** Each call and answer of a conversation that was read, with what every rule made of it. */
export async function verdictsOn(conversation: object): Promise<string[]> {
  const { checks } = await auditConversation({ id: "", log: "", repeated: 0, ...conversation }, { policy, now: 0 });
  return checks.map(({ tool, content, outcomes }) =>
    json([tool, content, outcomes.map(({ rule, status }) => `${rule} ${status}`)]),
  );
}
