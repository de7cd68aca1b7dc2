import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from "@openai/agents";
import { z } from "zod";
import { DESCRIPTION, INSTRUCTIONS, MAX_STEPS, work, zodSchema } from "../task.js";

setTracingDisabled(true);

export default function create(baseURL) {
  const modelProvider = new OpenAIProvider({ baseURL, apiKey: "none", useResponses: false });
  const runner = new Runner({ modelProvider, tracingDisabled: true });
  const tools = [tool({ name: "work", description: DESCRIPTION, parameters: zodSchema(z), execute: work })];
  const agent = new Agent({ name: "bench", model: "bench", instructions: INSTRUCTIONS, tools });
  return {
    async run(prompt) {
      let text = "";
      for await (const event of await runner.run(agent, prompt, { stream: true, maxTurns: MAX_STEPS })) {
        if (event.data?.type === "output_text_delta") text += event.data.delta;
      }
      return text;
    },
  };
}
