import { Agent } from "@earendil-works/pi-agent-core";
import { streamSimple } from "@earendil-works/pi-ai/api/openai-completions";
import { DESCRIPTION, INSTRUCTIONS, SCHEMA, work } from "../task.js";

export default function create(baseUrl) {
  const model = {
    ...{ id: "bench", name: "bench", api: "openai-completions", provider: "bench", baseUrl },
    ...{ reasoning: false, input: ["text"], contextWindow: 1_000_000, maxTokens: 100_000 },
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
  };
  const execute = async (_id, args) => ({ content: [{ type: "text", text: await work(args) }], details: {} });
  const tools = [{ name: "work", label: "work", description: DESCRIPTION, parameters: SCHEMA, execute }];
  const streamFn = (model, context, options) => streamSimple(model, context, { ...options, apiKey: "none" });
  return {
    async run(prompt) {
      const agent = new Agent({ initialState: { systemPrompt: INSTRUCTIONS, model, tools }, streamFn });
      let text = "";
      agent.subscribe(({ assistantMessageEvent: event }) => {
        if (event?.type === "text_delta") text += event.delta;
      });
      await agent.prompt(prompt);
      return text;
    },
  };
}
