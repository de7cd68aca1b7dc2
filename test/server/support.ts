import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Validator } from "@cfworker/json-schema";
import { getRequestListener } from "@hono/node-server";
import { type AgentOptions, agent, tool } from "bylaw";
import { type ServerOptions, server, type Token } from "bylaw/server";
import { type Script, scripted } from "bylaw/testing";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import type { ErrorBody, RunDetail, RunStatus, StreamEvent } from "../../src/server/api.ts";
import { OPENAPI } from "../../src/server/runs/openapi.ts";

export const TOKENS: Token[] = [
  { role: "operator", name: "olga", token: "olga-secret" },
  { role: "caller", name: "ada", token: "ada-secret" },
  { role: "caller", name: "bob", token: "bob-secret" },
];

/** Reads the balance, then pays. */
export const paying = (amount: number) => ({ calls: [{ tool: "balance" }, { tool: "pay", args: { amount } }] });

/** A step of a script that waits until `open` is called, or the run is aborted. */
export function gate<T>(reply: T) {
  let open = (): void => {};
  let reach = (): void => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  const reached = new Promise<void>((resolve) => (reach = resolve));
  const step = async ({ signal }: { signal: AbortSignal }): Promise<T> => {
    reach();
    await Promise.race([opened, once(signal, "abort")]);
    signal.throwIfAborted();
    return reply;
  };
  return { step, open, reached };
}

/** Payments over 50 need approval, and those over 100 are denied. */
export function bank(script: Script, options: Partial<AgentOptions> = {}) {
  const paid: number[] = [];
  const model = scripted(script);
  const made = agent({
    name: "bank",
    model,
    tools: {
      balance: tool({ description: "The balance", readOnly: true, run: () => 100 }),
      pay: tool({
        description: "Pays",
        input: z.object({ amount: z.number() }),
        run: ({ amount }) => ({ receipt: paid.push(amount) }),
      }),
    },
    rules: [
      { id: "within-balance", on: "pay", require: 'args.amount <= last("balance")', message: "Too much." },
      { id: "large", on: "pay", when: "args.amount > 50", approve: true },
    ],
    ...options,
  } as AgentOptions);
  onTestFinished(() => made.close());
  return { agent: made, model, paid };
}

/** Serves an agent on a socket of its own until the test ends. */
export async function host(served: Parameters<typeof server>[0], options: ServerOptions = {}, address = "127.0.0.1") {
  const errors: unknown[] = [];
  const app = server(served, { onError: (error) => errors.push(error), ...options });
  const http = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(http.listen(0, address), "listening");
  onTestFinished(async () => {
    await app.close();
    http.close().closeAllConnections();
    expect(errors).toEqual([]);
  });
  const url = `http://${address}:${(http.address() as AddressInfo).port}`;
  return { app, url, errors, ...client(url), as: (name: string) => client(url, `${name}-secret`) };
}

export async function serveBank(script: Script, options: Partial<AgentOptions> = {}, serverOptions?: ServerOptions) {
  const made = bank(script, options);
  return { ...made, ...(await host(made.agent, serverOptions)) };
}

export type Answer<Body> = { status: number; headers: Headers; body: Body & Partial<ErrorBody> };

/** Every response that it gets is held to the OpenAPI document. */
export function client(url: string, token?: string) {
  async function send(path: string, init: RequestInit = {}): Promise<Response> {
    const headers = { ...(token && { authorization: `Bearer ${token}` }), ...init.headers };
    return fetch(url + path, { ...init, headers });
  }

  async function call<Body>(method: string, path: string, sent?: unknown): Promise<Answer<Body>> {
    const response = await send(path, { method, body: JSON.stringify(sent) });
    const body = (await response.json()) as Answer<Body>["body"];
    expectDocumented(method, path, response, body);
    return { status: response.status, headers: response.headers, body };
  }

  /** Opens a stream of events. `until` reads up to an event of a type, and `rest` to the end. */
  async function events(path: string, init: RequestInit = {}) {
    const leaving = new AbortController();
    const response = await send(path, { ...init, signal: leaving.signal });
    expect(response.status).toBe(200);
    const text = (response.body as ReadableStream<BufferSource>).pipeThrough(new TextDecoderStream());
    const reader = text.pipeThrough(new EventSourceParserStream()).getReader();
    async function until(type?: string): Promise<StreamEvent[]> {
      const read: StreamEvent[] = [];
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        const event = JSON.parse(next.value.data);
        expectDocumented(init.method ?? "GET", path, response, event);
        expect(next.value.id).toBe(event.seq?.toString());
        read.push(event);
        if (event.type === type) break;
      }
      return read;
    }
    return { until, rest: () => until(), leave: () => leaving.abort() };
  }

  const get = <Body = RunDetail>(path: string) => call<Body>("GET", path);
  const post = <Body = RunDetail>(path: string, body?: unknown) => call<Body>("POST", path, body);
  return {
    send,
    get,
    post,
    events,
    /** Starts a run, and waits for its pause or its end. */
    run: async (input = "Pay.", more: object = {}) => (await post("/api/runs", { input, wait: true, ...more })).body,
    start: async (input = "Pay.", more: object = {}) => (await post("/api/runs", { input, ...more })).body,
    async reaches(id: string, status: RunStatus): Promise<RunDetail> {
      await expect.poll(async () => (await get(`/api/runs/${id}`)).body.status, { timeout: 40_000 }).toBe(status);
      return (await get(`/api/runs/${id}`)).body;
    },
  };
}

export function logged(events: readonly StreamEvent[]): StreamEvent[] {
  return events.filter((event) => "seq" in event);
}

export function textIn(events: readonly StreamEvent[]): string {
  return events.map((event) => (event.type === "text.delta" ? event.text : "")).join("");
}

type Described = Record<string, { responses: Record<number, { content?: Record<string, { schema: object }> }> }>;
const validators = new Map<object, Validator>();

function expectDocumented(method: string, path: string, { status, headers }: Response, body: unknown): void {
  const route = path
    .replace(/\?.*/, "")
    .replace(/(?<=^\/api\/(runs|chat)\/)[^/]+/, "{id}")
    .replace(/(?<=questions\/).+/, "{question}");
  const operation = (OPENAPI.paths as unknown as Record<string, Described>)[route]?.[method.toLowerCase()];
  const schema = operation?.responses[status]?.content?.[headers.get("content-type") ?? ""]?.schema;
  if (!schema) throw new Error(`${method} ${route} gave an undocumented ${status}: ${JSON.stringify(body)}`);
  const validator =
    validators.get(schema) ?? new Validator(structuredClone({ ...schema, components: OPENAPI.components }), "2020-12");
  validators.set(schema, validator);
  expect(validator.validate(body).errors).toEqual([]);
}
