// Pydantic AI's own history, as `all_messages_json()` writes it.
import type { Field } from "../../models/server/field.ts";
import { readCall } from "./calls.ts";
import { quote, readId, valueIn } from "./fields.ts";
import type { Form, Piece, Reader } from "./form.ts";
import { readValue } from "./results.ts";
import { writeMessage } from "./write.ts";

const SYSTEM_PART = /^(system-prompt|retry-feedback|capability)$/;
/** These record the instructions, tools and settings that a request had. */
const SETTINGS_PART = /^(instruction(-\w+)?|(tool-availability|capability-load|model-settings)-delta)$/;

export const pydanticAi: Form = {
  turns: {
    has: ({ kind, parts }) => (kind === "request" || kind === "response") && parts !== undefined,
    read(message, reader) {
      const { transcript } = reader;
      const parts = message.at("parts").items();
      if (message.at("kind").value === "request") {
        for (const part of parts) transcript.attempt(() => readRequestPart(part, reader));
        return;
      }
      transcript.endReply();
      writeMessage(
        "assistant",
        parts.flatMap((part) => transcript.attempt(() => readPart(part)) ?? []),
        transcript,
      );
    },
  },
};

function readRequestPart(part: Field, { transcript }: Reader): void {
  transcript.takeTimeFrom(part);
  const [kind, content] = [part.at("part_kind").text(), part.at("content")];
  // A retry that names no tool asks for another answer.
  const isSystem = SYSTEM_PART.test(kind) || (kind === "retry-prompt" && !part.at("tool_name").given);
  if (isSystem) transcript.system(readValue(content).text);
  else if (kind === "user-prompt") {
    const items = Array.isArray(content.value) ? content.items() : [content];
    writeMessage("user", items.flatMap(readPrompt), transcript);
  } else if (!SETTINGS_PART.test(kind)) writeMessage("tool", readPart(part), transcript);
}

function readPrompt(item: Field): Piece[] {
  if (typeof item.value === "string") return [{ type: "text", text: item.value }];
  const kind = item.at("kind").text();
  if (kind === "text-content") return [{ type: "text", text: item.at("content").text() }];
  return kind === "cache-point" ? [] : [{ type: "media" }];
}

function readPart(part: Field): Piece[] {
  const kind = part.at("part_kind").text();
  switch (kind.replace(/^(builtin|native)-/, "")) {
    case "text":
      return [{ type: "text", text: part.at("content").text() }];
    case "thinking":
      return [{ type: "reasoning", text: part.at("content").given?.text() ?? "" }];
    case "file":
      return [{ type: "media" }];
    case "tool-call":
      return [readCall(part)];
    case "tool-return":
    case "retry-prompt": {
      const of = { id: readId(part.at("tool_call_id")), name: part.at("tool_name").text() };
      const isError = kind === "retry-prompt" || (part.at("outcome").value ?? "success") !== "success";
      const content = readValue(valueIn(part, ["content"], ["timestamp", "outcome", "provider_details"]));
      return [{ type: "result", source: part, ...of, content, isError }];
    }
    default:
      return part.at("part_kind").refuse(`${quote(kind)} is no kind of part that Bylaw reads.`);
  }
}
