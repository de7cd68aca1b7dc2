// A request as the options of `doStream` and `doGenerate`.

import type { JsonSchema } from "../../base/json.ts";
import { memoise } from "../../base/memoise.ts";
import type { AssistantMessage, Attachment, CallPart, Message, Part, ToolMessage } from "../../log/messages.ts";
import type { Emit } from "../http/dialect.ts";
import type { ModelRequest, ToolSpec } from "../model.ts";
import { hasContent, legalName } from "../wire/history.ts";
import { asFields, type Fields, merge, type Restore } from "../wire/json.ts";
import { HINTS } from "../wire/profile.ts";
import { type FittedSettings, fitSettings } from "../wire/settings.ts";
import { closedSchema } from "../wire/strict.ts";
import { inputSchema, outputEncoder } from "../wire/tools.ts";
import type { SdkProfile } from "./profile.ts";
import type { AiSdkModel, Metadata } from "./spec.ts";

type Version = AiSdkModel["specificationVersion"];
type SdkMessage = { role: "user" | "assistant" | "tool"; content: object[] };

/** `providerOptions` are the model's own. `settings.extra` is merged over them. */
type Target = { version: Version; profile: SdkProfile; providerOptions?: Metadata };

export type Encoded = {
  options: object;
  stream: boolean;
  restoreAnswer?: Restore;
  /** By the name of the tool. */
  restoreArguments: ReadonlyMap<string, Restore | undefined>;
};

/** Any other key of `settings.extra` is the name of a provider. */
const SAMPLING: ReadonlySet<string> = new Set(HINTS);

export function encode(request: ModelRequest, target: Target, on: Emit): Encoded {
  const { instructions, messages, tools } = request;
  const extra = Object.fromEntries(Object.entries(request.settings.extra ?? {}).filter(([key]) => !SAMPLING.has(key)));
  const providerOptions = merge(target.providerOptions ?? {}, extra);
  const profile: SdkProfile = turnsOnThinking(providerOptions)
    ? { ...target.profile, reasons: "byDefault", forcedWithReasoning: false }
    : target.profile;
  const fitted = fitSettings(target.version === "v3" ? withoutReasoning(request, on) : request, profile, on);
  const answer = fitted.output && takesFormat(request, fitted, profile) && encodeOutput(fitted.output, profile);
  const { specs, restoreArguments } = toolsEncoderFor(target.profile)(tools);
  const system = instructions.trim() ? [{ role: "system", content: instructions }] : [];
  const options = {
    prompt: [...system, ...encodeMessages(messages, target.version)],
    ...(tools.length > 0 && { tools: specs, toolChoice: encodeChoice(fitted.choice, profile) }),
    ...(answer && { responseFormat: { type: "json", schema: answer.schema } }),
    temperature: fitted.temperature,
    maxOutputTokens: fitted.maxTokens,
    reasoning: fitted.effort,
    topP: fitted.extra.top_p,
    topK: fitted.extra.top_k,
    seed: fitted.extra.seed,
    frequencyPenalty: fitted.extra.frequency_penalty,
    presencePenalty: fitted.extra.presence_penalty,
    providerOptions,
  };
  const stream = profile.streams && request.settings.stream !== false;
  return { options, stream, restoreAnswer: answer ? answer.restore : undefined, restoreArguments };
}

/** Claude's thinking may be switched on by Anthropic's `thinking`, or by Bedrock's `reasoningConfig`. */
function turnsOnThinking(providerOptions: Fields): boolean {
  return Object.values(providerOptions).some((options) => {
    const { thinking, reasoningConfig } = asFields(options);
    const { type } = asFields(thinking ?? reasoningConfig);
    return type === "enabled" || type === "adaptive";
  });
}

function withoutReasoning(request: ModelRequest, on: Emit): ModelRequest {
  const { reasoning, ...settings } = request.settings;
  if (reasoning === undefined) return request;
  const message = "A v3 AI SDK model has no reasoning setting. Use its provider's own option, or a newer package.";
  on({ type: "warning", code: "setting_dropped", message });
  return { ...request, settings };
}

function encodeChoice(choice: FittedSettings["choice"], profile: SdkProfile): object {
  if (typeof choice === "object") return { type: "tool", toolName: choice.name };
  return { type: choice === undefined || (choice === "none" && profile.noneDropsCalls) ? "auto" : choice };
}

/** A format that becomes a forced call would change the list of tools, and cannot be combined with thinking. */
function takesFormat({ tools }: ModelRequest, { effort }: FittedSettings, profile: SdkProfile): boolean {
  if (profile.responseFormat !== "tool") return true;
  const isReasoning = effort ? effort !== "none" : profile.reasons === "byDefault";
  return tools.length === 0 && profile.forcedChoice !== "never" && !isReasoning;
}

/** Tools are never strict. OpenAI's packages must be told so, since its API otherwise tries strict mode first. */
const toolsEncoderFor = memoise((profile: SdkProfile) =>
  memoise((tools: readonly ToolSpec[]) => {
    const fitted = tools.map((tool) => ({ ...tool, ...inputSchema(tool, { ...profile, strictSchemas: false }) }));
    return {
      specs: fitted.map(({ name, description, schema }) => ({
        type: "function",
        name,
        description,
        inputSchema: schema,
        ...(profile.strictSchemas && { strict: false }),
      })),
      restoreArguments: new Map(fitted.map(({ name, restore }) => [name, restore])),
    };
  }),
);

/** `undefined` if the provider cannot enforce this schema. */
function encodeOutput(output: JsonSchema, profile: SdkProfile): { schema: object; restore?: Restore } | undefined {
  const wire = outputEncoder(profile)(output);
  if (profile.responseFormat !== "closed") return wire?.strict || !profile.strictSchemas ? wire : undefined;
  const schema = wire && closedSchema(output);
  return schema && { schema };
}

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
