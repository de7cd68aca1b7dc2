// What the attributes of an OpenTelemetry span say of a model call or a tool call: by the GenAI conventions,
// OpenInference's, OpenLLMetry's or the AI SDK's.
import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import type { Content, Span, ToolRun } from "./span.ts";
import { decoded, firstOf, isBlank, objectIn, textIn } from "./values.ts";

const KIND_KEYS = [
  ...["openinference.span.kind", "langfuse.observation.type", "langsmith.span.kind", "traceloop.span.kind"],
  ...["gen_ai.operation.name", "llm.request.type", "ai.operationId"],
];
const MODEL = /^(llm|generation|chat|completion|text_completion|generate_content|ai\.\w+\.do(Generate|Stream))$/i;
const TOOL = /^(tool|execute_tool|ai\.toolCall)$/i;
/** These may name a model or a tool too. A span of any other kind is known by its attributes. */
const OTHER = /agent|chain|workflow|task|embed|retriev|rerank|guardrail|evaluator|^(span|event|ai\..*)$/i;
const TOOL_NAME_KEYS = ["gen_ai.tool.name", "tool.name", "ai.toolCall.name"];

/** Whether the agent has a tool of this name. */
export type IsTool = (name: string) => boolean;

/** The tool that a span's name gives, as in `refund`, `tool:refund` or `execute_tool refund`. */
export function toolNameIn(spanName: string): string {
  return spanName.replace(/^(execute_)?tool[.:/ ]+/i, "");
}

/** `isNamedAsTool` decides for a span that states no kind, such as that of a function traced by hand. */
export function kindOf(attributes: JsonObject, isNamedAsTool = false): Span["kind"] {
  const kind = textIn(attributes, ...KIND_KEYS) ?? "";
  if (MODEL.test(kind)) return "model";
  if (TOOL.test(kind)) return "tool";
  if (isNamedAsTool && /^(span|event|)$/i.test(kind)) return "tool";
  if (OTHER.test(kind)) return "other";
  if (firstOf(attributes, ...TOOL_NAME_KEYS)) return "tool";
  const keys = Object.keys(attributes);
  const isModel = keys.some((key) =>
    /^(gen_ai\.(request\.model|prompt|input\.messages)|llm\.input_messages)/.test(key),
  );
  return isModel ? "model" : "other";
}

export function sessionOf(attributes: JsonObject): string | undefined {
  return textIn(attributes, "gen_ai.conversation.id", "session.id", "langfuse.session.id");
}

const INPUT_KEYS = ["input.value", "langfuse.observation.input", "traceloop.entity.input", "gen_ai.prompt"];
const OUTPUT_KEYS = ["output.value", "langfuse.observation.output", "traceloop.entity.output", "gen_ai.completion"];

/** `given` has the span's own name, input and output, where it has those beside its attributes. */
export function toolOf(attributes: JsonObject, given: Content & { name: string }): ToolRun {
  const under = (...keys: string[]): Json | undefined =>
    keys.map((key) => attributes[key]).find((each) => each != null);
  const args = under(
    "gen_ai.tool.call.arguments",
    "ai.toolCall.args",
    "tool_arguments",
    "gcp.vertex.agent.tool_call_args",
  );
  const result = under(
    "gen_ai.tool.call.result",
    "ai.toolCall.result",
    "tool_response",
    "gcp.vertex.agent.tool_response",
  );
  return {
    name: textIn(attributes, ...TOOL_NAME_KEYS, "traceloop.entity.name") ?? toolNameIn(given.name),
    callId: textIn(attributes, "gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call.id"),
    args: unwrapArguments(decoded(args ?? given.input ?? under(...INPUT_KEYS))),
    result: result ?? given.output ?? under(...OUTPUT_KEYS),
  };
}

/** Tracers record the arguments under `input`, or as those of a Python function. */
export function unwrapArguments(args: Json): Json {
  if (!isObject(args)) return args;
  const keys = Object.keys(args).sort().join();
  if (keys === "args,kwargs") return isBlank(args.args) ? objectIn(args.kwargs) : null;
  if (keys.includes("input_str") && isObject(args.inputs)) return args.inputs;
  return keys === "input" ? decoded(args.input) : args;
}

/** What the client was sent and gave back, which OpenInference records beside its own, less exact, messages. */
export function rawContentOf(attributes: JsonObject): Content {
  return { input: attributes["input.value"], output: attributes["output.value"] };
}

/** Each side is taken from the first convention that has it. */
export function contentOf(attributes: JsonObject): Content {
  const events = decoded(attributes.events);
  const logged = contentOfEvents(Array.isArray(events) ? events.filter((event) => isObject(event)) : []);
  const flattened = (...prefixes: string[]): Json | undefined =>
    prefixes.map((prefix) => listUnder(attributes, prefix).map(chatMessage)).find((list) => list.length > 0);
  return {
    input:
      withoutUnmatchedIds(firstOf(attributes, "gen_ai.input.messages")) ??
      firstOf(attributes, "ai.prompt.messages", "gcp.vertex.agent.llm_request") ??
      flattened("llm.input_messages", "gen_ai.prompt") ??
      logged.input ??
      firstOf(attributes, "llm.prompts", ...INPUT_KEYS, "ai.prompt", "pydantic_ai.all_messages"),
    output:
      firstOf(attributes, "gen_ai.output.messages", "gcp.vertex.agent.llm_response") ??
      aiSdkReply(attributes) ??
      flattened("llm.output_messages", "gen_ai.completion") ??
      logged.output ??
      firstOf(attributes, ...OUTPUT_KEYS),
  };
}

/**
 * For the Responses API, OpenLLMetry gives a call the id of its item (`fc_...`), and its result the id of the call
 * (`call_...`). Without their ids, the results answer the calls in order.
 */
function withoutUnmatchedIds(written: Json | undefined): Json | undefined {
  if (typeof written !== "string" || !written.includes('"fc_')) return written;
  const messages = decoded(written);
  const parts = [messages].flat().flatMap((message) => [objectIn(message).parts].flat().map(objectIn));
  const ids = parts.filter(({ type }) => type === "tool_call").map(({ id }) => id);
  if (!ids.every((id) => String(id).startsWith("fc_"))) return written;
  for (const part of parts) if (part.type === "tool_call_response" && !ids.includes(part.id)) part.id = null;
  return messages;
}

function aiSdkReply(attributes: JsonObject): Json | undefined {
  const text = firstOf(attributes, "ai.response.text", "ai.response.object", "ai.result.text");
  const calls = decoded(firstOf(attributes, "ai.response.toolCalls", "ai.result.toolCalls"));
  if (text === undefined && calls === null) return undefined;
  const parts = [calls ?? []]
    .flat()
    .map((call) => (isObject(call) ? { ...call, type: "tool-call" } : { type: "tool-call" }));
  return { role: "assistant", content: [...(text === undefined ? [] : [{ type: "text", text }]), ...parts] };
}

/** The items of a list that was flattened to keys such as `prefix.0.role`. */
function listUnder(attributes: JsonObject, prefix: string): JsonObject[] {
  const items = new Map<number, JsonObject>();
  for (const [key, value] of Object.entries(attributes)) {
    const [, index, name] = (key.startsWith(prefix) && /^\.(\d+)\.(.+)/.exec(key.slice(prefix.length))) || [];
    if (name === undefined) continue;
    const item: JsonObject = items.get(Number(index)) ?? Object.create(null);
    item[name.replace(/^(message|message_content|tool_call)\./, "")] = value;
    items.set(Number(index), item);
  }
  return [...items].sort(([a], [b]) => a - b).map(([, item]) => item);
}

/** A flattened message, in the form of Chat Completions. */
function chatMessage(fields: JsonObject): JsonObject {
  const legacy = { name: firstOf(fields, "function_call_name", "function_call.name") ?? null };
  const calls = listUnder(fields, "tool_calls");
  if (legacy.name)
    calls.push({
      ...legacy,
      arguments: firstOf(fields, "function_call_arguments_json", "function_call.arguments") ?? null,
    });
  const tool_calls = calls.map((call) => ({
    id: call.id ?? null,
    type: "function",
    function: {
      name: firstOf(call, "function.name", "name") ?? null,
      arguments: firstOf(call, "function.arguments", "arguments") ?? "{}",
    },
  }));
  const parts = listUnder(fields, "contents").map(
    (part): JsonObject =>
      part.type === "image"
        ? { type: "image_url", image_url: { url: part["image.image.url"] ?? "" } }
        : { type: "text", ...part },
  );
  // OpenInference gives Anthropic's results the role of the message that they were in.
  const role = fields.tool_call_id ? "tool" : (fields.role ?? ("finish_reason" in fields ? "assistant" : null));
  const others = Object.entries(fields).filter(
    ([key]) => !/^(tool_calls\.\d|contents\.\d|function_call[._])/.test(key),
  );
  return {
    ...Object.fromEntries(others),
    role,
    content: parts.length > 0 ? parts : partsIn(fields.content ?? null, role === "tool"),
    ...(tool_calls.length > 0 && { tool_calls }),
  };
}

/** OpenLLMetry writes a list of parts as JSON text. */
function partsIn(content: Json, isResult: boolean): Json {
  const parts = isResult ? undefined : decoded(content);
  const isPart = (part: Json): boolean =>
    isObject(part) && /^(text|image|tool_|thinking|input_|output_)/.test(String(part.type));
  return Array.isArray(parts) && parts.length > 0 && parts.every(isPart) ? parts : content;
}

/** Each event has its name under `event.name`, beside its fields. */
export function contentOfEvents(events: readonly JsonObject[]): Content {
  const input: Json[] = [];
  const choices: Json[] = [];
  let whole: Content = {};
  for (const event of events) {
    const name = String(event["event.name"]);
    const fields = { ...event, ...objectIn(event["gen_ai.event.content"]) };
    const role = /^gen_ai\.(system|developer|user|assistant|tool)\.message$/.exec(name)?.[1];
    if (role) input.push(eventMessage(role, fields));
    else if (name === "gen_ai.choice") choices.push(...choiceOf(fields));
    else if (name.startsWith("gen_ai.")) {
      const { input = whole.input, output = whole.output } = contentOf(event);
      whole = { input, output };
    }
  }
  return { input: input.length > 0 ? input : whole.input, output: choices.length > 0 ? { choices } : whole.output };
}

function choiceOf(event: JsonObject): Json[] {
  const given = decoded(event.message ?? event);
  const fields: JsonObject = isObject(given)
    ? { tool_calls: event.tool_calls ?? null, ...given }
    : { content: event.message ?? null };
  const message = eventMessage("assistant", fields);
  return message.content === null && !message.tool_calls ? [] : [{ message }];
}

/** An event leaves out the content unless that is set to be recorded. */
function eventMessage(role: string, { content = null, tool_calls, id, name }: JsonObject): JsonObject {
  // Google's ADK logs a mark in place of the content, or else a whole message of Gemini's, with its own role.
  if (content === "<elided>") return { role, content: null };
  if (isObject(content) && "parts" in content) return content;
  const list = role === "tool" ? null : decoded(content);
  return {
    role,
    content: Array.isArray(list) && list.every((part) => isObject(part)) ? list : content,
    ...(!isBlank(tool_calls) && { tool_calls: decoded(tool_calls) }),
    ...(role === "tool" && { tool_call_id: id ?? null, name: name ?? null }),
  };
}
