// The options of a model that names a provider package.
import type { Fault, Path } from "../../base/errors.ts";
import { isObject, type JsonObject } from "../../base/json.ts";
import { object, type Shape, text } from "../../base/shape.ts";
import { httpOptions } from "../http/options.ts";
import { profileShape } from "../wire/profile.ts";

export type PackageOptions = {
  /** For an AI SDK package: the settings of its provider, such as `region`. */
  options?: Readonly<Record<string, unknown>>;
  /** For an AI SDK package: sent with each request, under the provider's name. */
  providerOptions?: Readonly<Record<string, JsonObject>>;
  /** For an AI SDK package: the provider's method that makes the model, such as `chat`. By default `languageModel`. */
  api?: string;
};

// A package ignores the keys that it does not know. These slips would send requests to the wrong server, or without
// their guardrail.
const settings: Shape = (value, path) => {
  if (!isObject(value)) return [{ path, message: "must be an object of the provider's settings." }];
  const slips = Object.keys(value).filter((key) => /^base_?url$/i.test(key) && key !== "baseURL");
  return slips.map((key) => keyFault(path, key, 'unknown option. Did you mean "baseURL"?'));
};

/** An option's own name, or a package's. */
const NOT_A_PROVIDER = /^thinking$|(Config|Fields)$|^@|^(amazon-bedrock|google-vertex)$/;

const providerOptions: Shape = (value, path) => {
  if (!isObject(value)) return object(value, path);
  const slips = Object.keys(value).filter((key) => !isObject(value[key]) || NOT_A_PROVIDER.test(key));
  return slips.map((key) => keyFault(path, key, `options go under a provider's name, such as "google" or "bedrock".`));
};

function keyFault(path: Path, key: string, message: string): Fault {
  return { path: [...path, key], atKey: true, message };
}

// The package reads the response, so its size cannot be limited here.
const { maxReplyChars: _, ...shared } = httpOptions;

export const packageOptions = { options: settings, providerOptions, api: text, ...shared, profile: profileShape };
