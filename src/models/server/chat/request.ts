// Reads Chat Completions requests, with `tools` or the older `functions`.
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
  readStop,
  requireItems,
  settingsOf,
} from "../request-parts.ts";
import { ClientTools, customArguments, readCustom, readFunction } from "../tools.ts";
import { Transcript } from "../transcript.ts";

const READ = [
  ...["model", "messages", "n", "tools", "tool_choice", "parallel_tool_calls", "response_format"],
  ...["temperature", "max_tokens", "max_completion_tokens", "reasoning_effort", "stop", "stream", "stream_options"],
];

export function decode(json: unknown): ClientRequest {
  const body = new Field(json);
  if ((body.at("n").value ?? 1) !== 1) body.at("n").refuse("only 1 is supported.", { code: "unsupported" });
  const functions = !body.at("tools").given && body.at("functions").given !== undefined;
  const tools = new ClientTools();
  if (functions) for (const definition of body.at("functions").items()) addFunction(definition, tools);
  for (const tool of body.at("tools").items()) readTool(tool, tools);
  const messages = requireItems(body.at("messages"));
  const format = body.at("response_format");
  return {
    ...readMessages(messages, new Transcript(true)),
    model: body.at("model").text(),
    tools: tools.specs,
    toolForms: tools.forms,
    hosted: { api: "chat", tools: tools.hosted },
    ...readChoice(body.at(functions ? "function_call" : "tool_choice"), tools),
    parallelCalls: !functions && (body.at("parallel_tool_calls").given?.flag() ?? true),
    output: readFormat(format, format.at("json_schema").at("schema")),
    settings: settingsOf({
      temperature: body.at("temperature").given?.number(0, 2),
      maxTokens: (body.at("max_completion_tokens").given ?? body.at("max_tokens").given)?.whole(1),
      reasoning: readEffort(body.at("reasoning_effort")),
      stop: readStop(body.at("stop")),
    }),
    stream: body.at("stream").given?.flag() ?? false,
    unread: body.except(functions ? [...READ, "functions", "function_call"] : READ),
    // DeepSeek and Mistral mark the start of a reply with `prefix`, and Kimi with `partial`.
    prefill: ["prefix", "partial"].some((mark) => messages.at(-1)?.at(mark).value === true) ? "always" : undefined,
    functions,
    streamUsage: body.at("stream_options").at("include_usage").given?.flag() ?? false,
  };
}

function readTool(tool: Field, tools: ClientTools): void {
  const type = tool.at("type").given?.text() ?? "function";
  const definition = tool.at(type);
  if (type === "function") addFunction(definition, tools);
  else if (type === "custom") {
    const spec = readCustom(definition, definition.at("format").at("grammar"));
    tools.add(definition, { type, name: definition.at("name").text() }, spec);
  } else tools.hosted.push(tool);
}

function addFunction(definition: Field, tools: ClientTools): void {
  tools.add(
    definition,
    { type: "function", name: definition.at("name").text() },
    readFunction(definition, "parameters"),
  );
}

function readChoice(choice: Field, tools: ClientTools): Choice {
  if (choice.value === "any") return { toolChoice: "required" }; // Mistral's word for it.
  if (typeof choice.value !== "object")
    return { toolChoice: choice.given?.oneOf("auto", "none", "required") ?? "auto" };
  const allowed = choice.at("allowed_tools").given;
  const chosen = allowed ? requireItems(allowed.at("tools")) : [choice];
  const names = chosen.map((tool) => tools.nameOf(tool.at("function").given ?? tool.at("custom").given ?? tool));
  return chooseFrom({ choice, names }, allowed?.at("mode"));
}

function readMessages(messages: readonly Field[], transcript: Transcript): Conversation {
  for (const message of messages) {
    const role = message.at("role");
    if (role.value === "tool" || role.value === "function") {
      const of = { id: message.at("tool_call_id").given?.text(), name: message.at("name").given?.text() };
      const content = readResult(message.at("content"), readPart, transcript);
      transcript.result(message, of, content, message.at("is_error").value === true);
      continue;
    }
    transcript.expectResults();
    const content = readContent(message.at("content"), readPart, transcript);
    if (role.value === "assistant") readReply(message, content.text, transcript);
    else if (role.value === "user") transcript.user(content);
    else if (role.value === "system" || role.value === "developer") transcript.system(content.text);
    else transcript.flaw(role, "must be one of system, developer, user, assistant, tool, function.");
  }
  return transcript.finish();
}

function readReply(message: Field, text: string, transcript: Transcript): void {
  transcript.endReply();
  const reasoning = message.at("reasoning_content").value ?? message.at("reasoning").value;
  const seal = message.at("reasoning_details").items()[0]?.at("data").given?.text();
  if (typeof reasoning === "string" || seal) transcript.reasoning(typeof reasoning === "string" ? reasoning : "", seal);
  transcript.text(text || (message.at("refusal").given?.text() ?? ""));
  const legacy = message.at("function_call").given;
  if (legacy) transcript.call(legacy, { name: legacy.at("name").text(), args: legacy.at("arguments").value });
  for (const call of message.at("tool_calls").items()) {
    const custom = call.at("type").value === "custom" ? call.at("custom") : undefined;
    transcript.call(call, {
      id: call.at("id").given?.text(),
      name: (custom ?? call.at("function")).at("name").text(),
      args: custom ? customArguments(custom.at("input")) : call.at("function").at("arguments").value,
      seal: call.at("extra_content").at("google").at("thought_signature").given?.text(),
    });
  }
}

export const readPart: PartReader = (part, transcript) => {
  switch (part.at("type").value) {
    case "text":
      return part.at("text").text();
    case "refusal":
      return part.at("refusal").text();
    case "thinking":
      return null;
    case "image_url": {
      const image = part.at("image_url");
      return readDataUrl(typeof image.value === "string" ? image : image.at("url"), transcript);
    }
    case "file":
      return readDataUrl(part.at("file").at("file_data"), transcript, part.at("file").at("filename").given?.text());
    default:
      return transcript.unsupported(part.at("type"), "Send text, image_url or file parts.");
  }
};
