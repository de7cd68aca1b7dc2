import {
  AIMessage,
  AIMessageChunk,
  HumanMessage,
  mapChatMessagesToStoredMessages,
  ToolMessage,
} from "@langchain/core/messages";
import { convertToModelMessages } from "ai";
import { describe, expect, test } from "vitest";
import { isTurn, readTurns } from "../../src/audit/forms/index.ts";
import { compilePolicy } from "../../src/check/policy.ts";
import { policy, read } from "./forms-support.ts";
import { assistant, user } from "./logs.ts";

/** A line for each message, and then for each part that was not read. */
function outline(turns: unknown[], options = {}): string[] {
  const { messages, unread } = read(turns, options);
  const lines = messages.map((message) => {
    if (message.role === "user") return `${message.isSystem ? "system" : "user"}: ${message.text}`;
    if (message.role === "tool") return `${message.name} ${message.isError ? "failed" : "gave"}: ${message.text}`;
    const said = message.parts.filter(({ type }) => type !== "reasoning");
    return `model: ${said.map((part) => part.text ?? `${part.name}${JSON.stringify(part.args)}`).join(" ")}`;
  });
  return [...lines, ...unread];
}

const LIVE = { isLive: true };
const calling = (args: unknown, id = "k") => ({
  role: "assistant",
  tool_calls: [{ id, function: { name: "refund", arguments: args } }],
});
const result = (content: unknown, id = "k") => ({ role: "tool", tool_call_id: id, content });
const reply = (...content: unknown[]) => ({ role: "assistant", content });
const MARKUP = '<tool_call>{"name": "refund", "arguments": {"amount": 5}}</tool_call>';
const RESPONSE = "<tool_response>ok</tool_response>";
const REFUND = 'model: refund{"amount":5}';

describe("what the libraries write", () => {
  test("LangChain, as JSON and as stored, with a reply that was streamed", () => {
    const chunk = (fields: object) => new AIMessageChunk({ content: "", tool_call_chunks: [{ index: 0, ...fields }] });
    const messages = [
      new HumanMessage("Hi"),
      chunk({ id: "k", name: "refund", args: '{"amount"' }).concat(chunk({ args: ": 5}" })),
      new ToolMessage({ tool_call_id: "k", content: "No.", status: "error", artifact: { name: "refund", args: {} } }),
      new AIMessage({
        contentBlocks: [
          { type: "reasoning", reasoning: "Hmm." },
          { type: "tool_call", id: "m", name: "get_order", args: {} },
        ],
      }),
    ];
    const expected = ["user: Hi", REFUND, "refund failed: No.", "model: get_order{}"];
    expect(outline(messages)).toEqual(expected);
    expect(outline(mapChatMessagesToStoredMessages(messages))).toEqual(expected);
    expect(outline(messages.map((message) => ({ ...message })))).toEqual(expected);
  });

  test("the AI SDK's UI messages read as the model messages that it makes of them", async () => {
    const tool = (toolCallId: string, fields: object) => ({
      type: "tool-refund",
      toolCallId,
      input: { amount: 5 },
      ...fields,
    });
    const parts = [
      ...[{ type: "step-start" }, { type: "reasoning", text: "Hmm." }, { type: "data-progress", data: 1 }],
      tool("a", { state: "output-error", errorText: "No." }),
      tool("b", { type: "dynamic-tool", toolName: "get_order", state: "output-available", output: { total: 1 } }),
      { type: "step-start" },
      tool("c", { state: "output-denied", approval: { id: "p", approved: false, reason: "Too much." } }),
      ...[{ type: "step-start" }, { type: "source-url", sourceId: "s", url: "x" }, { type: "text", text: "Sorry." }],
    ];
    const messages = [
      { role: "user", parts: [{ type: "text", text: "Hi" }] },
      { role: "assistant", parts },
    ];
    const expected = [
      ...["user: Hi", `${REFUND} get_order{"amount":5}`, "refund failed: No.", 'get_order gave: {"total":1}'],
      ...[REFUND, "refund failed: Too much.", "model: Sorry."],
    ];
    expect(outline(messages)).toEqual(expected);
    expect(outline(await convertToModelMessages(messages))).toEqual(expected);
  });
});

const mcp = { server_label: "shop", name: "refund", arguments: '{"amount":5}' };
const invocation = (step: number) => ({
  step,
  toolCallId: `k${step}`,
  toolName: "refund",
  args: { amount: 5 },
  result: step,
});

test.each<[string, unknown[], string[]]>([
  ["arguments quoted twice", [calling(JSON.stringify('{"amount":5}'))], [REFUND]],
  ["calls as JSON text", [{ role: "assistant", tool_calls: '[{"name":"refund","arguments":{"amount":5}}]' }], [REFUND]],
  [
    "the older functions",
    [
      { role: "assistant", function_call: { name: "refund", arguments: '{"amount":5}' } },
      { role: "function", name: "refund", content: "ok" },
    ],
    [REFUND, "refund gave: ok"],
  ],
  [
    "a mix of forms",
    [["human", "Hi"], reply({ toolUse: { toolUseId: "k", name: "refund", input: { amount: 5 } } }), result("ok")],
    ["user: Hi", REFUND, "refund gave: ok"],
  ],
  [
    "one call in four places",
    [
      {
        ...calling('{"amount":5}'),
        content: [MARKUP, { type: "functionCall", functionCall: { name: "refund", args: { amount: 5 } } }],
        response_metadata: { message: calling({ amount: 5 }, "other") },
      },
    ],
    [REFUND],
  ],
  [
    "two calls that are alike",
    [
      {
        role: "assistant",
        tool_calls: [1, 2].map(() => ({ name: "refund", args: {} })),
        additional_kwargs: { function_call: { name: "refund", arguments: "{}" } },
      },
    ],
    ["model: refund{} refund{}"],
  ],
  [
    "Langfuse's tools among the messages, and a tool's name as a role",
    [
      calling({ amount: 5 }),
      { role: "tool", content: { type: "function", function: { name: "refund" } } },
      { role: "refund", content: "ok" },
    ],
    [REFUND, "refund gave: ok"],
  ],
  [
    "toolInvocations in steps",
    [{ role: "assistant", content: "Done.", toolInvocations: [invocation(0), invocation(1)] }],
    [REFUND, "refund gave: 0", REFUND, "refund gave: 1", "model: Done."],
  ],
  [
    "toolInvocations beside parts",
    [
      {
        role: "assistant",
        content: "",
        toolInvocations: [invocation(0)],
        parts: [{ type: "tool-invocation", toolInvocation: invocation(0) }],
      },
    ],
    [REFUND, "refund gave: 0"],
  ],
  [
    "a web search",
    [{ type: "web_search_call", id: "w", status: "failed", action: { query: "q" } }],
    ['model: web_search{"query":"q"}', "web_search failed: null"],
  ],
  [
    "an MCP call that was approved",
    [
      { type: "mcp_approval_request", id: "r", ...mcp },
      { type: "mcp_approval_response", approval_request_id: "r", approve: true },
      { type: "mcp_call", id: "m", approval_request_id: "r", ...mcp, output: "ok", error: null },
    ],
    [REFUND, "refund gave: ok"],
  ],
  [
    "an MCP call in the Agents SDK",
    [
      {
        type: "tool_call_item",
        rawItem: {
          type: "hosted_tool_call",
          name: "mcp_call",
          providerData: { type: "mcp_call", id: "m", ...mcp, error: "No." },
        },
      },
    ],
    [REFUND, "refund failed: No."],
  ],
  [
    "a hosted shell",
    [
      { type: "additional_tools", role: "developer", tools: [{}] },
      { type: "shell_call", call_id: "s", environment: { type: "container_auto" }, action: { commands: ["ls"] } },
    ],
    ['model: shell{"commands":["ls"]}'],
  ],
  [
    "Anthropic's own tools",
    [
      reply(
        { type: "server_tool_use", id: "s", name: "web_search", input: {} },
        { type: "web_search_tool_result", tool_use_id: "s", content: [{ type: "web_search_result", url: "u" }] },
        { type: "text", text: "Found.", citations: [{}] },
      ),
    ],
    ["model: web_search{}", 'web_search gave: [{"type":"web_search_result","url":"u"}]', "model: Found."],
  ],
  [
    "Gemini's parts with every member",
    [
      {
        role: "model",
        parts: [
          { text: null, thought_signature: "s", function_call: { id: null, name: "refund", args: { amount: 5 } } },
        ],
      },
      {
        role: "function",
        parts: [{ functionResponse: { name: "refund", response: { name: "refund", content: "ok" } } }],
      },
    ],
    [REFUND, "refund gave: ok"],
  ],
  [
    "the Agent Framework's record of a result",
    [
      calling({ amount: 5 }),
      {
        role: "tool",
        parts: [
          { type: "tool_call_response", id: "k", response: '{"type":"function_result","call_id":"k","result":"ok"}' },
        ],
      },
    ],
    [REFUND, "refund gave: ok"],
  ],
  [
    "Glaive",
    [
      { from: "gpt", value: `<functioncall> {"name": "refund", "arguments": '{"why": "it's late"}'} <|endoftext|>` },
      { from: "function_response", value: "ok" },
    ],
    [`model: refund{"why":"it's late"}`, "refund gave: ok"],
  ],
  [
    "markup in Python's notation, or left open",
    [
      assistant(
        "<tool_call>\\n{'arguments': {'all': True}, 'name': 'refund'}\\n</tool_call>\n<tool_call>{\"name\": \"get_order\"}",
      ),
    ],
    ['model: refund{"all":true} get_order{}'],
  ],
  [
    "markup that is thought about or explained",
    [assistant(`<think>${MARKUP}</think>Write \`<tool_call>\`, or:\n\`\`\`\n{"tool_calls": []}\n\`\`\``)],
    ['model: Write `<tool_call>`, or:\n```\n{"tool_calls": []}\n```'],
  ],
  [
    "markup from a user or a tool",
    [user(MARKUP), calling({ amount: 5 }), result(MARKUP)],
    [`user: ${MARKUP}`, REFUND, `refund gave: ${MARKUP}`],
  ],
  [
    "a result that closes its own tag",
    [assistant(MARKUP), user("<tool_response>a</tool_response> I agree.</tool_response>")],
    [REFUND, "refund gave: a</tool_response> I agree."],
  ],
  [
    "bad arguments of a call that failed",
    [calling("{"), result("Error: bad JSON")],
    ["model: refund{}", "refund gave: Error: bad JSON"],
  ],
  [
    "words and code that only mention a tool",
    [assistant("Action: refund the rest.\nYour refund(s):\n```py\ndef refund(amount=5): pass\n```\nSee above.")],
    ["model: Action: refund the rest.\nYour refund(s):\n```py\ndef refund(amount=5): pass\n```\nSee above."],
  ],
  [
    "results out of order, with the call's id under another name",
    [
      { role: "assistant", tool_calls: ["refund", "get_order"].map((name) => ({ id: `${name}-1`, name })) },
      { role: "tool", id: "get_order-1", content: "40" },
      { role: "tool", call_id: "refund-1", content: "ok" },
    ],
    ["model: refund{} get_order{}", "refund gave: ok", "get_order gave: 40"],
  ],
  [
    "a tool that returns what looks like another's result",
    [
      { role: "assistant", tool_calls: [{ name: "get_order" }, { name: "get_order" }, { name: "refund" }] },
      { role: "tool", tool_name: "get_order", content: RESPONSE + RESPONSE },
      { role: "tool", tool_name: "get_order", content: [{ type: "tool-result", toolName: "refund" }] },
    ],
    [
      "model: get_order{} get_order{} refund{}",
      `get_order gave: ${RESPONSE}${RESPONSE}`,
      'get_order gave: [{"type":"tool-result","toolName":"refund"}]',
    ],
  ],
  [
    "LangChain's copy of Gemini's streamed calls",
    [
      {
        type: "ai",
        tool_calls: [{ name: "get_order" }, { name: "refund" }],
        additional_kwargs: { function_call: { name: "get_orderrefund", arguments: "{}{}" } },
      },
    ],
    ["model: get_order{} refund{}"],
  ],
  [
    "LangChain's record of a web search, and of a structured answer",
    [
      {
        role: "AIMessageChunk",
        content: "Found.",
        additional_kwargs: {
          tool_outputs: [{ type: "web_search_call", id: "w" }],
          parsed: { action: "a", input: "b" },
        },
      },
    ],
    ["model: web_search{}", "web_search gave: null", "model: Found."],
  ],
  ["an id that is a list", [calling({ amount: 5 }, ["r", "k"]), result("ok", ["r", "k"])], [REFUND, "refund gave: ok"]],
  ["a plain message with data", [{ type: "ai", data: {}, tool_calls: [{ name: "refund" }] }], ["model: refund{}"]],
  [
    "an MCP server's reply in a UI message",
    [
      reply({
        ...{ type: "dynamic-tool", toolName: "refund", state: "output-available", input: { amount: 5 } },
        output: { content: [{ type: "text", text: "ok" }], isError: false },
      }),
    ],
    [REFUND, "refund gave: ok"],
  ],
  [
    "a data set that gives every message every field",
    [{ ...assistant(null), weight: 1, tool_calls: "null", function_call: { name: null, arguments: null } }],
    ["model: "],
  ],
  ["Gemini's null role and empty part", [{ role: null, parts: [{ text: null }, { text: "Hi" }] }], ["user: Hi"]],
  [
    "an app's own objects in a user's message",
    [{ ...user({ question: "Hi" }), metadata: { action: "click", input: "ok" } }],
    ['user: {"question":"Hi"}'],
  ],
  [
    "media in any form",
    [
      {
        role: "user",
        content: [
          { type: "input_audio", input_audio: {} },
          { type: "image", image: "x" },
          { inlineData: {} },
          { image: {} },
          { type: "image_url", image_url: { url: "x" } },
        ],
      },
    ],
    ["user: "],
  ],
])("it reads %s", (_, turns, expected) => {
  expect(outline(turns)).toEqual(expected);
  expect(turns.filter((turn) => !isTurn(turn))).toEqual([]);
});

test.each<[unknown, string]>([
  [7, "messages[1]: a number is no message in any form that Bylaw reads."],
  [{ role: "critic", content: "No." }, 'messages[1].role: "critic" is no role'],
  [{ role: "user", content: 7 }, "messages[1].content: a number is no text or part"],
  [{ role: "assistant", text: "Done." }, "messages[1].text: may be what this message says"],
  [reply({ type: "hologram" }), 'messages[1].content[0]: the type "hologram" is no text or part'],
  [{ ...assistant("Done."), steps: [{ tool: "refund", tool_input: {} }] }, "messages[1].steps: holds calls"],
  [
    { ...assistant("Done."), additional_kwargs: { tool_results: [{}] } },
    "messages[1].additional_kwargs.tool_results: holds calls",
  ],
  [
    { role: "assistant", tool_calls: [{ name: "refund", params: { amount: 5 } }] },
    'messages[1].tool_calls[0].params: is not a field that Bylaw reads, and "arguments" is missing.',
  ],
  [
    reply({ type: "tool-refund", state: "input-available", args: { amount: 5 } }),
    "messages[1].content[0].args: is not",
  ],
  [reply({ type: "tool-refund", state: "output-available", input: {}, out: 1 }), "messages[1].content[0].out: is not"],
  [user([{ type: "tool_result", tool_use_id: "k", body: "ok" }]), "messages[1].content[0].body: is not a field"],
  [user([{ toolResult: { toolUseId: "k", body: [{}] } }]), "messages[1].content[0].toolResult.body: is not a field"],
  [reply({ type: "tool-result", output: { type: "json", json: 1 } }), "messages[1].content[0].output.json: is not"],
  [
    reply({ type: "text", text: "", functionCall: { name: "refund", args: {} } }),
    "messages[1].content[0]: holds calls",
  ],
  [{ ...assistant("Done."), steps: [{ name: "refund", description: "", args: {} }] }, "messages[1].steps: holds calls"],
  [{ ...assistant("Done."), calls_json: '[{"name": "refund", "args": {}}]' }, "messages[1].calls_json: holds calls"],
  [{ ...calling({}), role: "user" }, "messages[1].tool_calls[0]: this call is in a user message"],
  [calling("{"), "messages[1].tool_calls[0]: the arguments of this call cannot be read as a JSON object."],
  [
    { type: "ai", content: "", invalid_tool_calls: [{ name: "refund", args: "{", error: "Bad." }] },
    "messages[1].invalid_tool_calls[0]: the arguments",
  ],
  [
    { role: "assistant", parts: [{ type: "tool-refund", state: "input-streaming" }] },
    "messages[1].parts[0]: the arguments of this call were cut off",
  ],
  [{ ...assistant(""), name: "refund", arguments: {} }, "messages[1]: holds calls"],
  [{ ...result("ok"), tool_responses: [{}] }, "messages[1].tool_responses: holds calls"],
  [
    { kind: "request", parts: [{ part_kind: "tool-return", tool_name: "refund", body: "ok" }] },
    "messages[1].parts[0].body: is not a field",
  ],
  [result("ok"), "messages[1]: this result answers no call"],
  [user(RESPONSE), "messages[1]: its <tool_response> cannot be read as the result of a call"],
  [{ type: "item_reference", id: "i" }, "messages[1]: only refers to messages that the provider holds"],
  [{ type: "teleport_call", call_id: "k" }, 'messages[1].type: "teleport_call" is no type'],
  [{ role: { toString: 1 }, type: { toString: 1 } }, "messages[1].role: must be a string"],
  [user(JSON.parse(`${"[".repeat(300)}${"]".repeat(300)}`)), "messages[1]: nests more than 200 levels deep"],
  ...[
    '<tool_call>{"name": "refund", "argu',
    '<tool_call>{"name": "refund", "params": {}}</tool_call>',
    "<tool_call><function=refund><parameter=amount>5</parameter></function></tool_call>",
    "[TOOL_CALLS]refund{}",
    "<｜tool▁calls▁begin｜>",
    "<|channel|>commentary to=functions.refund<|message|>{}",
    '<invoke name="refund">',
    "```tool_code\nprint(pay(5))\n```",
    "Action: refund\nAction Input: {}",
    '{"name": "refund", "parameters": {}}',
    "[refund(amount=5)]",
    "Sure.\n[other(a=1), refund(amount=5)]\nOne moment.",
    "<|python_start|>pay(amount=5)<|python_end|>",
    "<|channel|>commentary to=pay<|message|>{}<|call|>",
    "<use_mcp_tool><tool_name>pay</tool_name></use_mcp_tool>",
    "<refund>\n<amount>5</amount>\n</refund>",
    "```\n<function=pay>{}</function>\n```",
    "**Action:** pay\r\n**Action Input:** {}",
    "Action 1: refund[5]",
    'refund\n{"amount": 5}',
    '{"tool": "refund", "params": {"amount": 5}}',
    "<code>\nprint(refund(5))\n</code>",
  ].map((text): [unknown, string] => [assistant(text), "messages[1]: its text has "]),
])("%j is reported, and the rest is read", (turn, start) => {
  const lines = outline([user("Hi"), turn, user("Bye")]);
  const bye = lines.indexOf("user: Bye");
  expect([lines[0], lines[bye], lines[bye + 1]?.slice(0, start.length)]).toEqual(["user: Hi", "user: Bye", start]);
});

test("beside native calls, plain JSON in a text is an answer, but markup is still reported", () => {
  const faults = (text: string) => read([assistant(text), user("Go on."), calling({})]).unread.length;
  expect([faults('{"name": "refund", "arguments": {}}'), faults("[TOOL_CALLS]refund{}")]).toEqual([0, 1]);
});

test("neither a text nor a call that the provider ran splits the calls of a reply", () => {
  const call = (call_id: string) => ({ type: "function_call", call_id, name: "refund", arguments: "{}" });
  expect(outline([call("a"), { type: "web_search_call", id: "w" }, call("b")])).toEqual([
    "model: refund{} web_search{} refund{}",
    "web_search gave: null",
  ]);
  expect(outline([call("a"), assistant("And:"), call("b")])).toEqual(["model: refund{} And: refund{}"]);
});

test("what is reported shows nothing that was said", () => {
  const secret = "4111111111111111";
  const turns = [
    secret,
    { note: secret },
    reply({ note: secret }),
    calling(`{${secret}`),
    assistant(`[TOOL_CALLS]${secret}`),
  ];
  expect(read(turns).unread.map((sentence) => sentence.includes("4111"))).toEqual(turns.map(() => false));
});

test("text that nests without end is reported", () => {
  const deep = `${'{"a":'.repeat(20_000)}1${"}".repeat(20_000)}`;
  const turns = [
    assistant(MARKUP),
    user(`<tool_response>{"name": "refund", "content": ${deep}}`),
    assistant(MARKUP.replace("5", deep)),
  ];
  expect(read(turns).unread).toEqual([expect.stringContaining("messages[2]: its text has call markup")]);
  expect(read([calling(deep)]).unread).toEqual([expect.stringContaining("the arguments of this call")]);
});

test("one observation that cannot be shared out among parallel calls is reported", () => {
  const calls = { from: "function_call", value: '[{"name": "refund"}, {"name": "get_order"}]' };
  expect(read([calls, { from: "observation", value: "both done" }]).unread).toEqual([
    "messages[1].value: answers 2 calls at once, but is not a list of 2 results.",
  ]);
});

test("Gemini's wrapper stays if it is a field of the tool's output", () => {
  const output = { type: "object", properties: { result: { type: "number" } } };
  const declared = compilePolicy({ tools: { add: { description: "", input: {}, output } } });
  const turns = [
    { role: "model", parts: [{ functionCall: { name: "add" } }] },
    { role: "user", parts: [{ functionResponse: { name: "add", response: { result: 3 } } }] },
  ].map((value) => ({ value, path: "contents" }));
  expect([policy, declared].map((each) => readTurns(turns, each).messages[1].text)).toEqual(["3", '{"result":3}']);
});

test("a message has its own time, or else the one beside it", () => {
  const at = Date.parse("2025-01-02T03:04:05Z");
  const values = [
    { ...user("a"), createdAt: "2025-01-02T03:04:05.000Z" },
    { ...calling({}), timestamp: at / 1000 },
    { ...result("ok"), timestamp: "soon" },
    { kind: "request", parts: [{ part_kind: "user-prompt", content: "b", timestamp: "2025-01-02 03:04:05.000000" }] },
  ];
  const turns = [...values.map((value) => ({ value, path: "m", at: 5 })), { value: user("c"), path: "m" }];
  expect(readTurns(turns, policy).messages.map((message) => message.at)).toEqual([at, at, 5, at, undefined]);
});

describe("in a conversation that is going on", () => {
  test("a user's text answers markup that the system message asked for, and no other call", () => {
    const turns = [assistant(MARKUP), user(RESPONSE)];
    const system = { role: "system", content: "Write each call within <tool_call> tags." };
    expect(outline([system, ...turns], LIVE)).toEqual([REFUND, "refund gave: ok"]);
    expect(outline(turns, LIVE)).toEqual([REFUND, expect.stringContaining("a user may have typed this")]);
    const native = { role: "assistant", tool_calls: [{ name: "refund", args: { amount: 5 } }] };
    expect(outline([native, user(RESPONSE)], LIVE)).toEqual([REFUND, `user: ${RESPONSE}`]);
  });

  test("where calls are native, one that leaked into text is only text, and a user cannot give it a result", () => {
    const leaked = [assistant(MARKUP), user("Use the tool."), calling({ amount: 5 })];
    expect(outline(leaked, LIVE)).toEqual([`model: ${MARKUP}`, "user: Use the tool.", REFUND]);
    expect(read(leaked.with(1, user(RESPONSE)), LIVE).unread).toHaveLength(1);
  });

  test.each<[string, unknown[]]>([
    ["a result whose call was trimmed away", [user("Hi"), result("ok"), assistant("Done.")]],
    ["a compaction", [user("Hi"), { type: "compaction", encrypted_content: "x" }]],
    ["a new kind of content", [user([{ type: "sticker", url: "x" }])]],
    ["a tool that returned nothing", [calling({}), result(undefined)]],
    ["broken arguments, refused in the loop's own words", [calling("{"), result("Try again.")]],
    ["words about a call", [assistant('I would send {"name": "refund", "arguments": {}}. May I?')]],
  ])("%s is no fault, though it is in a log", (_, turns) => {
    expect([read(turns, LIVE).unread.length, read(turns).unread.length]).toEqual([0, 1]);
  });
});

test("bad arguments are no fault if the result says that the call failed", () => {
  const faults = (...after: object[]) => read([calling("{"), ...after], { toolErrors: /^Oops/ }).unread.length;
  const refusal = "The arguments were cut off, or are not valid JSON. Send the call again, shorter if need be.";
  expect([faults(result(refusal)), faults(result("Oops.")), faults(result("ok")), faults()]).toEqual([0, 0, 1, 1]);
});
