import { text } from "node:stream/consumers";
import { Agent, run, tool, user } from "@openai/agents";
import { INSTRUCTIONS, serve, TOOLS } from "./shop.js";

const tools = TOOLS.map(({ schema, ...rest }) => tool({ ...rest, parameters: schema }));
const agent = new Agent({ name: "Shop", instructions: INSTRUCTIONS, tools });

async function answerOf(result, stream) {
  if (!stream) return result.finalOutput;
  const [answer] = await Promise.all([text(result.toTextStream()), result.completed]);
  return answer;
}

await serve({
  async *chat(turns, stream) {
    let history = [];
    for (const turn of turns) {
      const result = await run(agent, [...history, user(turn)], { stream });
      yield await answerOf(result, stream);
      history = result.history;
    }
  },

  async *chat_by_id(turns, stream) {
    let previousResponseId;
    for (const turn of turns) {
      const result = await run(agent, turn, { stream, previousResponseId });
      yield await answerOf(result, stream);
      previousResponseId = result.lastResponseId;
    }
  },
});
