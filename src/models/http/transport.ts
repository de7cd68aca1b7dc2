// Sends HTTP requests. Neither transport follows redirects, which could leak the key to another host.
import type { Agent, ClientRequest, IncomingMessage } from "node:http";
import { IS_DENO, IS_WORKERD } from "../../base/runtime.ts";
import type { HttpRequest } from "./dialect.ts";

export type HttpResponse = {
  status: number;
  header(name: string): string | undefined;
  /** Hands the body to `take` piece by piece, until it ends or `take` returns true. */
  read(take: (text: string) => boolean): Promise<void>;
};

export type Transport = (request: HttpRequest, signal: AbortSignal) => Promise<HttpResponse>;

/** How long a connection may stay open after the reply's last event, and still be kept for the next request. */
const LINGER_MS = 1000;

const agents = new Map<string, Agent>();

/** `node:http` takes half the CPU of `fetch`, and has no time limits of its own. */
const nodeTransport: Transport = ({ method, url, headers, body }, signal) => {
  const http = process.getBuiltinModule(url.protocol === "https:" ? "node:https" : "node:http") as HttpModule;
  const pool = agents.get(url.protocol) ?? new http.Agent({ keepAlive: true, maxFreeSockets: 1024 });
  agents.set(url.protocol, pool);

  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    let outgoing: ClientRequest;
    let answered = false;
    const send = (agent: Agent | false): void => {
      outgoing = http.request(url, { method, headers, agent }, (incoming) => {
        answered = true;
        resolve(nodeResponse(incoming));
      });
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        const isStale = outgoing.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
        if (isStale && !answered && !signal.aborted) send(false);
        else reject(error);
      });
      outgoing.end(body);
    };
    send(pool);
    signal.addEventListener("abort", () => outgoing.destroy());
  });
};

/**
 * On workerd, `node:http` is a partial wrapper around `fetch`. On Deno 2.9, a request that is destroyed on a reused
 * connection never ends, and keeps the process alive.
 */
export const defaultTransport: Transport =
  IS_WORKERD || IS_DENO ? fetchTransport((url, init) => fetch(url, init)) : nodeTransport;

type HttpModule = typeof import("node:http");

function nodeResponse(incoming: IncomingMessage): HttpResponse {
  return {
    status: incoming.statusCode ?? 0,
    header: (name) => incoming.headers[name]?.toString(),
    read: (take) =>
      new Promise((resolve, reject) => {
        if (incoming.destroyed) return reject(incoming.errored);
        const onData = (text: string): void => {
          try {
            if (!take(text)) return;
            incoming.off("data", onData);
            linger(incoming);
            resolve();
          } catch (error) {
            incoming.off("data", onData).destroy();
            reject(error);
          }
        };
        incoming.setEncoding("utf8").on("data", onData).on("end", resolve).on("error", reject);
      }),
  };
}

function linger(incoming: IncomingMessage): void {
  if (incoming.complete) return;
  incoming.socket.unref();
  const timer = setTimeout(() => incoming.destroy(), LINGER_MS).unref();
  incoming.once("close", () => clearTimeout(timer));
}

export function fetchTransport(send: typeof fetch): Transport {
  return async ({ url, ...init }, signal) => {
    const response = await send(url.href, { ...init, signal, redirect: "manual" });
    return {
      status: response.status,
      header: (name) => response.headers.get(name) ?? undefined,
      async read(take) {
        for await (const text of response.body?.pipeThrough(new TextDecoderStream(), { signal }) ?? []) {
          if (take(text)) break;
        }
      },
    };
  };
}
