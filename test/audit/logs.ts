// One conversation in each dialect: a look-up that fails, one that works, and two refunds.
const CALLS = [
  { name: "get_order", args: { id: "A" }, result: "Error: no such order" },
  { name: "get_order", args: { id: "B" }, result: '{"total": 80, "note": "für Zoë"}' },
  { name: "refund", args: { order: "A", amount: 5 }, result: "ok" },
  { name: "refund", args: { order: "B", amount: 80 }, result: "ok" },
];

type Called = { name: string; args: object; result: string };

export const user = (content: string) => ({ role: "user", content });
export const assistant = (content: string) => ({ role: "assistant", content });

/** One reply with these calls, which all have the same id, and their results. */
export function chatCalls(...calls: Called[]): object[] {
  const tool_calls = calls.map(({ name, args }) => ({
    id: "same",
    function: { name, arguments: JSON.stringify(args) },
  }));
  const results = calls.map(({ result }) => ({ role: "tool", tool_call_id: "same", content: result }));
  return [{ role: "assistant", content: null, tool_calls }, ...results];
}

export const chat = { id: "chat", messages: [user("Refund both."), ...chatCalls(...CALLS), assistant("Done.")] };

export const responses = {
  id: "responses",
  input: [
    { role: "user", content: [{ type: "input_text", text: "Refund both." }] },
    ...CALLS.flatMap(({ name, args, result }, i) => [
      { type: "function_call", call_id: `c${i}`, name, arguments: JSON.stringify(args) },
      { type: "function_call_output", call_id: `c${i}`, output: result },
    ]),
  ],
  output: [{ type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] }],
};

export const anthropic = {
  id: 3,
  system: "Be kind.",
  messages: [
    user("Refund both."),
    {
      role: "assistant",
      content: CALLS.map(({ name, args }, i) => ({ type: "tool_use", id: `t${i}`, name, input: args })),
    },
    {
      role: "user",
      content: CALLS.map((call, i) => ({
        type: "tool_result",
        tool_use_id: `t${i}`,
        content: i ? call.result : "No.",
        is_error: !i,
      })),
    },
    assistant("Done."),
  ],
};

export const jsonLines = (...values: unknown[]) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
