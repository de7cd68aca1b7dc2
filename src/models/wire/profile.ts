// What differs between vendors and models, as data. docs/models.md describes each field for users.
import { amount, fields, flag, listOf, oneOf, type Shape, text, wholeNumber } from "../../base/shape.ts";
import type { Settings } from "../model.ts";

export type Effort = NonNullable<Settings["reasoning"]>;

export const EFFORTS: readonly Effort[] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

export type Profile = {
  images: boolean;
  pdfs: boolean;
  maxOutputTokens?: number;

  reasons: "never" | "onRequest" | "byDefault";
  /** The values of `settings.reasoning` that the model takes. */
  efforts: readonly Effort[];
  /** How the effort is written. Chat takes the first three, and Anthropic the others. */
  effortStyle: "openai" | "openrouter" | "deepseek" | "adaptive" | "budget";
  /** Some models cannot reason beside tools. `"unset"` sends no effort unless `"none"` is asked for, and `"none"` always sends that. */
  effortWithTools: "any" | "unset" | "none";

  temperature: "always" | "withoutReasoning" | "never";
  minTemperature: number;
  maxTemperature: number;

  /** The most that `tool_choice` can demand: a tool by name, some tool, or nothing. */
  forcedChoice: "named" | "required" | "never";
  forcedWithReasoning: boolean;
  /** When the server can enforce the answer's schema. */
  structuredOutput: "withTools" | "withoutTools" | "never";
  /** Whether to use OpenAI's strict mode, for the schemas that it can express. */
  strictSchemas: boolean;
  /** The server compiles schemas into grammars, and fails on some patterns and large bounds. */
  grammarSchemas: boolean;
  inlineRefs: boolean;
  callIds: "short" | "long" | "nineCharacters" | "any";
  /** What to do about a call that a server left in the text. */
  proseCalls: "warn" | "recover";
  /** The server takes calls that the model did not write, at least until it has sent a signed reply. */
  unsignedCalls: boolean;
  /** How long the server is asked to cache the prompt. For Claude, which caches nothing unless asked. */
  cache: "5m" | "1h" | "off";

  // Chat Completions only
  maxTokensField: "max_tokens" | "max_completion_tokens";
  streamUsage: boolean;
  instructionsRole: "system" | "user";
  /** The field in which reasoning is sent back. If one is named, every reply has it, even when empty. */
  sendReasoning: "asReceived" | "reasoning_content" | "reasoning" | "never";
  /** `"leading"` splits off a `<think>` block that opens the text. With `"open"`, the prompt has opened it. */
  thinkTags: "leading" | "open" | "keep";
  /** Sent for a call with no signature of its own, to a server that insists on one. */
  standInSignature?: string;
  /** User messages that follow each other are joined. */
  mergeUserMessages: boolean;
  /** If false, what the user says straight after a result is added to that result. */
  userAfterTool: boolean;
  /** The server may drop part of a long prompt without saying. */
  truncatesPrompts: boolean;
};

/** Safe defaults for an unknown server. */
export const COMPATIBLE: Profile = {
  images: true,
  pdfs: false,
  reasons: "onRequest",
  efforts: ["none", "low", "medium", "high"],
  effortStyle: "openai",
  effortWithTools: "any",
  temperature: "always",
  minTemperature: 0,
  maxTemperature: 2,
  forcedChoice: "required",
  forcedWithReasoning: false,
  structuredOutput: "withoutTools",
  strictSchemas: false,
  grammarSchemas: false,
  inlineRefs: false,
  callIds: "short",
  proseCalls: "warn",
  unsignedCalls: true,
  maxTokensField: "max_tokens",
  streamUsage: true,
  instructionsRole: "system",
  sendReasoning: "asReceived",
  thinkTags: "leading",
  mergeUserMessages: true,
  userAfterTool: true,
  truncatesPrompts: false,
  cache: "off",
};

/** The value of `cache_control`, by the profile's `cache`. */
export const CACHE_MARKS = { "5m": { type: "ephemeral" }, "1h": { type: "ephemeral", ttl: "1h" }, off: undefined };

/** `profile` with the fields that a user has set. */
export function overridden(profile: Profile, overrides: Partial<Profile> = {}): Profile {
  return { ...profile, ...Object.fromEntries(Object.entries(overrides).filter(([, value]) => value !== undefined)) };
}

export const profileShape: Shape = fields({
  images: flag,
  pdfs: flag,
  maxOutputTokens: wholeNumber(1),
  reasons: oneOf("never", "onRequest", "byDefault"),
  efforts: listOf(oneOf(...EFFORTS)),
  effortStyle: oneOf("openai", "openrouter", "deepseek", "adaptive", "budget"),
  effortWithTools: oneOf("any", "unset", "none"),
  temperature: oneOf("always", "withoutReasoning", "never"),
  minTemperature: amount,
  maxTemperature: amount,
  forcedChoice: oneOf("named", "required", "never"),
  forcedWithReasoning: flag,
  structuredOutput: oneOf("withTools", "withoutTools", "never"),
  strictSchemas: flag,
  grammarSchemas: flag,
  inlineRefs: flag,
  callIds: oneOf("short", "long", "nineCharacters", "any"),
  proseCalls: oneOf("warn", "recover"),
  unsignedCalls: flag,
  maxTokensField: oneOf("max_tokens", "max_completion_tokens"),
  streamUsage: flag,
  instructionsRole: oneOf("system", "user"),
  sendReasoning: oneOf("asReceived", "reasoning_content", "reasoning", "never"),
  thinkTags: oneOf("leading", "open", "keep"),
  standInSignature: text,
  mergeUserMessages: flag,
  userAfterTool: flag,
  truncatesPrompts: flag,
  cache: oneOf("5m", "1h", "off"),
} satisfies Record<keyof Profile, Shape>);

/** Google's own value for a call that Gemini did not make. */
export const NO_SIGNATURE = "skip_thought_signature_validator";

/** No table covers every model. When a provider's error matches a pattern, the profile is changed as shown. */
const PROFILE_FIXES: readonly [RegExp, Partial<Profile>][] = [
  [/^(?!.*cannot both).*temperature/is, { temperature: "never" }],
  [/tool_choice/i, { forcedChoice: "never" }],
  [/effort|support.{0,20}thinking|thinking.{0,30}not supported/i, { efforts: [] }],
  [/response_format|json_schema|text\.format|output_config\.format|too complex/i, { structuredOutput: "never" }],
  [/invalid schema for function/i, { strictSchemas: false }],
  [/max_completion_tokens'? instead/i, { maxTokensField: "max_completion_tokens" }],
  [/stream_options/i, { streamUsage: false }],
  [/cache_control/i, { cache: "off" }],
  [
    /reasoning_content.{0,60}(passed back|missing)|missing.{0,20}reasoning_content/i,
    { sendReasoning: "reasoning_content" },
  ],
  [/missing.{0,20}thought_signature/i, { standInSignature: NO_SIGNATURE }],
];

export function fixProfile(profile: Profile, refusal: string): Profile | undefined {
  const fixes = PROFILE_FIXES.filter(([pattern]) => pattern.test(refusal)).map(([, fix]) => fix);
  return fixes.length > 0 ? Object.assign({}, profile, ...fixes) : undefined;
}
