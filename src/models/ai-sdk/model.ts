// An AI SDK language model as a `Model`, with the retries and time limits of any other.
import type { Fault, Path } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import type { Emit } from "../http/dialect.ts";
import { retrying } from "../http/retry.ts";
import { TimeLimits } from "../http/time-limits.ts";
import type { Model, ModelRequest, Reply } from "../model.ts";
import { decodeWhole, StreamDecoder } from "./decode.ts";
import { encode } from "./encode.ts";
import { toModelError } from "./errors.ts";
import type { AiSdkModel, CallableModel } from "./spec.ts";

export function isAiSdkModel(choice: unknown): choice is AiSdkModel {
  return isObject(choice) && typeof choice.specificationVersion === "string";
}

export function checkAiSdkModel({ specificationVersion: version, doStream }: AiSdkModel, path: Path): Fault[] {
  if (typeof doStream !== "function") return [{ path, message: "is an AI SDK model, but not a language model." }];
  if (version === "v3" || version === "v4") return [];
  return [{ path, message: `follows AI SDK specification ${version}. Use a release of its provider for v3 or v4.` }];
}

export function aiSdkModel(model: AiSdkModel): Model {
  const id = `${model.provider}:${model.modelId}`;

  async function attempt(options: object, request: ModelRequest, on: Emit): Promise<Reply> {
    const limits = new TimeLimits(request);
    const ask = request.settings.stream === false ? askWhole : askStreamed;
    try {
      limits.signal.throwIfAborted();
      // The race enforces the timeouts even if the provider ignores its signal.
      const reply = ask(model as CallableModel, { ...options, abortSignal: limits.signal }, on, limits);
      return await Promise.race([reply, rejection(limits.signal)]);
    } catch (error) {
      throw toModelError(id, limits.signal.reason ?? error);
    } finally {
      limits.close();
    }
  }

  return {
    id,
    endpoint: `ai-sdk:${id}`,
    async generate(request, on) {
      const options = encode(request, model.specificationVersion, on);
      return retrying(() => attempt(options, request, on), { signal: request.signal, on });
    },
  };
}

async function askWhole(model: CallableModel, options: object, on: Emit, limits: TimeLimits): Promise<Reply> {
  const result = await model.doGenerate(options);
  limits.signal.throwIfAborted();
  return decodeWhole(result, on);
}

async function askStreamed(model: CallableModel, options: object, on: Emit, limits: TimeLimits): Promise<Reply> {
  const decoder = new StreamDecoder(on);
  for await (const part of (await model.doStream(options)).stream) {
    limits.signal.throwIfAborted();
    if (decoder.take(part)) limits.onContent();
  }
  return decoder.finish();
}

function rejection(signal: AbortSignal): Promise<never> {
  return new Promise((_resolve, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
}
