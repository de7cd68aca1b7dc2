import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { BylawError, throwFaults } from "../base/errors.ts";
import { fields, oneOf } from "../base/shape.ts";
import { v1Model } from "../models/qianfan/v1-models.ts";
import { anthropic } from "./apis/anthropic.ts";
import { API_KEY, type Api } from "./apis/api.ts";
import { openaiChat, openaiResponses } from "./apis/openai.ts";
import { qianfanV2 } from "./apis/qianfan.ts";
import type { QianfanAuth } from "./apis/qianfan-auth.ts";
import { qianfanV1 } from "./apis/qianfan-v1.ts";
import { deepseek, gemini, groq, mistral, ollama, openrouter } from "./apis/vendors.ts";
import { exchange, type LoopbackRequest, type ServerState } from "./exchange.ts";
import { play, type Script } from "./script.ts";

type Vendor = "ollama" | "gemini" | "deepseek" | "mistral" | "groq" | "openrouter";
type Provider = "openai" | "openai-chat" | "anthropic" | "qianfan" | "qianfan-v1" | Vendor;

const APIS: Record<Provider, (auth?: QianfanAuth) => Api> = {
  openai: openaiResponses,
  "openai-chat": () => openaiChat,
  anthropic: () => anthropic,
  qianfan: qianfanV2,
  "qianfan-v1": qianfanV1,
  ollama: () => ollama,
  gemini: () => gemini,
  deepseek: () => deepseek,
  mistral: () => mistral,
  groq: () => groq,
  openrouter: () => openrouter,
};

/** A provider, or `provider:id` to apply the request rules of one of its models. */
export type LoopbackModel = Provider | `${Provider}:${string}`;

export type LoopbackOptions = {
  /** Which Qianfan credentials go in `env`. By default `"key"` for v2 and `"iam"` for v1. */
  auth?: QianfanAuth;
  /** The script's calls are written as text. Qianfan v1 models without `functions` always do so. */
  toolCalls?: "text";
};

export type Loopback = {
  /** For the `model` option of `agent()`. Its `baseUrl` and `apiKey` also serve the provider's own SDK. */
  readonly model: { id: string; baseUrl: string; apiKey: string; toolCalls?: "text" };
  /** Variables that point `model.id` at this server, for a child process. */
  readonly env: Readonly<Record<string, string>>;
  /** Every request for a reply, refused or not. */
  readonly requests: readonly LoopbackRequest[];
  /** Every request for a Qianfan token. */
  readonly signIns: readonly LoopbackRequest[];
  /** Throws if a request was refused or found no step, a step is unused, or a step's function threw. */
  assertDone(): void;
  close(): Promise<void>;
};

const optionsShape = fields({ auth: oneOf("key", "iam", "oauth"), toolCalls: oneOf("text") });

/** Starts a server on 127.0.0.1 that plays a script in a provider's dialect, and refuses what that provider would. */
export async function loopback(model: LoopbackModel, script: Script, options: LoopbackOptions = {}): Promise<Loopback> {
  const [provider = ""] = model.split(":", 1);
  throwFaults([...oneOf(...Object.keys(APIS))(provider, ["provider"]), ...optionsShape(options, [])]);
  const { auth, ...modelOptions } = options;
  const api = APIS[provider as Provider](auth);
  const id = model.includes(":") ? model : `${model}:${api.defaultModel}`;
  const served = id.slice(provider.length + 1);
  const textCalls = options.toolCalls === "text" || (provider === "qianfan-v1" && !v1Model(served).functions);
  const state: ServerState = { api, served, player: play(script), textCalls, requests: [], signIns: [] };
  const server = createServer((request, response) =>
    exchange(state, request, response).catch(() => response.destroy()),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}${api.basePath}`;
  return {
    model: { id, baseUrl, apiKey: API_KEY, ...modelOptions },
    env: api.env(baseUrl),
    requests: state.requests,
    signIns: state.signIns,
    assertDone() {
      const refused = state.requests.find((request) => request.refused)?.refused;
      if (refused) throw new BylawError("script", `A request was refused. ${refused}`);
      state.player.assertDone();
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
