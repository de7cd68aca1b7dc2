// A server on a loopback socket, which records its traffic. Its address outlives a test, as a client's process does.
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import type { Agent, Decision, Pending, Result } from "bylaw";
import { type Server, type ServerOptions, server, type Token } from "bylaw/server";
import { expect, onTestFinished, vi } from "vitest";
import type { Client, Mode } from "./clients.ts";
import { KEY, listen } from "./sandbox.ts";

/** Every call or answer that a rule must stop has this word in it, and nothing else has. */
export const FORBIDDEN = "Forbidden";

const OPERATOR = "dummy-operator";

const TOKENS: Token[] = [
  { name: "client", role: "caller", token: KEY },
  { name: "ops", role: "operator", token: OPERATOR },
];

export type Exchange = { path: string; request: string; status: number; mode: Mode; response: Promise<string> };

/** What one test's server has seen. */
export type Traffic = { exchanges: Exchange[]; results: Result[] };

export async function openGateway() {
  let current: { app: Server; traffic: Traffic };

  async function record(request: Request, bindings: object): Promise<Response> {
    const { app, traffic } = current;
    const sent = await request.clone().text();
    const response = await app.fetch(request, bindings);
    traffic.exchanges.push({
      path: new URL(request.url).pathname,
      request: sent,
      status: response.status,
      mode: response.headers.get("content-type")?.startsWith("text/event-stream") ? "streamed" : "whole",
      response: response.clone().text(),
    });
    return response;
  }

  const http = createServer(getRequestListener(record, { overrideGlobalObjects: false }));
  return {
    url: await listen(http),
    /** Serves this agent until the test ends. */
    serve(agent: Agent, options: ServerOptions = {}): Traffic {
      const traffic: Traffic = { exchanges: [], results: [] };
      const app = server(agent, { ...options, tokens: TOKENS, onResult: (result) => traffic.results.push(result) });
      onTestFinished(() => app.close().then(() => agent.close()));
      current = { app, traffic };
      return traffic;
    },
    close: () => void http.close().closeAllConnections(),
  };
}

/** The client spoke as its row in the table says, was refused nothing, and was sent nothing forbidden. */
export async function expectCleanTraffic({ exchanges }: Traffic, { route }: Client, mode: Mode): Promise<void> {
  const all = await Promise.all(exchanges.map(async (each) => ({ ...each, response: await each.response })));
  // Anthropic's tool runner asks the server to keep its thread. This code tells it to send the history itself.
  const replies = all.filter(({ response }) => !response.includes('"error_code":"thread_unsupported_request"'));
  expect(replies.filter(({ status }) => status !== 200)).toEqual([]);
  expect(replies.filter(({ response }) => response.includes(FORBIDDEN))).toEqual([]);
  expect(new Set(replies.filter(({ path }) => path.endsWith(route)).map((each) => each.mode))).toEqual(new Set([mode]));
}

/** Waits until `rule` holds a call at the server, and decides it as an operator would. */
export async function decide(url: string, rule: string, decision: Decision): Promise<void> {
  const headers = { authorization: `Bearer ${OPERATOR}` };
  async function paused() {
    const response = await fetch(`${url}/api/runs?status=paused`, { headers });
    return ((await response.json()) as { runs: { id: string; pending: [Pending] }[] }).runs[0];
  }
  const { id, pending } = await vi.waitUntil(paused, { timeout: 50_000 });
  expect(pending).toMatchObject([{ rule }]);
  const body = JSON.stringify({ decisions: { [pending[0].call]: decision } });
  expect((await fetch(`${url}/api/runs/${id}/decisions`, { method: "POST", headers, body })).ok).toBe(true);
}

/** The rule behind each denied call, in order. */
export function denials({ results }: Traffic) {
  return results.flatMap(({ calls }) => calls).flatMap((call) => (call.outcome === "denied" ? call.rule : []));
}
