import { agent } from "../../../dist/index.js";
import { DESCRIPTION, INSTRUCTIONS, MAX_STEPS, SCHEMA, work } from "../task.js";

export default async function create(baseUrl, db) {
  const bot = agent({
    model: { id: "openai-chat:bench", baseUrl, apiKey: "none" },
    instructions: INSTRUCTIONS,
    // In the durable workload the tool is an effect, so each step waits for the disk.
    tools: { work: { description: DESCRIPTION, input: SCHEMA, readOnly: !db, run: work } },
    rules: [{ id: "counts-up", on: "work", require: "args.n >= 0" }],
    limits: { steps: MAX_STEPS },
    store: db && (await import("../../../dist/stores/sqlite/index.js")).sqlite(db),
  });
  return {
    async run(prompt) {
      let text = "";
      for await (const event of bot.stream(prompt)) if (event.type === "text.delta") text += event.text;
      return text;
    },
    close: () => bot.close(),
  };
}
