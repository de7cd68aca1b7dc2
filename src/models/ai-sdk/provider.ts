// Models that name a provider package. The package is found when the model is created, and loaded on first use.
import { untilAborted } from "../../base/abort.ts";
import { type Path, throwFaults } from "../../base/errors.ts";
import { fingerprint } from "../../base/hash.ts";
import { isObject } from "../../base/json.ts";
import type { HostedOptions } from "../hosted.ts";
import { ModelError } from "../model.ts";
import type { Provider } from "../provider.ts";
import { overridden } from "../wire/profile.ts";
import { checkAiSdkModel, isAiSdkModel, sdkModel } from "./model.ts";
import { type PackageOptions, packageOptions } from "./options.ts";
import { findPackage, loadFactory } from "./package.ts";
import { profileOf } from "./profile.ts";
import type { AiSdkModel } from "./spec.ts";

/** Where the package is looked for, if not in the working folder. An agent file sets it to its own. */
export const FOLDER = Symbol("folder");

type Options = HostedOptions & PackageOptions & { [FOLDER]?: string };
type Settings = Record<string, unknown>;

export function packageProvider(specifier: string): Provider<Options> {
  const find = (options: Options, path: Path): string => findPackage(specifier, options[FOLDER] ?? ".", path);
  return {
    options: packageOptions,
    unknownOptionHint: 'The settings of the package itself go under "options".',
    async verify(options, path) {
      await loadFactory(specifier, find(options, path), path);
    },
    create(name, options, path) {
      const url = find(options, path);
      const settings = settingsOf(options);
      const profile = profileOf(specifier, name);
      const load = async (): Promise<AiSdkModel> => {
        const factory = await loadFactory(specifier, url, path);
        return modelOf(factory(settings), name, options.api);
      };
      let loaded: AiSdkModel | undefined;
      return sdkModel({
        ...options,
        endpoint: `ai-sdk:${options.id}:${fingerprint([options.api, placeOf(settings)])}`,
        profile: { ...profile, ...overridden(profile, options.profile) },
        secrets: secretsIn([settings, options.providerOptions]),
        load: async (signal) => (loaded ??= await untilAborted(load(), signal)),
      });
    },
  };
}

/** The options that every hosted model takes are passed on under the AI SDK's names. */
function settingsOf({ options, baseUrl, apiKey, headers, fetch }: Options): Settings {
  const shared = Object.entries({ baseURL: baseUrl, apiKey: apiKey?.trim(), headers, fetch });
  return { ...options, ...Object.fromEntries(shared.filter(([, value]) => value !== undefined)) };
}

function modelOf(provider: unknown, name: string, api = "languageModel"): AiSdkModel {
  const method: unknown = Object(provider)[api];
  const model: unknown = typeof method === "function" && method.call(provider, name);
  if (!isAiSdkModel(model))
    throw new ModelError("bad_request", `The provider has no model method "${api}". Check api.`);
  throwFaults(checkAiSdkModel(model, []));
  return model;
}

/** The settings that say which server is asked. One server's reasoning is of no use to another. */
function placeOf({ baseURL, region, location, project, resourceName }: Settings): unknown[] {
  return [String(baseURL).replace(/\?.*/, ""), region, location, project, resourceName];
}

const SECRET_NAME = /auth(orization)?$|key|token|secret|password|cookie|sig/i;

/** Credentials in plain settings, at any depth, and in URLs. */
function secretsIn(value: unknown, name = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((each) => secretsIn(each, name));
  if (isObject(value) && value.constructor === Object) {
    return Object.entries(value).flatMap(([key, each]) => secretsIn(each, key));
  }
  if (typeof value !== "string") return [];
  if (SECRET_NAME.test(name)) return [value.trim().replace(/^(Bearer|Basic) /i, "")];
  if (!URL.canParse(value)) return [];
  const { password, searchParams } = new URL(value);
  return [password, ...secretsIn(Object.fromEntries(searchParams))];
}
