// LangChain's messages: plain, from `messages_to_dict`, and from `dumpd` or `toJSON`, in Python and JavaScript.
import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import { readCall } from "./calls.ts";
import { readMessage, roleNamed } from "./chat.ts";
import type { Form, Role } from "./form.ts";

/** A message's `type` or class, such as "ai", "AIMessage" or "AIMessageChunk". */
const KIND = /^(human|user|ai|assistant|system|tool|function|chat|generic)(?:Message(?:Chunk)?)?$/i;
const CALL_BLOCK = /^(invalid_tool_call|tool_call_chunk|server_tool_call_chunk)$/;

export const langchain: Form = {
  turns: {
    has: (value) => kindOf(value) !== undefined && (isPlain(value) || isObject(value.kwargs ?? value.data)),
    read(turn, reader) {
      const message = isPlain(turn.object()) ? turn : turn.atAny("kwargs", "data");
      const kind = kindOf(turn.object()) ?? "";
      const role = roleNamed(kind) ?? readOwnRole(message.at("role"));
      reader.transcript.takeTimeFrom(message);
      reader.transcript.endReply();
      readMessage(role, message, reader);
    },
  },
  readPart(block, type, reader) {
    if (CALL_BLOCK.test(type)) return [readCall(block)];
    // What is left of a stream from Anthropic. The whole call is in `tool_calls`.
    if (type === "input_json_delta") return [];
    if (type === "non_standard") return reader.readParts(block.at("value"));
    if (type !== "text-plain") return undefined;
    return [{ type: "document", text: block.at("text").given?.text() ?? "" }];
  },
};

function isPlain(message: JsonObject): boolean {
  return "content" in message || "tool_calls" in message;
}

function kindOf({ lc, id, type }: JsonObject): string | undefined {
  const name = lc !== undefined && Array.isArray(id) ? id.at(-1) : type;
  return typeof name === "string" ? KIND.exec(name)?.[1] : undefined;
}

function readOwnRole(role: Field): Role {
  return roleNamed(role.text()) ?? role.refuse("is no role that Bylaw reads, such as user, assistant or tool.");
}

/** A graph's input may have `["user", "Hello"]` for a message. Any other value stays as it is. */
export function fromPair(value: Json): Json {
  if (!Array.isArray(value) || value.length !== 2) return value;
  const [role, content = null] = value;
  return typeof role === "string" && roleNamed(role) ? { role, content } : value;
}
