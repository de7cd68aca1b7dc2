// The part of the AI SDK's language model specification, v3 and v4, that Bylaw uses. It is written out here so
// that nobody needs the SDK's types to compile against Bylaw.
import type { JsonObject } from "../../base/json.ts";

/** A language model from an AI SDK provider, such as `bedrock("...")`. */
export type AiSdkModel = {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
};

/** The methods of an `AiSdkModel` that Bylaw calls. */
export type CallableModel = {
  doGenerate(options: object): PromiseLike<Finish & { content: Content[]; warnings?: Warning[] }>;
  doStream(options: object): PromiseLike<{ stream: ReadableStream<StreamPart> }>;
};

/** Keyed by provider. It is received as `providerMetadata`, and sent back as `providerOptions`. */
export type Metadata = Record<string, JsonObject>;

export type Warning = { type: string; feature?: string; details?: string; message?: string };

export type Finish = {
  finishReason: { unified: string; raw?: string };
  usage: {
    inputTokens: { total?: number; cacheRead?: number; cacheWrite?: number };
    outputTokens: { total?: number };
    /** The provider's own counts. */
    raw?: unknown;
  };
};

export type ToolCall = {
  type: "tool-call";
  toolCallId: string;
  toolName: string;
  input: string;
  providerExecuted?: boolean;
  providerMetadata?: Metadata;
};

/** Other kinds, such as sources and files, also come, and are ignored. */
export type Content = { type: "text" | "reasoning"; text: string; providerMetadata?: Metadata } | ToolCall;

export type BlockPart = {
  type: `${"text" | "reasoning"}-${"start" | "delta" | "end"}`;
  id: string;
  delta?: string;
  providerMetadata?: Metadata;
};

export type StreamPart =
  | BlockPart
  | ToolCall
  | ({ type: "finish" } & Finish)
  | { type: "stream-start"; warnings: Warning[] }
  | { type: "error"; error: unknown }
  | { type: "tool-input-start" | "tool-input-delta" };
