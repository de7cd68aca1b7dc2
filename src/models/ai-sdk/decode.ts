// Converts the output of `doStream` and `doGenerate` to a reply.

import { toJson } from "../../base/json.ts";
import { type Opaque, type ReasoningPart, type TextPart, withPhase } from "../../log/messages.ts";
import { badReply, cutOff, missingCall } from "../http/classify.ts";
import type { Emit } from "../http/dialect.ts";
import type { Reply, ReplyCall, Tokens } from "../model.ts";
import { asCount, asFields, asList, type Fields } from "../wire/json.ts";
import { SeenCalls, withoutRepeatedArguments } from "../wire/repeats.ts";
import { isFailure, stopFor } from "../wire/stops.ts";
import { StreamedText } from "../wire/streamed-text.ts";
import type { BlockPart, CallableModel, Finish, Metadata, StreamPart, ToolCall, Warning } from "./spec.ts";

export function decodeWhole(result: Awaited<ReturnType<CallableModel["doGenerate"]>>, on: Emit): Reply {
  warn(result.warnings ?? [], on);
  const seen = new SeenCalls();
  const parts = result.content.flatMap((part): Reply["parts"] => {
    if (part.type === "tool-call") return part.providerExecuted ? [] : [callOf(part)].filter((call) => seen.add(call));
    if (part.type !== "text" && part.type !== "reasoning") return [];
    const { type, text, providerMetadata: metadata } = part;
    return [{ type, text, opaque: metadata && opaqueOf(metadata), ...(type === "text" && phaseIn(metadata)) }];
  });
  const reply = replyOf(parts, result);
  for (const part of parts) if (part.type === "reasoning" && part.text) on({ type: "reasoning", text: part.text });
  new StreamedText(on).finish(parts);
  return reply;
}

export class StreamDecoder {
  readonly #on: Emit;
  readonly #parts: Reply["parts"] = [];
  readonly #open = new Map<string, { part: TextPart | ReasoningPart; metadata: Metadata }>();
  readonly #seen = new SeenCalls();
  readonly #text: StreamedText;
  #finish: Finish | undefined;

  constructor(on: Emit) {
    this.#on = on;
    this.#text = new StreamedText(on);
  }

  /** Returns whether the part had content, which resets the idle timeout. */
  take(part: StreamPart): boolean {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
        return this.#extend("text", part);
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        return this.#extend("reasoning", part);
      case "tool-input-start":
      case "tool-input-delta":
        return true;
      case "tool-call":
        if (!part.providerExecuted) this.#addCall(callOf(part));
        return true;
      case "stream-start":
        warn(part.warnings, this.#on);
        return false;
      case "finish":
        this.#finish = part;
        return true;
      case "error":
        throw part.error;
      default:
        return false;
    }
  }

  finish(): Reply {
    const reason = this.#finish?.finishReason;
    // v3 has no "interrupted": when a stream just stops, the provider adds a finish part with no reason.
    const isCutOff = reason?.unified === "interrupted" || (reason?.unified === "other" && !reason.raw);
    if (!this.#finish || isCutOff) throw cutOff();
    const reply = replyOf(this.#parts, this.#finish);
    this.#text.finish(reply.parts);
    return reply;
  }

  #addCall(call: ReplyCall): void {
    if (!this.#seen.add(call)) return;
    this.#parts.push(call);
    this.#text.beforeCall();
    this.#on({ type: "call", call });
  }

  /** Metadata, such as a signature, may come on any piece of a block. */
  #extend(type: "text" | "reasoning", piece: BlockPart): boolean {
    const key = `${type} ${piece.id}`;
    let block = this.#open.get(key);
    if (!block || piece.type === `${type}-start`) {
      block = { part: { type, text: "" }, metadata: {} };
      this.#open.set(key, block);
      this.#parts.push(block.part);
    }
    for (const provider in piece.providerMetadata) {
      block.metadata[provider] = { ...block.metadata[provider], ...piece.providerMetadata[provider] };
      block.part.opaque = opaqueOf(block.metadata);
    }
    if (type === "text") Object.assign(block.part, phaseIn(piece.providerMetadata));
    if (!piece.delta) return false;
    block.part.text += piece.delta;
    if (block.part.type === "text") this.#text.write(block.part, piece.delta);
    else this.#on({ type: "reasoning", text: piece.delta });
    return true;
  }
}

/** `opaque` is always set, which tells the encoder that the call's id came from this model. */
function callOf({ toolName, input, toolCallId, providerMetadata = {} }: ToolCall): ReplyCall {
  const args = withoutRepeatedArguments(input);
  return { type: "call", name: toolName, arguments: args, providerId: toolCallId, opaque: opaqueOf(providerMetadata) };
}

function opaqueOf(metadata: Metadata): Opaque {
  return { aiSdk: toJson(metadata) };
}

/** The OpenAI and Azure packages each pass it on under their own name. */
function phaseIn(metadata: Metadata = {}): Pick<TextPart, "phase"> {
  return withPhase(Object.values(metadata).find((fields) => fields?.phase)?.phase);
}

/** The raw reason is read too, since the packages report many of Gemini's and Bedrock's as "other". */
function replyOf(parts: Reply["parts"], { finishReason, usage }: Finish): Reply {
  const { unified, raw } = finishReason;
  if (unified === "error" || (unified !== "content-filter" && isFailure(raw ?? ""))) {
    throw badReply(`The model stopped with an error (${raw ?? "no reason given"}).`);
  }
  if (unified === "tool-calls" && !parts.some((part) => part.type === "call")) throw missingCall(raw ?? unified);
  const stop = raw === "refusal" ? raw : stopFor(raw ?? "", unified === "other" ? "" : unified);
  return { parts: stop === "length" ? withLastCallCut(parts) : parts, stop, rawStop: raw, usage: tokensOf(usage) };
}

/** If the token limit came before any arguments, the call must not pass for one that takes none. */
function withLastCallCut(parts: Reply["parts"]): Reply["parts"] {
  const last = parts.at(-1);
  return last?.type === "call" && /^(\{\})?$/.test(last.arguments)
    ? parts.with(-1, { ...last, arguments: "{" })
    : parts;
}

function tokensOf({ inputTokens, outputTokens, raw }: Finish["usage"]): Tokens {
  const { total = 0, cacheRead = 0, cacheWrite } = inputTokens;
  const tokens = { input: total, output: outputTokens.total ?? 0, cached: cacheRead, cacheWrites: cacheWrite };
  return { ...tokens, hourCacheWrites: hourCacheWritesIn(asFields(raw)) };
}

/** The specification has no count for these, so they are read in Anthropic's and Bedrock's own forms. */
function hourCacheWritesIn({ cache_creation, cacheDetails }: Fields): number | undefined {
  const onBedrock = asList(cacheDetails)
    .map(asFields)
    .find(({ ttl }) => ttl === "1h");
  return asCount(asFields(cache_creation).ephemeral_1h_input_tokens ?? onBedrock?.inputTokens);
}

function warn(warnings: readonly Warning[], on: Emit): void {
  for (const { type, feature, details, message } of warnings) {
    const subject = feature && (type === "unsupported" ? `${feature} is not supported.` : `${feature}:`);
    const code = type === "unsupported" ? "setting_dropped" : "provider_warning";
    on({ type: "warning", code, message: [subject, details, message].filter(Boolean).join(" ") });
  }
}
