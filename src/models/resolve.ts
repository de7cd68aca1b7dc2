// Turns the `model` option into a `Model`.
import { DefinitionError, type Fault, type Path, throwFaults } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { fields, kind, oneOf, text } from "../base/shape.ts";
import { didYouMean } from "../base/text.ts";
import { aiSdkModel, checkAiSdkModel, isAiSdkModel } from "./ai-sdk/model.ts";
import { explainPackageId, parsePackageId, suggestPackage } from "./ai-sdk/names.ts";
import type { PackageOptions } from "./ai-sdk/options.ts";
import { packageProvider } from "./ai-sdk/provider.ts";
import type { AiSdkModel } from "./ai-sdk/spec.ts";
import { type HostedOptions, hosted } from "./hosted.ts";
import { type LocalOptions, local } from "./local/index.ts";
import type { Model } from "./model.ts";
import type { Provider } from "./provider.ts";
import { qianfan, qianfanV1 } from "./qianfan/index.ts";
import { withTextCalls } from "./text-calls/index.ts";

export type ModelOptions = {
  /** `provider:id`. The provider may be an AI SDK package, as in `@ai-sdk/google:gemini-3-flash`. */
  id: string;
  /** For a model without native tool calls: the prompt describes the tools, and the model writes its calls as text. */
  toolCalls?: "text";
} & HostedOptions &
  LocalOptions &
  PackageOptions;

export type ModelChoice = string | ModelOptions | Model | AiSdkModel;

const PROVIDERS: Readonly<Record<string, Provider<ModelOptions>>> = {
  ...hosted,
  qianfan,
  "qianfan-v1": qianfanV1,
  local,
};

const choiceShape = kind('"provider:id", options with an id, or a model', isObject);

/** Checks the option's form. Missing keys are reported by `resolveModel`. */
export function checkModel(choice: unknown, path: Path): Fault[] {
  if (typeof choice === "string") return checkId(choice, path);
  if (!isObject(choice)) return choiceShape(choice, path);
  if (isAiSdkModel(choice)) return checkAiSdkModel(choice, path);
  if (isModel(choice)) return text(choice.id, [...path, "id"]);
  if (typeof choice.id !== "string") return [{ path, message: 'needs an "id", such as "openai:gpt-5.5".' }];
  const { provider } = parseId(choice.id);
  if (!provider) return checkId(choice.id, [...path, "id"]);
  const known = { id: text, toolCalls: oneOf("text"), ...provider.options };
  const hint = provider.unknownOptionHint;
  return fields(known)(choice, path).map((fault) =>
    hint && fault.atKey && fault.path.length === path.length + 1
      ? { ...fault, message: `${fault.message} ${hint}` }
      : fault,
  );
}

/** The faults that only loading a model's package can show. A choice that fails `checkModel` has none. */
export async function verifyModel(choice: unknown, path: Path): Promise<Fault[]> {
  const options = typeof choice === "string" ? { id: choice } : choice;
  if (checkModel(choice, path).length > 0 || isAiSdkModel(choice) || isModel(choice)) return [];
  try {
    await parseId((options as ModelOptions).id).provider?.verify?.(options as ModelOptions, path);
    return [];
  } catch (error) {
    if (error instanceof DefinitionError) return [...error.faults];
    throw error;
  }
}

/** Reads keys and base URLs from the environment, and throws a `DefinitionError` if one is missing. */
export function resolveModel(choice: ModelChoice, path: Path): Model {
  throwFaults(checkModel(choice, path));
  if (isAiSdkModel(choice)) return aiSdkModel(choice);
  if (isModel(choice)) return choice;
  const options: ModelOptions = typeof choice === "string" ? { id: choice } : choice;
  const { provider, name } = parseId(options.id);
  if (!provider) throw new DefinitionError(checkId(options.id, path));
  const model = provider.create(name, options, path);
  return options.toolCalls === "text" ? withTextCalls(model) : model;
}

function isModel(choice: unknown): choice is Model {
  return isObject(choice) && typeof choice.generate === "function";
}

/** A name may hold colons of its own, as in `ollama:qwen3:8b`. */
function parseId(id: string): { prefix: string; name: string; provider?: Provider<ModelOptions> } {
  const named = parsePackageId(id);
  if (named) return { prefix: named.specifier, name: named.name, provider: packageProvider(named.specifier) };
  const [prefix = "", ...rest] = id.split(":");
  const name = rest.join(":").trim();
  return { prefix, name, provider: name && Object.hasOwn(PROVIDERS, prefix) ? PROVIDERS[prefix] : undefined };
}

function checkId(id: string, path: Path): Fault[] {
  const { prefix, name, provider } = parseId(id);
  if (provider) return [];
  const known = Object.keys(PROVIDERS);
  const list = ` The providers are ${known.join(", ")}, and AI SDK packages such as @ai-sdk/azure.`;
  const message = name
    ? `unknown provider ${JSON.stringify(prefix)}.${suggestPackage(prefix) || didYouMean(prefix, known) || list}`
    : `${JSON.stringify(id)} must be "provider:id", such as "openai:gpt-5.5".${list}`;
  return [{ path, message: explainPackageId(id) ?? message }];
}
