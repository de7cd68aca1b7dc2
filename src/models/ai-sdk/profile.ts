// What is known of an AI SDK model: the traits of its family, less what its provider package cannot deliver.
import * as known from "../profiles.ts";
import { COMPATIBLE, EFFORTS, fixProfile, type Profile } from "../wire/profile.ts";

export type SdkProfile = Profile & {
  contextWindow?: number;
  /**
   * What the package does with a response format. It passes it on, or does so only for the schemas that Anthropic
   * enforces, or may turn it into a forced call of a tool that it adds.
   */
  responseFormat: "native" | "closed" | "tool";
  /** Given the tool choice "none", the package removes the tools, and every call and result in the conversation. */
  noneDropsCalls: boolean;
};

/** The first pattern that matches `provider:model` gives the rows. A cloud may serve any of these families. */
const FAMILIES: readonly (readonly [RegExp, known.Rows])[] = [
  [/claude/, known.ANTHROPIC],
  [/gemini/, known.GEMINI],
  [/^[^:]*(openai|azure)[^:]*:(ft:)?(gpt-\d|chatgpt|o\d)/, known.RESPONSES],
  [/^[^:]*mistral/, known.MISTRAL],
  [/^[^:]*groq/, known.GROQ],
  [/^[^:]*deepseek/, known.DEEPSEEK],
];

/** Every row whose pattern matches `provider:model` applies, in order. */
const PACKAGES: readonly (readonly [RegExp, Partial<SdkProfile>])[] = [
  // Each package translates an effort for its own models.
  [/^/, { efforts: EFFORTS, effortWithTools: "any" }],
  // A deployment's name or an ARN may hide a model that signs its replies.
  [/^/, { unsignedCalls: false }],
  // These ask for strict mode with every response format.
  [/^[^:]*(openai(?!-compatible)|azure)/, { strictSchemas: true }],
  [/claude/, { responseFormat: "closed" }],
  // These convert a schema to OpenAPI's form for any model, and throw if they cannot.
  [/^[^:]*(google|vertex)[^:]*:(?!.*claude)/, { basicSchemas: true }],
  [/^[^:]*(bedrock(?!.mantle)|vertex.anthropic)/i, { responseFormat: "tool", structuredOutput: "withoutTools" }],
];

/** Bedrock's Converse API, and not the package's subpaths for other APIs. */
const CONVERSE = /^(@ai-sdk\/)?amazon-bedrock:/;

/** `provider` is a package's name, or a model's own `provider` field. */
export function profileOf(provider: string, model: string): SdkProfile {
  const id = `${provider}:${model}`;
  const rows = FAMILIES.find(([pattern]) => pattern.test(id))?.[1] ?? [];
  const profile: SdkProfile = Object.assign(
    { ...COMPATIBLE, responseFormat: "native", noneDropsCalls: false },
    known.traitsOf(rows, model),
    ...PACKAGES.filter(([pattern]) => pattern.test(id)).map(([, traits]) => traits),
  );
  // The specification has no place for the other hints.
  profile.hints = profile.hints.filter((hint) => COMPATIBLE.hints.includes(hint));
  if (!CONVERSE.test(id)) return profile;
  // To force one tool, the package leaves out the others, which invalidates the cache and signed reasoning.
  return { ...profile, forcedChoice: profile.forcedChoice === "never" ? "never" : "required", noneDropsCalls: true };
}

/** Refusals in the words of Bedrock, Gemini and the packages themselves. `fixProfile` knows the rest. */
const FIXES: readonly (readonly [RegExp, Partial<Profile>])[] = [
  [/toolChoice|function calling mode|function_calling_config/i, { forcedChoice: "never" }],
  [/response.?(mime.?type|schema)|JSON mode|JSON Schema|schema conversion/i, { structuredOutput: "never" }],
  // The only tool may be the one that stands for the response format.
  [/support tool use(?! in streaming)/i, { structuredOutput: "never" }],
  [/support tool use in streaming/i, { streams: false }],
];

/** `profile` without the features that a provider's error names. */
export function relaxProfile(profile: SdkProfile, refusal: string): SdkProfile {
  const fixes = FIXES.filter(([pattern]) => pattern.test(refusal)).map(([, fix]) => fix);
  return Object.assign({}, profile, fixProfile(profile, refusal), ...fixes);
}
