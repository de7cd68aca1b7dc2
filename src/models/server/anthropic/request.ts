// Reads Anthropic Messages requests.
import { withoutReminders } from "../../../log/messages.ts";
import type { Settings } from "../../model.ts";
import type { ClientRequest, Conversation } from "../codec.ts";
import { Field } from "../field.ts";
import {
  joinParts,
  type PartReader,
  readContent,
  readEffort,
  readResult,
  readStop,
  refuseStored,
  requireItems,
  settingsOf,
} from "../request-parts.ts";
import { Transcript } from "../transcript.ts";
import { readChoice, readTools } from "./tools.ts";

const READ = [
  ...["model", "system", "messages", "tools", "tool_choice", "output_config", "output_format"],
  ...["temperature", "max_tokens", "thinking", "stop_sequences", "stream"],
];

export function decode(json: unknown): ClientRequest {
  const body = new Field(json);
  refuseStored(body, "thread");
  requireItems(body.at("messages"));
  const tools = readTools(body.at("tools"));
  const transcript = new Transcript(true);
  const choice = body.at("tool_choice");
  const format = body.at("output_config").at("format").given ?? body.at("output_format").given;
  const thinking = readThinking(body.at("thinking"));
  return {
    ...readMessages(body, transcript),
    model: body.at("model").text(),
    tools: tools.specs,
    hosted: { api: "messages", tools: tools.hosted },
    ...readChoice(choice, tools),
    parallelCalls: !choice.at("disable_parallel_tool_use").given?.flag(),
    output: format?.at("schema").object(),
    settings: settingsOf({
      temperature: body.at("temperature").given?.number(0, 1),
      maxTokens: body.at("max_tokens").whole(1),
      reasoning: readEffort(body.at("output_config").at("effort")) ?? thinking,
      stop: readStop(body.at("stop_sequences")),
    }),
    stream: body.at("stream").given?.flag() ?? false,
    unread: body.except(READ),
    skipped: [...transcript.skipped],
    prefill: "unfinished",
    noReasoning: (thinking ?? "none") === "none",
  };
}

function readThinking(thinking: Field): Settings["reasoning"] {
  if (!thinking.given) return undefined;
  return thinking.at("type").text() === "disabled" ? "none" : "medium";
}

function readMessages(body: Field, transcript: Transcript): Conversation {
  transcript.system(readContent(body.at("system"), readPart, transcript).text);
  let previous: unknown;
  for (const message of body.at("messages").items()) {
    const role = message.at("role");
    const content = message.at("content");
    if (role.value === "user") readUser(content, transcript);
    else if (role.value === "assistant") {
      // Consecutive messages with the same role are one turn.
      if (previous !== "assistant") transcript.expectResults();
      readReply(content, transcript);
    } else if (role.value === "system") transcript.system(readContent(content, readPart, transcript).text);
    else transcript.flaw(role, "must be user or assistant.");
    previous = role.value;
  }
  return transcript.finish();
}

function readUser(content: Field, transcript: Transcript): void {
  const blocks = typeof content.value === "string" ? [] : content.items();
  const isResult = (block: Field): boolean => block.at("type").value === "tool_result";
  const results = blocks.filter(isResult);
  for (const block of results) {
    const result = readResult(block.at("content"), readPart, transcript);
    transcript.result(block, { id: block.at("tool_use_id").given?.text() }, result, block.at("is_error").given?.flag());
  }
  const rest = blocks.filter((block) => !isResult(block));
  if (results.length > 0 && rest.length === 0) return;
  transcript.expectResults();
  const message = typeof content.value === "string" ? { text: content.value } : joinParts(rest, readPart, transcript);
  // Files beside results came from the tools, unless the user wrote something with them. They stay in a message of their
  // own, since a document's text would spoil a result that rules read as JSON.
  const isFromTools = results.length > 0 && withoutReminders(message.ownWords ?? message.text).trim() === "";
  transcript.user(isFromTools ? { ...message, isSystem: true } : message);
}

/** What the provider did with its own tools. No other model could be sent these. */
const HOSTED_BLOCK = /^((server|mcp)_tool_use|\w{1,40}_tool_result|mcp_tool_listing)$/;

function readReply(content: Field, transcript: Transcript): void {
  transcript.text(typeof content.value === "string" ? content.value : "");
  for (const block of typeof content.value === "string" ? [] : content.items()) {
    const type = block.at("type");
    if (type.value === "text") transcript.text(block.at("text").text());
    else if (type.value === "redacted_thinking") transcript.reasoning("", block.at("data").text());
    else if (type.value === "thinking") {
      transcript.reasoning(block.at("thinking").text(), block.at("signature").given?.text());
    } else if (type.value === "tool_use") {
      const id = block.at("id").given?.text();
      transcript.call(block, { id, name: block.at("name").text(), args: block.at("input").value });
    } else if (HOSTED_BLOCK.test(String(type.value))) transcript.skip(type.text());
    else transcript.unsupported(type, "Send text, thinking or tool_use blocks.");
  }
}

export const readPart: PartReader = (block, transcript) => {
  const type = block.at("type");
  if (type.value === "text") return block.at("text").text();
  // The result of a client's own search for tools. Every tool is offered to the model from the start.
  if (type.value === "tool_reference") return block.at("tool_name").text();
  if (type.value !== "image" && type.value !== "document") {
    return transcript.unsupported(type, "Send text, image, document or tool_result blocks.");
  }
  const source = block.at("source");
  if (source.at("type").value === "text") return { document: source.at("data").text() };
  if (source.at("type").value !== "base64") {
    return transcript.unsupported(source.at("type"), "Send the file itself, as base64.");
  }
  const name = block.at("title").given?.text();
  return { mediaType: source.at("media_type").text(), data: source.at("data").text(), ...(name && { name }) };
};
