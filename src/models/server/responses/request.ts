// Reads Responses requests. Nothing is stored between them, so each must hold its whole conversation.
import type { ToolSpec } from "../../model.ts";
import type { ClientRequest, Conversation } from "../codec.ts";
import { Field } from "../field.ts";
import {
  type Choice,
  chooseFrom,
  type PartReader,
  readContent,
  readDataUrl,
  readEffort,
  readFormat,
  readResult,
  readTools,
  refuseStored,
  requireFunction,
  requireItems,
  settingsOf,
} from "../request-parts.ts";
import { Transcript } from "../transcript.ts";

export function read(log: unknown): Conversation {
  return readInput(new Field(Array.isArray(log) ? { input: log } : log), new Transcript(false));
}

const READ = [
  ...["model", "instructions", "input", "tools", "tool_choice", "parallel_tool_calls", "text"],
  ...["temperature", "max_output_tokens", "reasoning", "stream"],
];

export function decode(json: unknown): ClientRequest {
  const body = new Field(json);
  refuseStored(body, "previous_response_id", "conversation");
  if (typeof body.at("input").value !== "string") requireItems(body.at("input"));
  const definitions = body.at("tools").items();
  const tools = readTools(
    definitions.map((tool) => requireFunction(tool, "function")),
    "parameters",
  );
  const format = body.at("text").at("format");
  return {
    ...readInput(body, new Transcript(true)),
    model: body.at("model").text(),
    tools,
    ...readChoice(body.at("tool_choice"), tools),
    parallelCalls: body.at("parallel_tool_calls").given?.flag() ?? true,
    output: readFormat(format, format.at("schema")),
    settings: settingsOf({
      temperature: body.at("temperature").given?.number(0, 2),
      maxTokens: body.at("max_output_tokens").given?.whole(1),
      reasoning: readEffort(body.at("reasoning").at("effort")),
    }),
    stream: body.at("stream").given?.flag() ?? false,
    unread: [...body.except(READ), ...(body.at("text").given?.except(["format"]) ?? [])],
  };
}

function readChoice(choice: Field, tools: readonly ToolSpec[]): Choice {
  if (typeof choice.value !== "object")
    return { toolChoice: choice.given?.oneOf("auto", "none", "required") ?? "auto" };
  if (choice.at("type").oneOf("function", "allowed_tools") === "function")
    return chooseFrom([choice.at("name")], tools);
  const names = requireItems(choice.at("tools")).map((tool) => tool.at("name"));
  return chooseFrom(names, tools, choice.at("mode"));
}

function readInput(body: Field, transcript: Transcript): Conversation {
  transcript.system(body.at("instructions").given?.text() ?? "");
  const input = body.at("input");
  if (typeof input.value === "string") transcript.user({ text: input.value });
  else for (const item of input.items()) readItem(item, transcript);
  return transcript.finish();
}

function readItem(item: Field, transcript: Transcript): void {
  const id = item.at("call_id").given?.text();
  switch (item.at("type").value ?? "message") {
    case "message":
      readMessage(item, transcript);
      break;
    case "reasoning": {
      const parts = [...item.at("summary").items(), ...item.at("content").items()];
      const text = parts.map((part) => part.at("text").text()).join("\n\n");
      transcript.reasoning(text, item.at("encrypted_content").given?.text());
      break;
    }
    case "function_call":
      transcript.call(item, { id, name: item.at("name").text(), args: item.at("arguments").value });
      break;
    case "function_call_output":
      transcript.result(item, { id }, readResult(item.at("output"), readPart, transcript));
      break;
    case "item_reference":
      transcript.unsupported(item.at("type"), "Nothing is stored here. Set store to false, and send the item itself.");
      break;
    default:
      transcript.unsupported(item.at("type"), "Send message, reasoning, function_call or function_call_output items.");
  }
}

function readMessage(message: Field, transcript: Transcript): void {
  const role = message.at("role");
  const content = readContent(message.at("content"), readPart, transcript);
  if (role.value === "assistant") transcript.text(content.text, message.at("phase").value);
  else if (role.value === "user") transcript.user(content);
  else if (role.value === "system" || role.value === "developer") transcript.system(content.text);
  else transcript.flaw(role, "must be one of system, developer, user, assistant.");
}

const readPart: PartReader = (part, transcript) => {
  switch (part.at("type").value) {
    case "input_text":
    case "output_text":
      return part.at("text").text();
    case "refusal":
      return part.at("refusal").text();
    case "input_image":
      return readDataUrl(part.at("image_url"), transcript);
    case "input_file":
      return readDataUrl(part.at("file_data"), transcript, part.at("filename").given?.text());
    default:
      return transcript.unsupported(part.at("type"), "Send input_text, output_text, input_image or input_file parts.");
  }
};
