import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { z } from "zod";
import { DESCRIPTION, INSTRUCTIONS, MAX_STEPS, work, zodSchema } from "../task.js";

export default async function create(baseURL, db) {
  const checkpointer = db && (await import("@langchain/langgraph-checkpoint-sqlite")).SqliteSaver.fromConnString(db);
  const agent = createAgent({
    model: new ChatOpenAI({ model: "bench", apiKey: "none", configuration: { baseURL } }),
    systemPrompt: INSTRUCTIONS,
    tools: [tool(work, { name: "work", description: DESCRIPTION, schema: zodSchema(z) })],
    checkpointer,
  });
  return {
    async run(content) {
      const configurable = { thread_id: crypto.randomUUID() };
      const options = { streamMode: "messages", recursionLimit: 2 * MAX_STEPS, configurable };
      let text = "";
      for await (const [message] of await agent.stream({ messages: [{ role: "user", content }] }, options)) {
        if (message.type === "ai") text += message.text;
      }
      return text;
    },
    close: () => checkpointer?.db.close(),
  };
}
