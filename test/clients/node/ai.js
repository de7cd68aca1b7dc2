import { text } from "node:stream/consumers";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, isStepCount, streamText, tool } from "ai";
import { INSTRUCTIONS, serve, TOOLS } from "./shop.js";

const tools = Object.fromEntries(
  TOOLS.map(({ name, schema, ...rest }) => [name, tool({ ...rest, inputSchema: schema })]),
);

async function* chat(model, turns, stream) {
  const messages = [];
  for (const turn of turns) {
    messages.push({ role: "user", content: turn });
    const options = { model, instructions: INSTRUCTIONS, messages, tools, stopWhen: isStepCount(10) };
    const result = stream ? streamText(options) : await generateText(options);
    yield stream ? await text(result.textStream) : result.text;
    messages.push(...(await result.responseMessages));
  }
}

await serve({
  openai: (turns, stream) => chat(openai("gpt-5.5"), turns, stream),
  anthropic: (turns, stream) => chat(anthropic("claude-sonnet-5-5"), turns, stream),
});
