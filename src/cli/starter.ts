// The project that `bylaw init` writes. It imports nothing, so it runs with nothing installed beside it.

/** The first of these keys that is set picks its model. */
export const HOSTED = {
  ANTHROPIC_API_KEY: "anthropic:claude-sonnet-5-5",
  OPENAI_API_KEY: "openai:gpt-5.5",
  QIANFAN_BEARER_TOKEN: "qianfan:ernie-5.1",
  QIANFAN_API_KEY: "qianfan:ernie-5.1",
  QIANFAN_ACCESS_KEY: "qianfan-v1:ERNIE-3.5-8K",
  QIANFAN_AK: "qianfan-v1:ERNIE-3.5-8K",
  GEMINI_API_KEY: "gemini:gemini-flash-latest",
  DEEPSEEK_API_KEY: "deepseek:deepseek-v4-flash",
  MISTRAL_API_KEY: "mistral:mistral-small-latest",
  GROQ_API_KEY: "groq:openai/gpt-oss-20b",
  OPENROUTER_API_KEY: "openrouter:openrouter/auto",
};

export const QUESTION = "What is the status of order 1042?";

const LOCAL_SETTINGS = `# Thinking takes minutes on a CPU.
settings: { reasoning: none, temperature: 0 }
`;

export function agentYaml(model: string, schema: string): string {
  return `# yaml-language-server: $schema=${schema}
name: support
model: ${JSON.stringify(model)}
${model.startsWith("local:") ? LOCAL_SETTINGS : ""}instructions: You help a shop's customers with their orders. Look an order up before you answer.

tools:
  - module: ./tools.ts

let:
  # The runtime makes this call when a rule reads \`order\`, so the model need not.
  order: 'fresh("get_order", {"id": args.id})'

# These hold whatever the model does. To see them at work, ask for a refund of order 1043.
rules:
  - id: look-it-up
    when: input.matches("[0-9]{4}")
    call: get_order

  - id: refund-only-delivered
    on: refund_order
    require: order.status == "delivered"
    message: Only a delivered order can be refunded, and this one is {{ order.status }}.

  # The count is kept in .bylaw/runs.db, so it holds across conversations.
  - id: refund-once
    on: refund_order
    limit: { per: args.id, max: 1 }
    message: This order has already been refunded.

  - id: large-refund
    on: refund_order
    when: order.total > 100
    approve: true
`;
}

export const RULE_TESTS = `# Run these with "bylaw test agent.yaml". No model and no tool runs: "fresh" says what the rules' own reads return.
tests:
  - name: an answer about an order that was not looked up
    given:
      - user: Where is order 1042?
    answer: It is on its way.
    expect: { denied: look-it-up }

  - name: an order that is still on its way
    fresh:
      - { tool: get_order, args: { id: 1042 }, result: { total: 39, status: shipped } }
    call: { tool: refund_order, args: { id: 1042 } }
    expect: { denied: refund-only-delivered }

  - name: a small order that was delivered
    fresh:
      - { tool: get_order, args: { id: 1044 }, result: { total: 55, status: delivered } }
    call: { tool: refund_order, args: { id: 1044 } }
    expect: allowed

  - name: the same refund again
    given:
      - { tool: refund_order, args: { id: 1044 }, result: { refunded: 55 } }
    fresh:
      - { tool: get_order, args: { id: 1044 }, result: { total: 55, status: delivered } }
    call: { tool: refund_order, args: { id: 1044 } }
    expect: { denied: refund-once }

  - name: a large order
    fresh:
      - { tool: get_order, args: { id: 1043 }, result: { total: 420, status: delivered } }
    call: { tool: refund_order, args: { id: 1043 } }
    expect: { held: large-refund }
`;

export const TOOLS_TS = `const orders = [
  { id: 1042, item: "Kettle", total: 39, status: "shipped" },
  { id: 1043, item: "Espresso machine", total: 420, status: "delivered" },
  { id: 1044, item: "Toaster", total: 55, status: "delivered" },
];

// JSON Schema. A Zod, Valibot or ArkType schema works too.
const input = { type: "object", properties: { id: { type: "integer" } }, required: ["id"] };

function findOrder(id: number) {
  const order = orders.find((each) => each.id === id);
  if (!order) throw new Error(\`There is no order \${id}.\`);
  return order;
}

export default {
  get_order: {
    description: "Look up an order by its number",
    input,
    readOnly: true,
    run: ({ id }: { id: number }) => findOrder(id),
  },

  refund_order: {
    description: "Refund an order in full",
    input,
    run: ({ id }: { id: number }) => ({ refunded: findOrder(id).total }),
  },
};
`;

export const GITIGNORE = ".bylaw/\n.env\nnode_modules/\n";
