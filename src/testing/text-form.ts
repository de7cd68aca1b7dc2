// Plays a model that writes its calls as text, so that one script works with and without native calls.
import { isObject, tryParse } from "../base/json.ts";
import { textOf } from "../log/messages.ts";
import type { Reply, ToolSpec } from "../models/model.ts";
import type { ClientRequest } from "../models/server/codec.ts";
import { Field } from "../models/server/field.ts";
import { Transcript } from "../models/server/transcript.ts";
import { CHINESE, ENGLISH } from "../models/text-calls/guide.ts";
import { readCalls, writeCall } from "../models/text-calls/markup.ts";

const ENTRIES = [ENGLISH, CHINESE].map(
  ({ name, description, parameters }) =>
    new RegExp(`^${name}(.*)\\n${description}([^]*?)\\n${parameters}(\\{.*)`, "gm"),
);
const OBSERVATION = /^Observation \((.*?)(, failed)?\): ?/;

/** Recovers the tools, calls and results from a request's text. */
export function fromTextForm(request: ClientRequest): ClientRequest {
  const [first] = request.messages;
  const tools = toolsIn(`${request.instructions}\n${first?.role === "user" ? first.text : ""}`);
  const transcript = new Transcript(false);
  const source = new Field(undefined);
  for (const message of request.messages) {
    if (message.role === "assistant") {
      const { prose, calls } = readCalls(textOf(message.parts), tools);
      transcript.text(prose);
      for (const call of calls) transcript.call(source, { name: call.name, args: call.arguments });
      continue;
    }
    // Neighbouring results may have been merged into one message.
    for (const text of message.text.split(/\n+(?=Observation \()/)) {
      const [label, name, failed] = OBSERVATION.exec(text) ?? [];
      if (label) transcript.result(source, { name }, { text: text.slice(label.length) }, failed !== undefined);
      else transcript.user({ text });
    }
  }
  return { ...request, tools, messages: transcript.finish().messages };
}

function toolsIn(prompt: string): ToolSpec[] {
  const entries = ENTRIES.flatMap((entry) => [...prompt.matchAll(entry)]);
  return entries.flatMap(([, name = "", description = "", schema = ""]) => {
    const input = tryParse(schema);
    return isObject(input) ? [{ name, description, input }] : [];
  });
}

export function toTextForm(reply: Reply): Reply {
  const calls = reply.parts.filter((part) => part.type === "call");
  const text = [textOf(reply.parts), ...calls.map((call) => writeCall(call.name, call.arguments))]
    .filter(Boolean)
    .join("\n");
  return { ...reply, parts: [...reply.parts.filter((part) => part.type === "reasoning"), { type: "text", text }] };
}
