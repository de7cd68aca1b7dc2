// A request as the options of `doStream` and `doGenerate`.
import type { AssistantMessage, Attachment, CallPart, Message, Part, ToolMessage } from "../../log/messages.ts";
import type { Emit } from "../http/dialect.ts";
import type { ModelRequest, ToolSpec } from "../model.ts";
import { hasContent, legalName } from "../wire/history.ts";
import { memoise } from "../wire/json.ts";
import { COMPATIBLE } from "../wire/profile.ts";
import { fitSchema } from "../wire/schema.ts";
import type { AiSdkModel } from "./spec.ts";

type Version = AiSdkModel["specificationVersion"];
type SdkMessage = { role: "user" | "assistant" | "tool"; content: object[] };

/**
 * Asks for no forced call and no response format. The specification does not say which models take them, and
 * providers emulate both by swapping tools, which invalidates caches and signed reasoning.
 */
export function encode(request: ModelRequest, version: Version, on: Emit): object {
  const { instructions, messages, tools, settings } = request;
  if (version === "v3" && settings.reasoning !== undefined) {
    const message = "A v3 AI SDK model has no reasoning setting. Give its provider's own option in settings.extra.";
    on({ type: "warning", code: "setting_dropped", message });
  }
  const system = instructions.trim() ? [{ role: "system", content: instructions }] : [];
  const { top_p: topP, top_k: topK, seed, ...providerOptions } = settings.extra ?? {};
  return {
    prompt: [...system, ...encodeMessages(messages, version)],
    ...(tools.length > 0 && {
      tools: encodeTools(tools),
      toolChoice: { type: request.toolChoice === "none" ? "none" : "auto" },
    }),
    temperature: settings.temperature,
    maxOutputTokens: settings.maxTokens,
    reasoning: settings.reasoning,
    ...{ topP, topK, seed, providerOptions },
  };
}

const encodeTools = memoise((tools: readonly ToolSpec[]) =>
  tools.map(({ input, ...tool }) => ({ type: "function", ...tool, inputSchema: fitSchema(input, COMPATIBLE) })),
);

function encodeMessages(messages: readonly Message[], version: Version): SdkMessage[] {
  const ids = wireIds(messages);
  const turns: SdkMessage[] = [];
  // Many providers would write a result's files out as text, so they follow the results as a user's message.
  let resultFiles: object[] = [];
  messages.forEach((message, i) => {
    if (message.role === "assistant") {
      if (hasContent(message)) turns.push({ role: "assistant", content: encodeReply(message, ids) });
      return;
    }
    const files = (message.attachments ?? []).map((attachment) => encodeFile(attachment, version));
    if (message.role === "user") {
      turns.push({ role: "user", content: [...files, { type: "text", text: sendable(message.text) }] });
      return;
    }
    if (messages[i - 1]?.role !== "tool") turns.push({ role: "tool", content: [] });
    turns.at(-1)?.content.push(encodeResult(message, ids));
    if (files.length > 0) resultFiles.push({ type: "text", text: `Files in the result of ${message.name}:` }, ...files);
    if (resultFiles.length > 0 && messages[i + 1]?.role !== "tool") {
      turns.push({ role: "user", content: resultFiles });
      resultFiles = [];
    }
  });
  return turns;
}

function encodeReply({ parts }: AssistantMessage, ids: Map<string, string>): object[] {
  return parts.flatMap((part): object[] => {
    const providerOptions = part.opaque?.aiSdk;
    if (part.type !== "call") {
      return isBlank(part) ? [] : [{ type: part.type, text: part.text.toWellFormed(), providerOptions }];
    }
    const toolName = legalName(part.name);
    return [{ type: "tool-call", toolCallId: ids.get(part.id), toolName, input: part.args, providerOptions }];
  });
}

/** A part with no text is not blank if it carries a signature. */
function isBlank(part: Exclude<Part, CallPart>): boolean {
  return part.text.trim() === "" && part.opaque?.aiSdk === undefined;
}

function encodeResult({ call, name, text, isError }: ToolMessage, ids: Map<string, string>): object {
  const output = { type: isError ? "error-text" : "text", value: sendable(text) };
  return { type: "tool-result", toolCallId: ids.get(call), toolName: legalName(name), output };
}

function encodeFile({ mediaType, data, name }: Attachment, version: Version): object {
  return { type: "file", mediaType, filename: name, data: version === "v3" ? data : { type: "data", data } };
}

/**
 * A model gets back its own id for a call, unless it has used that id before. Any other call gets nine letters
 * and digits, the one form that every provider takes.
 */
function wireIds(messages: readonly Message[]): Map<string, string> {
  const ids = new Map<string, string>();
  const used = new Set<string>();
  for (const part of messages.flatMap((message) => (message.role === "assistant" ? message.parts : []))) {
    if (part.type !== "call") continue;
    const own = part.opaque?.aiSdk === undefined ? undefined : part.providerId;
    const id = own && !used.has(own) ? own : `call${ids.size.toString(36).padStart(5, "0")}`;
    ids.set(part.id, id);
    used.add(id);
  }
  return ids;
}

/** Providers refuse blank text, and half of a surrogate pair. */
function sendable(text: string): string {
  return text.trim() ? text.toWellFormed() : "(empty)";
}
