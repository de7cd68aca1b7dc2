// What differs between vendors and models, as data. docs/models.md describes each field for users.
import { amount, fields, flag, listOf, oneOf, type Shape, text, wholeNumber } from "../../base/shape.ts";
import type { Settings } from "../model.ts";

export type Effort = NonNullable<Settings["reasoning"]>;

export const EFFORTS: readonly Effort[] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/** The fields that a gateway's client may send to tune a reply, and that go to a model which takes them. */
export const HINTS = [
  "top_p",
  "top_k",
  "min_p",
  "seed",
  "verbosity",
  "frequency_penalty",
  "presence_penalty",
  "repetition_penalty",
  "penalty_score",
] as const;

export type Hint = (typeof HINTS)[number];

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
  /** The hints that the model takes. Those that change its sampling go only where a temperature would. */
  hints: readonly Hint[];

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
  /** The server knows only the commonest keywords of JSON Schema, and no references. */
  basicSchemas: boolean;
  /** The name of a tool's property may have only ASCII letters, digits, `_`, `.` and `-`. */
  simplePropertyNames: boolean;
  callIds: "short" | "long" | "nineCharacters" | "any";
  /** What to do about a call that a server left in the text. */
  proseCalls: "warn" | "recover";
  /** The server takes calls that the model did not write, at least until it has sent a signed reply. */
  unsignedCalls: boolean;
  /** How long the server is asked to cache the prompt. For Claude, which caches nothing unless asked. */
  cache: "5m" | "1h" | "off";
  /** If false, whole replies are asked for. */
  streams: boolean;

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

  // Responses only
  /** Whether to ask for reasoning in encrypted form, so that it can be sent back. */
  encryptedReasoning: boolean;
  /** Whether earlier replies are sent with their `phase`. */
  phases: boolean;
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
  hints: ["top_p", "top_k", "seed", "frequency_penalty", "presence_penalty"],
  forcedChoice: "required",
  forcedWithReasoning: false,
  structuredOutput: "withoutTools",
  strictSchemas: false,
  grammarSchemas: false,
  inlineRefs: false,
  basicSchemas: false,
  simplePropertyNames: false,
  callIds: "short",
  proseCalls: "warn",
  unsignedCalls: true,
  streams: true,
  maxTokensField: "max_tokens",
  streamUsage: true,
  instructionsRole: "system",
  sendReasoning: "asReceived",
  thinkTags: "leading",
  mergeUserMessages: true,
  userAfterTool: true,
  truncatesPrompts: false,
  cache: "off",
  encryptedReasoning: true,
  phases: true,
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
  hints: listOf(oneOf(...HINTS)),
  forcedChoice: oneOf("named", "required", "never"),
  forcedWithReasoning: flag,
  structuredOutput: oneOf("withTools", "withoutTools", "never"),
  strictSchemas: flag,
  grammarSchemas: flag,
  inlineRefs: flag,
  basicSchemas: flag,
  simplePropertyNames: flag,
  callIds: oneOf("short", "long", "nineCharacters", "any"),
  proseCalls: oneOf("warn", "recover"),
  unsignedCalls: flag,
  streams: flag,
  maxTokensField: oneOf("max_tokens", "max_completion_tokens"),
  streamUsage: flag,
  instructionsRole: oneOf("system", "user"),
  sendReasoning: oneOf("asReceived", "reasoning_content", "reasoning", "never"),
  thinkTags: oneOf("leading", "open", "keep"),
  standInSignature: text,
  mergeUserMessages: flag,
  userAfterTool: flag,
  truncatesPrompts: flag,
  encryptedReasoning: flag,
  phases: flag,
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
  [/grammar|too many (optional )?parameters|output[ _]format|structured outputs?/i, { structuredOutput: "never" }],
  [/invalid schema for function|\bstrict\b|grammar/i, { strictSchemas: false }],
  [/grammar/i, { grammarSchemas: true }],
  [/invalid (json )?schema|input_?schema|function_declarations|function\.parameters/i, { basicSchemas: true }],
  [/property keys should match/i, { simplePropertyNames: true }],
  [unknownField("output_config"), { structuredOutput: "never", efforts: [] }],
  [unknownField("reasoning|thinking|display"), { efforts: [] }],
  [unknownField("reasoning_content|reasoning_details|assistant\\.reasoning"), { sendReasoning: "never" }],
  [unknownField("max_completion_tokens"), { maxTokensField: "max_tokens" }],
  [
    /verified to stream|streaming (is )?not supported|not support streaming|'stream' does not support/i,
    { streams: false },
  ],
  [unknownField("stream"), { streams: false }],
  [unknownField("phase"), { phases: false }],
  [unknownField("include"), { encryptedReasoning: false }],
  [
    /encrypted.content.{0,40}(not |un)supported|reasoning\.encrypted_content|parameter include/i,
    { encryptedReasoning: false },
  ],
  [/max_completion_tokens'? instead/i, { maxTokensField: "max_completion_tokens" }],
  [/stream_options/i, { streamUsage: false }],
  [/cache_control/i, { cache: "off" }],
  [
    /reasoning_content.{0,60}(passed back|missing)|missing.{0,20}reasoning_content/i,
    { sendReasoning: "reasoning_content" },
  ],
  [/missing.{0,20}thought_signature/i, { standInSignature: NO_SIGNATURE }],
];

/** Matches the ways in which servers say that they do not take a field with one of these names. */
function unknownField(names: string): RegExp {
  const field = String.raw`\b(${names})(?![\w.-]*\w)`;
  const kind = String.raw`(parameter|field|name|argument|supplied|key|property)\w*`;
  const before = String.raw`(unknown|unrecognized|unsupported|unexpected|not support)( \w+){0,2} ${kind}\W{1,6}(\S{1,40}\.)?${field}`;
  const after = String.raw`${field}\W{1,8}(msg\W{1,6}|parameter )?(is )?(extra inputs|not (supported|permitted|allowed)|unsupported)`;
  return new RegExp(`${before}|${after}`, "i");
}

/** Such as "max_tokens: 32000 > 8192, which is the maximum" and "max_tokens is too large: … at most 4096". */
const OUTPUT_LIMIT = /max_(?:\w+_)?tokens.{0,100}?(?:\d > |at most |less than or equal to `?|<= |\[1, )(\d{3,})/i;

export function fixProfile(profile: Profile, refusal: string): Profile | undefined {
  const fixes = PROFILE_FIXES.filter(([pattern]) => pattern.test(refusal)).map(([, fix]) => fix);
  const limit = Number(OUTPUT_LIMIT.exec(refusal)?.[1]);
  if (limit < (profile.maxOutputTokens ?? Infinity)) fixes.push({ maxOutputTokens: limit });
  const hints = profile.hints.filter((hint) => !unknownField(hint).test(refusal));
  if (hints.length < profile.hints.length) fixes.push({ hints });
  return fixes.length > 0 ? Object.assign({}, profile, ...fixes) : undefined;
}
