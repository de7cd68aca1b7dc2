// Gives tools to a model that has no calls of its own, by describing them and reading calls out of its text.
import { memoise } from "../../base/memoise.ts";
import { type AssistantMessage, type Message, type ToolMessage, textOf } from "../../log/messages.ts";
import type { Delta, Model, ModelRequest, Reply, ToolSpec } from "../model.ts";
import { ENGLISH, type Wording, writeGuide } from "./guide.ts";
import { ProseFilter, readCalls, writeCall } from "./markup.ts";

const NO_TOOLS: readonly ToolSpec[] = [];

export function withTextCalls(model: Model, wording: Wording = ENGLISH): Model {
  const countTokens = model.countTokens?.bind(model);
  return {
    id: model.id,
    endpoint: model.endpoint,
    acceptsUnsignedCalls: model.acceptsUnsignedCalls,
    get contextWindow() {
      return model.contextWindow;
    },
    generate(request, on) {
      const plain = withoutTools(request, wording);
      return request.tools.length === 0 ? model.generate(plain, on) : generateCalls(model, plain, request.tools, on);
    },
    countTokens: countTokens && ((request) => countTokens(withoutTools(request, wording))),
    embed: model.embed?.bind(model),
    close: async () => model.close?.(),
  };
}

/** The request with its tools, calls and results written as text. */
function withoutTools(request: ModelRequest, wording: Wording): ModelRequest {
  const plain: ModelRequest = {
    ...request,
    messages: request.messages.map(asText),
    tools: NO_TOOLS,
    toolChoice: "auto",
  };
  if (request.tools.length === 0) return plain;
  plain.instructions = `${request.instructions}\n\n${writeGuide(request.tools, wording)}`.trimStart();
  // If the server enforced the answer's schema, the model could not write a call.
  if (request.toolChoice !== "none") plain.output = undefined;
  return plain;
}

async function generateCalls(
  model: Model,
  request: ModelRequest,
  tools: readonly ToolSpec[],
  on: (delta: Delta) => void,
): Promise<Reply> {
  let filter = new ProseFilter();
  const show = (text: string): void => {
    if (text) on({ type: "text", text });
  };
  const reply = await model.generate(request, (delta) => {
    if (delta.type === "restart") filter = new ProseFilter();
    if (delta.type === "text") show(filter.push(delta.text));
    else on(delta);
  });
  const { prose, calls } = readCalls(textOf(reply.parts), tools);
  show(prose.slice(filter.shown));
  if (calls.length === 0) return reply;
  const parts = reply.parts.filter((part) => part.type !== "text");
  return { ...reply, parts: [...parts, ...(prose ? [{ type: "text" as const, text: prose }] : []), ...calls] };
}

/** Memoised, since models cache the encoding of a message by its identity. */
const asText = memoise((message: Message): Message => {
  if (message.role === "user") return message;
  return message.role === "tool" ? observation(message) : writtenReply(message);
});

function observation({ name, text, isError, attachments }: ToolMessage): Message {
  return { role: "user", text: `Observation (${name}${isError ? ", failed" : ""}): ${text}`, attachments };
}

function writtenReply(message: AssistantMessage): Message {
  const calls = message.parts.filter((part) => part.type === "call");
  if (calls.length === 0) return message;
  const written = calls.map((call) => writeCall(call.name, call.unreadable ?? JSON.stringify(call.args)));
  const text = [textOf(message.parts).trim(), ...written].join("\n").trimStart();
  // Reasoning is left out: its signature may cover the model's exact text, which this is not.
  return { role: "assistant", parts: [{ type: "text", text }] };
}
