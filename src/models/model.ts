// The interface that every model implements.
import type { ModelErrorCode } from "../base/codes.ts";
import { BylawError } from "../base/errors.ts";
import type { Json, JsonObject, JsonSchema } from "../base/json.ts";
import type { Stop } from "../log/events.ts";
import type { Message, Opaque, ReasoningPart, TextPart } from "../log/messages.ts";

export type Model = {
  /** `provider:id`. */
  readonly id: string;
  /** Where requests go, with no credentials. Reasoning is only sent back to the endpoint that produced it. */
  readonly endpoint?: string;
  /** Tokens of input and output together, if known. History is compacted to fit. */
  readonly contextWindow?: number;
  /**
   * Whether a conversation may hold calls that the model did not write. If so, the runtime's calls are sent as calls
   * with results, which is how models are trained to see them. If not, they are sent as notes.
   */
  readonly acceptsUnsignedCalls?: boolean;
  /** Whether its reply always fits `toolChoice`, arguments included. It then need not be told of a forced call. */
  readonly enforcesToolChoice?: boolean;
  /** Asks for one reply, and reports its pieces to `on` as they come. Rejects with a `ModelError`. */
  generate(request: ModelRequest, on: (delta: Delta) => void): Promise<Reply>;
  /** The provider's own count of the request's input tokens, if it has a route for that. Rejects with a `ModelError`. */
  countTokens?(request: ModelRequest): Promise<number>;
  /** Sends a request of OpenAI's Embeddings API, if the provider has one, and gives its reply. Rejects with a `ModelError`. */
  embed?(body: JsonObject, signal: AbortSignal): Promise<JsonObject>;
  close?(): Promise<void>;
};

export type ModelRequest = {
  instructions: string;
  messages: readonly Message[];
  /** The same array on every request of an agent, so its encoding can be cached by identity. */
  tools: readonly ToolSpec[];
  /** The names of the tools that have no side effects. */
  readOnlyTools?: readonly string[];
  /** A preference. A model that cannot be forced to call a tool ignores it, and no guarantee depends on it. */
  toolChoice: ToolChoice;
  /**
   * The answer's schema, which `instructions` also state. Enforce it only where that leaves tools working,
   * or when there are no tools or `toolChoice` is "none". The caller validates the answer.
   */
  output?: JsonSchema;
  settings: RequestSettings;
  /** The longest wait between pieces of a reply. Keep-alives do not count as pieces. */
  idleTimeoutMs?: number;
  signal: AbortSignal;
};

/** `name` is valid for every provider. `input` is the tool's own schema, before any provider-specific changes. */
export type ToolSpec = { name: string; description: string; input: JsonSchema };

/** A list asks for one of these calls, with at least the arguments given. */
export type ToolChoice = "auto" | "none" | "required" | readonly { name: string; args?: JsonObject }[];

export type Settings = {
  temperature?: number;
  maxTokens?: number;
  reasoning?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
  /** `false` asks for whole replies. */
  stream?: boolean;
  /** Merged into the request body. */
  extra?: JsonObject;
};

/** The agent's settings, and what a client of the gateway has asked for besides. Reviews and summaries get none of that. */
export type RequestSettings = Settings & {
  /** The keys of `extra` that came from the client. A model leaves out those that it does not take. */
  hints?: readonly string[];
  hostedTools?: HostedTools;
  /** The reply's text ends before the first of these. The gateway sees to that, so a model need not. */
  stop?: readonly string[];
  /** The answer begins with this. The gateway sees to that too. */
  prefill?: string;
};

/** Tools that the provider runs, as `api` writes them. `choice` is a `tool_choice` that demands one of them. */
export type HostedTools = { api: "chat" | "responses" | "messages"; tools: readonly JsonObject[]; choice?: Json };

/** A call as the model wrote it. `arguments` is raw text: it may be empty, cut off or not JSON. */
export type ReplyCall = { type: "call"; name: string; arguments: string; providerId?: string; opaque?: Opaque };

export type Tokens = {
  /** Includes cache reads and writes. */
  input: number;
  output: number;
  /** Read from the cache. */
  cached: number;
  cacheWrites?: number;
  /** The part of `cacheWrites` that is kept for an hour, which costs more. */
  hourCacheWrites?: number;
  /** Reasoning that the vendor charges for as output, but leaves out of `output`. */
  hiddenOutput?: number;
};

export type Reply = {
  parts: (TextPart | ReasoningPart | ReplyCall)[];
  stop: Stop;
  rawStop?: string;
  /** The model's reason, when `stop` is "refusal". */
  refusal?: string;
  usage: Tokens;
};

export type Delta =
  /** Joined, these are the reply's text, without commentary that no call follows. A whole reply sends its text in one. */
  | { type: "text"; text: string }
  | { type: "reasoning"; text: string }
  /** Optional: the reply's next call is complete, so a read may start early. Calls come in the reply's order. */
  | { type: "call"; call: ReplyCall }
  /** The attempt failed and another begins: discard all earlier deltas. */
  | { type: "restart"; reason: string }
  | { type: "warning"; code: string; message: string };

export type { ModelErrorCode };

/** The message never contains an API key. */
export class ModelError extends BylawError {
  override name = "ModelError";
  declare readonly code: ModelErrorCode;
  readonly retryable: boolean;
  readonly status: number | undefined;
  readonly retryAfterMs: number | undefined;
  /** The provider refused the earlier reasoning in the request, which may succeed without it. */
  readonly staleReasoning: boolean | undefined;
  /** The provider refused a short-lived token, so a new one may succeed. */
  readonly staleToken: boolean | undefined;
  /** The tokens that the failed or aborted attempt is known to have used. */
  usage?: Tokens;

  constructor(
    code: ModelErrorCode,
    message: string,
    details: Partial<Pick<ModelError, "retryable" | "status" | "retryAfterMs" | "staleReasoning" | "staleToken">> = {},
  ) {
    super(code, message);
    this.retryable = details.retryable ?? false;
    this.status = details.status;
    this.retryAfterMs = details.retryAfterMs;
    this.staleReasoning = details.staleReasoning;
    this.staleToken = details.staleToken;
  }
}
