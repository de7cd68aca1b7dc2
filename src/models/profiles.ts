// What is known of each vendor and family of models. Every row whose pattern matches applies, in order.
import { type Effort, type Hint, NO_SIGNATURE, type Profile } from "./wire/profile.ts";

export type Traits = Partial<Profile> & { contextWindow?: number };
export type Rows = readonly (readonly [model: RegExp, traits: Traits])[];

export function traitsOf(rows: Rows, model: string): Traits {
  return Object.assign({}, ...rows.filter(([pattern]) => pattern.test(model)).map(([, traits]) => traits));
}

const ANY = /^/;
const GRADED: readonly Effort[] = ["low", "medium", "high"];

const PENALTIES: readonly Hint[] = ["frequency_penalty", "presence_penalty"];
const OPEN_WEIGHTS: readonly Hint[] = ["top_p", "top_k", "min_p", "seed", "repetition_penalty", ...PENALTIES];
/** The Codex and chat variants take only the default. */
const TAKES_VERBOSITY = /^gpt-[5-9](?!.*-(codex|chat))/;

/** Matches the names of OpenAI's models, on any server. */
export const OPENAI_MODEL = /^(ft:)?(gpt-\d|chatgpt|o\d)/;

// If a model has a separate, lower limit on input, `contextWindow` is that limit.
export const OPENAI: Rows = [
  [
    ANY,
    {
      pdfs: true,
      efforts: ["none", ...GRADED, "xhigh"],
      temperature: "withoutReasoning",
      hints: ["top_p", "seed", ...PENALTIES],
      forcedChoice: "named",
      forcedWithReasoning: true,
      structuredOutput: "withTools",
      strictSchemas: true,
      maxTokensField: "max_completion_tokens",
      thinkTags: "keep",
      mergeUserMessages: false,
    },
  ],
  [/^(ft:)?(gpt-[34]|chatgpt)/, { reasons: "never", contextWindow: 128_000 }],
  [/^(ft:)?gpt-(3|4$|4-)/, { structuredOutput: "never", pdfs: false }],
  [/^(ft:)?gpt-3/, { images: false, contextWindow: 16_385 }],
  [/^gpt-4(-0\d+)?$/, { images: false, contextWindow: 8192 }],
  [/^(ft:)?gpt-4\.1/, { contextWindow: 1_000_000 }],
  [/^gpt-4o.*-search/, { temperature: "never" }],
  [/^o\d/, { reasons: "byDefault", efforts: GRADED, contextWindow: 200_000 }],
  [/^o[13]-mini/, { images: false, pdfs: false }],
  [/^o1-(mini|preview)/, { efforts: [], instructionsRole: "user", structuredOutput: "never" }],
  [/^gpt-5/, { contextWindow: 272_000 }],
  [/^gpt-5(-|$)/, { reasons: "byDefault", efforts: ["minimal", ...GRADED] }],
  [/^gpt-5\.1/, { efforts: ["none", ...GRADED] }],
  [/^gpt-5\.[45]/, { effortWithTools: "unset" }],
  [/^gpt-5\.[4-9](?!-mini|-nano)/, { contextWindow: 922_000 }],
  [/^gpt-(5\.[5-9]|[6-9])/, { reasons: "byDefault" }],
  [/^gpt-(5\.[6-9]|[6-9])/, { efforts: ["none", ...GRADED, "xhigh", "max"], effortWithTools: "none" }],
  [/^gpt-[6-9]/, { contextWindow: 922_000 }],
  [/^gpt-6(\.\d)?-astra|^gpt-6\.\d-sol/, { efforts: [...GRADED, "xhigh", "max"], effortWithTools: "unset" }],
  [/^gpt-5.*-codex/, { reasons: "byDefault" }],
  [/^gpt-5-codex/, { efforts: GRADED }],
  [/^gpt-5\.1-codex-max/, { efforts: ["none", ...GRADED, "xhigh"] }],
  [/^gpt-5\.2-codex/, { efforts: [...GRADED, "xhigh"] }],
  [/^gpt-5.*-pro/, { reasons: "byDefault", efforts: ["medium", "high", "xhigh"] }],
  [/^gpt-5-pro/, { efforts: ["high"] }],
  [/^gpt-5.*-chat/, { reasons: "byDefault", efforts: ["medium"], contextWindow: 128_000 }],
  [/^gpt-5-chat/, { reasons: "never", structuredOutput: "never" }],
  [TAKES_VERBOSITY, { hints: ["top_p", "seed", "verbosity", ...PENALTIES] }],
];

export const RESPONSES: Rows = [
  ...OPENAI,
  [ANY, { callIds: "long", effortWithTools: "any", hints: ["top_p"] }],
  [TAKES_VERBOSITY, { hints: ["top_p", "verbosity"] }],
];

export const UNKNOWN_RESPONSES_SERVER: Rows = [...RESPONSES, [ANY, { structuredOutput: "withoutTools" }]];

const BUDGETED: readonly Effort[] = ["none", "minimal", ...GRADED, "xhigh", "max"];

// An unlisted Claude model is assumed to be as strict as the newest one.
export const ANTHROPIC: Rows = [
  [ANY, { simplePropertyNames: true, hints: ["top_p", "top_k"] }],
  [ANY, { pdfs: true, callIds: "long", maxTemperature: 1, temperature: "withoutReasoning", unsignedCalls: false }],
  [ANY, { effortStyle: "budget", efforts: BUDGETED, forcedChoice: "named", structuredOutput: "never", cache: "5m" }],
  [
    /claude/,
    {
      reasons: "byDefault",
      effortStyle: "adaptive",
      efforts: [...GRADED, "xhigh", "max"],
      temperature: "never",
      forcedChoice: "never",
      structuredOutput: "withTools",
      maxOutputTokens: 128_000,
      contextWindow: 1_000_000,
    },
  ],
  [
    /claude-((opus|sonnet)-(4-[678]|5)|haiku-5-5)(?!-?\d\b)/,
    { efforts: ["none", ...GRADED, "xhigh", "max"], forcedChoice: "named", forcedWithReasoning: true },
  ],
  [/claude-fable-5(?!-?\d\b)/, { forcedChoice: "named", forcedWithReasoning: true }],
  [/claude-\w+-4-6/, { reasons: "onRequest", efforts: ["none", ...GRADED, "max"], temperature: "withoutReasoning" }],
  [/claude-opus-4-[78]/, { reasons: "onRequest" }],
  [
    /claude-(3|\w+-4(?!-[6-9]\b))/,
    {
      reasons: "onRequest",
      effortStyle: "budget",
      efforts: BUDGETED,
      temperature: "withoutReasoning",
      forcedChoice: "named",
      maxOutputTokens: 64_000,
      contextWindow: 200_000,
    },
  ],
  [/claude-(3|\w+-4(?!-[1-9]\b))/, { structuredOutput: "never" }],
  [/claude-(3|opus-4(?!-[5-9]\b))/, { maxOutputTokens: 32_000 }],
  [/claude-3-(?!7)/, { reasons: "never", maxOutputTokens: 4096 }],
  [/claude-3-5/, { maxOutputTokens: 8192 }],
];

const GEMINI_SCHEMAS: Traits = { basicSchemas: true, simplePropertyNames: true };

/** For a server that passes schemas on to the model's own vendor. */
const SCHEMAS_BY_MODEL: Rows = [
  [/claude/i, { simplePropertyNames: true }],
  [/gemini/i, GEMINI_SCHEMAS],
];

/** llama.cpp, vLLM, LM Studio, proxies, and vendors without a row of their own. */
export const UNKNOWN_SERVER: Rows = [
  ...SCHEMAS_BY_MODEL,
  [ANY, { grammarSchemas: true, truncatesPrompts: true, hints: OPEN_WEIGHTS }],
  [/kimi|moonshot/i, { callIds: "any", forcedChoice: "never" }],
  [/claude|gemini|deepseek|kimi|moonshot/i, { unsignedCalls: false }],
  [/(mis|mix|pix|minis|magis|devs|codes)tral/i, { callIds: "nineCharacters", userAfterTool: false }],
];

export const OLLAMA: Rows = [
  [ANY, { grammarSchemas: true, inlineRefs: true, truncatesPrompts: true, forcedChoice: "never" }],
  [ANY, { hints: ["top_p", "seed", ...PENALTIES] }],
];

export const GEMINI: Rows = [
  [ANY, GEMINI_SCHEMAS],
  [ANY, { reasons: "byDefault", efforts: GRADED, forcedChoice: "named", forcedWithReasoning: true }],
  [ANY, { unsignedCalls: false, hints: ["top_p"] }],
  [/gemini-/, { contextWindow: 1_000_000 }],
  [/gemini-2\.5-flash/, { efforts: ["none", ...GRADED] }],
  [/gemini-(?![12])/, { standInSignature: NO_SIGNATURE }],
];

export const DEEPSEEK: Rows = [
  [
    ANY,
    {
      images: false,
      reasons: "byDefault",
      effortStyle: "deepseek",
      hints: ["top_p"],
      efforts: ["none", "low", "high", "max"],
      sendReasoning: "reasoning_content",
      unsignedCalls: false,
      forcedChoice: "named",
      structuredOutput: "never",
      contextWindow: 128_000,
    },
  ],
  [/^deepseek-(v[4-9]|flash)/, { contextWindow: 1_000_000 }],
];

export const MISTRAL: Rows = [
  [
    ANY,
    {
      efforts: ["none", "high"],
      maxTemperature: 1.5,
      hints: ["top_p", ...PENALTIES],
      forcedChoice: "named",
      callIds: "nineCharacters",
      streamUsage: false,
      sendReasoning: "never",
      userAfterTool: false,
      contextWindow: 128_000,
    },
  ],
  [/^(mistral-(small|medium|large)-latest|codestral|devstral)/, { contextWindow: 256_000 }],
];

export const GROQ: Rows = [
  [ANY, { efforts: [], forcedChoice: "named", forcedWithReasoning: true, structuredOutput: "never" }],
  [ANY, { maxTokensField: "max_completion_tokens", sendReasoning: "never", contextWindow: 131_072 }],
  [ANY, { hints: ["top_p", "seed"] }],
  [/gpt-oss/, { images: false, reasons: "byDefault", efforts: GRADED, structuredOutput: "withoutTools" }],
  [/qwen/, { reasons: "byDefault", efforts: ["none"] }],
];

// OpenRouter adapts settings to each model itself, but passes a forced `tool_choice` through unchanged.
// A name that starts with `~` stands for the latest model of a family.
export const OPENROUTER: Rows = [
  ...SCHEMAS_BY_MODEL,
  [ANY, { pdfs: true, effortStyle: "openrouter", efforts: ["none", "minimal", ...GRADED, "xhigh"] }],
  [ANY, { hints: [...OPEN_WEIGHTS, "verbosity"] }],
  [/^~?(anthropic|deepseek|moonshotai)\//, { forcedChoice: "never" }],
  [/^~?(anthropic|deepseek|moonshotai|google)\/|^openrouter\//, { unsignedCalls: false }],
  [/^~?anthropic\//, { cache: "5m" }],
  [/^~?moonshotai\//, { callIds: "any" }],
  [/^mistralai\//, { callIds: "nineCharacters", userAfterTool: false }],
];
