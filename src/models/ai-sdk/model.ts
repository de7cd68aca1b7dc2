// An AI SDK language model as a `Model`, with the retries and time limits of any other.
import { isDeepStrictEqual } from "node:util";
import { untilAborted } from "../../base/abort.ts";
import type { Fault, Path } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { textOf } from "../../log/messages.ts";
import type { Emit } from "../http/dialect.ts";
import type { HttpOptions } from "../http/options.ts";
import { relaxing } from "../http/relax.ts";
import { retrying } from "../http/retry.ts";
import { TimeLimits } from "../http/time-limits.ts";
import type { Model, ModelRequest, Reply, ReplyCall } from "../model.ts";
import { decodeWhole, StreamDecoder } from "./decode.ts";
import { type Encoded, encode } from "./encode.ts";
import { toModelError } from "./errors.ts";
import { profileOf, relaxProfile, type SdkProfile } from "./profile.ts";
import type { AiSdkModel, CallableModel, Metadata } from "./spec.ts";

export function isAiSdkModel(choice: unknown): choice is AiSdkModel {
  return isObject(choice) && typeof choice.specificationVersion === "string";
}

export function checkAiSdkModel({ specificationVersion: version, doStream }: AiSdkModel, path: Path): Fault[] {
  if (typeof doStream !== "function") return [{ path, message: "is an AI SDK model, but not a language model." }];
  if (version === "v3" || version === "v4") return [];
  return [{ path, message: `follows AI SDK specification ${version}. Use a release of its provider for v3 or v4.` }];
}

/** A model that the user has created. */
export function aiSdkModel(model: AiSdkModel): Model {
  const id = `${model.provider}:${model.modelId}`;
  const profile = profileOf(model.provider, model.modelId);
  return sdkModel({ id, endpoint: `ai-sdk:${id}`, profile, load: async () => model });
}

type Source = Pick<HttpOptions, "contextWindow" | "retries" | "timeouts"> & {
  id: string;
  endpoint: string;
  profile: SdkProfile;
  providerOptions?: Metadata;
  /** Removed from errors. */
  secrets?: readonly string[];
  /** Called before each request. */
  load(signal: AbortSignal): Promise<AiSdkModel>;
};

export function sdkModel(source: Source): Model {
  const { id, providerOptions, retries } = source;
  const userFacing = (error: unknown) => toModelError(id, error, source.secrets);
  const sendRelaxing = relaxing<SdkProfile, Encoded>({
    id,
    features: source.profile,
    relax: relaxProfile,
    isSame: (a, b) => a.stream === b.stream && isDeepStrictEqual(a.options, b.options),
  });

  async function generate(request: ModelRequest, on: Emit): Promise<Reply> {
    const { signal } = request;
    const model = await source.load(signal).catch((error) => Promise.reject(userFacing(error)));
    const version = model.specificationVersion;
    return sendRelaxing(
      {
        encode: (profile) => encode(request, { version, profile, providerOptions }, on),
        send: (encoded) =>
          retrying(() => attempt(model as CallableModel, encoded, request, on), { retries, signal, on }),
      },
      on,
    );
  }

  async function attempt(model: CallableModel, encoded: Encoded, request: ModelRequest, on: Emit): Promise<Reply> {
    const limits = new TimeLimits(request, source.timeouts);
    const ask = encoded.stream ? askStreamed : askWhole;
    const send = (emit: Emit) => ask(model, { ...encoded.options, abortSignal: limits.signal }, emit, limits);
    try {
      limits.signal.throwIfAborted();
      // This enforces the timeouts even if the provider ignores its signal.
      return await untilAborted(askRestoring(send, encoded, on), limits.signal);
    } catch (error) {
      throw userFacing(limits.signal.reason ?? error);
    } finally {
      limits.close();
    }
  }

  return {
    id,
    endpoint: source.endpoint,
    contextWindow: source.contextWindow ?? source.profile.contextWindow,
    acceptsUnsignedCalls: source.profile.unsignedCalls,
    generate,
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
    const progress = decoder.take(part) ? "content" : "nothing";
    limits.onProgress(part.type.startsWith("reasoning") ? "reasoning" : progress);
  }
  return decoder.finish();
}

/** Gives the reply as if the schemas had been sent unchanged. An answer that this may rewrite is held back until then. */
async function askRestoring(send: (on: Emit) => Promise<Reply>, encoded: Encoded, on: Emit): Promise<Reply> {
  const { restoreAnswer, restoreArguments } = encoded;
  const restored = (call: ReplyCall): ReplyCall => ({
    ...call,
    arguments: restoreArguments.get(call.name)?.(call.arguments) ?? call.arguments,
  });
  const reply = await send((delta) => {
    if (delta.type === "call") on({ ...delta, call: restored(delta.call) });
    else if (delta.type !== "text" || !restoreAnswer) on(delta);
  });
  const parts = reply.parts.map((part) => {
    if (part.type === "call") return restored(part);
    return part.type === "text" && restoreAnswer ? { ...part, text: restoreAnswer(part.text) } : part;
  });
  const text = restoreAnswer && textOf(parts);
  if (text) on({ type: "text", text });
  return { ...reply, parts };
}
