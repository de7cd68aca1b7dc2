// A gateway on a real socket, and the official clients behind one face.
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import Anthropic from "@anthropic-ai/sdk";
import { getRequestListener } from "@hono/node-server";
import { type AgentOptions, agent, type RunEvent } from "bylaw";
import { type ServerOptions, server } from "bylaw/server";
import { type LoopbackModel, loopback, type Script } from "bylaw/testing";
import OpenAI from "openai";
import { onTestFinished, vi } from "vitest";

export async function listen(handler: RequestListener): Promise<string> {
  const http = createServer(handler);
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void http.close().closeAllConnections());
  return `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
}

export async function serve(options: object, serverOptions: ServerOptions = {}) {
  const events: RunEvent[] = [];
  const served = agent({ ...(options as AgentOptions), onEvent: (event) => events.push(event) });
  const app = server(served, serverOptions);
  onTestFinished(() => app.close().then(() => served.close()));
  const url = await listen(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  const results = () => events.flatMap((event) => (event.type === "run.ended" ? [event.result] : []));
  return { url, app, events, results };
}

export const ACCEPT = JSON.stringify({ acceptable: true, principle: null, critique: null });
export const reject = (critique: string) => JSON.stringify({ acceptable: false, principle: null, critique });

export async function upstream(model: LoopbackModel, script: Script) {
  const started = await loopback(model, script);
  onTestFinished(() => started.close());
  return started;
}

export type Spec = { name: string; description: string; parameters: Record<string, unknown> };
export type Call = { id: string; name: string; args: Record<string, unknown> };
export type Said = { text: string; calls: Call[]; stop: string | null | undefined; raw: unknown };

/** A conversation, kept as that API's users keep it. */
export type Client = {
  history: unknown[];
  say(text: string): void;
  ask(extra?: object): Promise<Said>;
  answer(results: [Call, string][]): void;
};

export type Setup = { url: string; stream?: boolean; tools?: Spec[]; apiKey?: string; maxRetries?: number };

const openai = ({ url, apiKey = "unused", maxRetries = 0 }: Setup) =>
  new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries });

function chat(setup: Setup, legacy = false): Client {
  const { completions } = openai(setup).chat;
  const messages: OpenAI.ChatCompletionMessageParam[] = [];
  const tools = setup.tools?.map((spec) => ({ type: "function" as const, function: spec }));
  return {
    history: messages,
    say: (content) => messages.push({ role: "user", content }),
    async ask(extra) {
      const body = { model: "any", messages, ...(legacy ? { functions: setup.tools } : { tools }), ...extra };
      const raw = await (setup.stream ? completions.stream(body).finalChatCompletion() : completions.create(body));
      const [{ message, finish_reason }] = raw.choices as [OpenAI.ChatCompletion.Choice];
      messages.push(message);
      const made = message.function_call
        ? [{ id: "", function: message.function_call }]
        : (message.tool_calls ?? []).filter((call) => call.type === "function");
      const calls = made.map(({ id, function: f }) => ({ id, name: f.name, args: JSON.parse(f.arguments) }));
      return { text: message.content ?? "", calls, stop: finish_reason, raw };
    },
    answer(results) {
      for (const [{ id, name }, content] of results) {
        messages.push(legacy ? { role: "function", name, content } : { role: "tool", tool_call_id: id, content });
      }
    },
  };
}

function responses(setup: Setup): Client {
  const api = openai(setup).responses;
  const input: OpenAI.Responses.ResponseInput = [];
  const tools = setup.tools?.map((spec) => ({ type: "function" as const, strict: false, ...spec }));
  return {
    history: input,
    say: (content) => input.push({ role: "user", content }),
    async ask(extra) {
      const body = { model: "any", input, tools, ...extra };
      const raw = await (setup.stream ? api.stream(body).finalResponse() : api.create(body));
      input.push(...(raw.output as OpenAI.Responses.ResponseInput));
      const calls = raw.output.flatMap((item) =>
        item.type === "function_call" ? [{ id: item.call_id, name: item.name, args: JSON.parse(item.arguments) }] : [],
      );
      return { text: raw.output_text, calls, stop: raw.incomplete_details?.reason ?? raw.status, raw };
    },
    answer(results) {
      for (const [{ id }, output] of results) input.push({ type: "function_call_output", call_id: id, output });
    },
  };
}

function messages({ url, stream, tools: specs, apiKey = "unused", maxRetries = 0 }: Setup): Client {
  const api = new Anthropic({ baseURL: url, apiKey, maxRetries }).messages;
  const history: Anthropic.MessageParam[] = [];
  const tools = specs?.map(({ parameters, ...spec }) => ({
    ...spec,
    input_schema: { ...parameters, type: "object" as const },
  }));
  return {
    history,
    say: (content) => history.push({ role: "user", content }),
    async ask(extra) {
      const body = { model: "any", max_tokens: 4096, messages: history, tools, ...extra };
      const raw = await (stream ? api.stream(body).finalMessage() : api.create(body));
      history.push({ role: "assistant", content: raw.content });
      const calls = raw.content.flatMap((block) =>
        block.type === "tool_use" ? [{ id: block.id, name: block.name, args: block.input as Call["args"] }] : [],
      );
      const text = raw.content.map((block) => (block.type === "text" ? block.text : "")).join("");
      return { text, calls, stop: raw.stop_reason, raw };
    },
    answer(results) {
      const content = results.map(([{ id }, content]) => ({ type: "tool_result" as const, tool_use_id: id, content }));
      history.push({ role: "user", content });
    },
  };
}

export const CLIENTS = { chat, functions: (setup: Setup) => chat(setup, true), responses, messages };

/** Each API, whole and through its SDK's stream helper. */
export const FORMS = Object.entries(CLIENTS).flatMap(([api, connect]) =>
  [false, true].map((stream) => ({
    api,
    stream,
    name: `${api}, ${stream ? "streamed" : "whole"}`,
    connect: (setup: Setup) => connect({ ...setup, stream }),
  })),
);

export type Handlers = Record<string, (args: Call["args"]) => unknown>;

/** The loop that people write by hand: it runs whatever it is sent. */
export async function handLoop(client: Client, question: string, handlers: Handlers) {
  const received: [name: string, args: Call["args"]][] = [];
  const replies: Said[] = [];
  client.say(question);
  while (true) {
    const said = await client.ask();
    replies.push(said);
    if (said.calls.length === 0) return { text: said.text, received, replies };
    for (const { name, args } of said.calls) received.push([name, args]);
    client.answer(said.calls.map((call) => [call, JSON.stringify(handlers[call.name]?.(call.args) ?? null)]));
  }
}

export function spec(name: string, properties: Record<string, object> = {}): Spec {
  return { name, description: name, parameters: { type: "object", properties, required: Object.keys(properties) } };
}

/** What an agent file's `schemas:` gives. */
export function declared(...specs: Spec[]) {
  return Object.fromEntries(
    specs.map(({ name, description, parameters }) => [name, { description, input: parameters, run: null }]),
  );
}

export const call = (tool: string, args: Record<string, string | number> = {}) => ({ tool, args });

export function post(url: string, body: unknown, init: RequestInit = {}): Promise<Response> {
  return fetch(url, { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body), ...init });
}

/** An operator at the Run API. */
export function inbox(url: string, token = "unused") {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const paused = async () => (await (await fetch(`${url}/api/runs?status=paused`, { headers })).json()).runs;
  const decide = (run: string, decisions: object) =>
    post(`${url}/api/runs/${run}/decisions`, { decisions }, { headers });
  const hasApproval = ({ pending }) => pending.some(({ kind }) => kind === "approval");
  const next = () => vi.waitUntil(async () => (await paused()).find(hasApproval), { timeout: 20_000, interval: 10 });
  /** Waits for an approval, and decides all that its run has pending. */
  const settle = async (decision: object) => {
    const run = await next();
    const response = await decide(run.id, Object.fromEntries(run.pending.map(({ call }) => [call, decision])));
    if (!response.ok) throw new Error(await response.text());
    return run;
  };
  return { paused, decide, next, settle };
}

/** The least request of each API. */
export const ENDPOINTS = [
  { path: "/v1/chat/completions", body: { model: "any", messages: [{ role: "user", content: "Hi" }] } },
  { path: "/v1/responses", body: { model: "any", input: "Hi" } },
  { path: "/v1/messages", body: { model: "any", max_tokens: 100, messages: [{ role: "user", content: "Hi" }] } },
];
