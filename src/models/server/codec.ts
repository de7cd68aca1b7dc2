// The server's side of a dialect: requests in, replies out. Pure, so that the gateway and the loopback server
// can share it.
import type { JsonObject, JsonSchema } from "../../base/json.ts";
import type { Message } from "../../log/messages.ts";
import type { Delta, HostedTools, Reply, RequestSettings, ToolChoice, ToolSpec } from "../model.ts";
import type { Field } from "./field.ts";
import type { Failure } from "./request-error.ts";
import type { IsDeclared, ToolForm } from "./tools.ts";

export { type Failure, RequestError } from "./request-error.ts";

export type ServerCodec = {
  /** Reads a request that is to be answered. Throws a `RequestError` if any of it cannot be sent to a model. */
  decode(body: unknown, isDeclared?: IsDeclared): ClientRequest;
  whole(reply: Reply, envelope: Envelope): JsonObject;
  stream(envelope: Envelope): ReplyStream;
  /** The body of an error response. */
  error(failure: Failure): JsonObject;
};

/**
 * Calls get the ids `c1`, `c2`... in order, and keep the client's as `providerId`. Each result is put straight
 * after its call's reply. System text that comes after the first turn becomes a user message.
 */
export type Conversation = { instructions: string; messages: Message[] };

export type ClientRequest = Conversation & {
  model: string;
  tools: ToolSpec[];
  /** How the client knows each of `tools`, by name. Where this is absent, it is as a plain function. */
  toolForms?: ReadonlyMap<string, ToolForm>;
  /** The tools that the provider would run. No model gets them unless they are put in `settings`. */
  hosted?: { api: HostedTools["api"]; tools: readonly Field[] };
  /** Set if only some of those may be used. `demand` is the request's `tool_choice`, if one of them must be. */
  hostedChoice?: { tools: readonly Field[]; demand?: Field };
  toolChoice: ToolChoice;
  /** Set if only some of `tools` may be called in this reply. */
  allowedTools?: string[];
  /** False if the client accepts only one call in each reply. */
  parallelCalls: boolean;
  output?: JsonSchema;
  settings: RequestSettings;
  stream: boolean;
  /** The request's other fields, which `decode` did not read. */
  unread: Field[];
  /** The types of the items and blocks that are left out of `messages`. */
  skipped?: readonly string[];
  /** When a last message from the assistant is the start of the reply. By default it is a reply of its own. */
  prefill?: "always" | "unfinished";
  /** Messages: the client has not asked for thinking, so it may take the first block for the text. */
  noReasoning?: boolean;
  /** Chat Completions: the client uses the older `functions` form, in which only a reply's first call fits. */
  functions?: boolean;
  /** Chat Completions: the client asked for usage at the end of the stream. */
  streamUsage?: boolean;
  /** Chat Completions: the client needs each streamed call in one chunk. */
  wholeCalls?: boolean;
  /** Qianfan v1: the client listed its tools in the prompt, and reads a call out of the reply's text. */
  callsAsText?: boolean;
};

/** Metadata for encoding a reply. A call's id is its `providerId`, or else is made from `id`. */
export type Envelope = {
  request: ClientRequest;
  /** Unique to the reply: up to 24 letters and digits. */
  id: string;
  /** In seconds since 1970. */
  created: number;
  /**
   * Makes the signature or encrypted content for a finished part. When the client sends it back, it is read
   * as that part's `opaque.seal`. A part's own `opaque` is never sent to a client.
   */
  sign?: (part: Reply["parts"][number]) => string | undefined;
};

export type ReplyDelta = Extract<Delta, { type: "text" | "reasoning" | "call" }>;

/** Each method returns the next server-sent events, framed, or `""`. */
export type ReplyStream = {
  start(): string;
  delta(delta: ReplyDelta): string;
  /** Also sends anything that was not streamed: the remaining calls, and the text or reasoning if none was sent. */
  end(reply: Reply): string;
  /** In place of `end`. */
  fail(failure: Failure): string;
  /** What a silent stream is sent, for clients that fail on a comment. */
  keepAlive?: string;
};
