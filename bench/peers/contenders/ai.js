import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";
import { DESCRIPTION, INSTRUCTIONS, MAX_STEPS, work, zodSchema } from "../task.js";

export default function create(baseURL) {
  const model = createOpenAI({ baseURL, apiKey: "none" }).chat("bench");
  const tools = { work: tool({ description: DESCRIPTION, inputSchema: zodSchema(z), execute: work }) };
  return {
    async run(prompt) {
      const { textStream } = streamText({
        model,
        system: INSTRUCTIONS,
        prompt,
        tools,
        stopWhen: stepCountIs(MAX_STEPS),
      });
      let text = "";
      for await (const piece of textStream) text += piece;
      return text;
    },
  };
}
