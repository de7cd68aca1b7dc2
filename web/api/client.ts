// Requests to the Run API, which also track whether the server is reachable.
import { EventSourceParserStream } from "eventsource-parser/stream";
import type { ErrorBody, StreamEvent } from "../../src/server/api.ts";
import { Cell } from "../cell.ts";
import { chosenAgent } from "../route.ts";

const TOKEN_KEY = "bylaw.token";
/** The server sends something at least every 15 s, so a longer silence is a dead connection. */
const SILENCE_MS = 40_000;
/** The API's own message gives the run's id, which tells a person nothing. */
const NO_SUCH_RUN = "This agent has no such run. It may have been deleted, or not kept once it ended.";

export const isOnline = new Cell(true);
export const needsToken = new Cell(false);

/** `status` is 0 if no answer came. */
export class ApiError extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, { code, message }: ErrorBody["error"]) {
    super(code === "run_not_found" ? NO_SUCH_RUN : message);
    this.status = status;
    this.code = code;
  }
}

/** Whether asking again would get the same refusal. */
export function isPermanent(error: unknown): boolean {
  return error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 429;
}

export function isUnreachable(error: unknown): boolean {
  return error instanceof ApiError && error.status === 0;
}

/** The token lasts as long as the tab, and is sent in a header only. */
export function setToken(token: string | undefined): void {
  if (token === undefined) sessionStorage.removeItem(TOKEN_KEY);
  else sessionStorage.setItem(TOKEN_KEY, token);
  needsToken.set(token === undefined);
}

export function runPath(id: string): string {
  return `runs/${encodeURIComponent(id)}`;
}

/** Reads a run without the earlier messages of a gateway's conversation, which no page needs from there. */
export function detailPath(id: string): string {
  return `${runPath(id)}?history=stored`;
}

type Options = { body?: object; signal?: AbortSignal; token?: string };

/** A POST if there is a `body`. Throws an `ApiError`. */
export async function request<T>(path: string, options: Options = {}): Promise<T> {
  const signal = eitherSignal(options.signal, AbortSignal.timeout(SILENCE_MS));
  return (await send(path, { ...options, signal })).json();
}

/** Resolves once the server has accepted the request. The events end in an error if the connection is lost. */
export async function stream(path: string, options: Options): Promise<AsyncGenerator<StreamEvent, void>> {
  const dead = new AbortController();
  const { body } = await send(path, { ...options, signal: eitherSignal(options.signal, dead.signal) });
  return eventsIn(body, () => dead.abort());
}

async function* eventsIn(body: Response["body"], close: () => void): AsyncGenerator<StreamEvent, void> {
  if (!body) return;
  let watchdog: number | undefined;
  const resetWatchdog = (): void => {
    clearTimeout(watchdog);
    watchdog = setTimeout(close, SILENCE_MS);
  };
  const parser = new EventSourceParserStream({ onComment: resetWatchdog });
  const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(parser).getReader();
  try {
    while (true) {
      resetWatchdog();
      const { done, value } = await reader.read();
      if (done) return;
      yield JSON.parse(value.data);
    }
  } finally {
    clearTimeout(watchdog);
    close();
  }
}

async function send(path: string, { body, signal, token }: Options): Promise<Response> {
  const bearer = token ?? sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(urlOf(path), {
    method: body ? "POST" : "GET",
    headers: {
      ...(bearer && { authorization: `Bearer ${bearer}` }),
      ...(body && { "content-type": "application/json" }),
    },
    body: body && JSON.stringify(body),
    signal,
  }).catch((error: Error) => {
    throw error.name === "AbortError" ? error : unreachable();
  });
  // A failure without the API's error body comes from a proxy whose server is down.
  const refusal: Partial<ErrorBody> | undefined = response.ok ? undefined : await response.json().catch(() => ({}));
  if (refusal && !refusal.error) throw unreachable();
  isOnline.set(true);
  if (response.status === 401) setToken(undefined);
  if (refusal?.error) throw new ApiError(response.status, refusal.error);
  return response;
}

/** Every request names the page's agent. The routes that are the whole server's ignore that. */
function urlOf(path: string): URL {
  const url = new URL(`api/${path}`, location.href);
  const agent = chosenAgent();
  if (agent) url.searchParams.set("agent", agent);
  return url;
}

function unreachable(): ApiError {
  isOnline.set(false);
  return new ApiError(0, { code: "unreachable", message: "The server cannot be reached." });
}

function eitherSignal(given: AbortSignal | undefined, own: AbortSignal): AbortSignal {
  return given ? AbortSignal.any([given, own]) : own;
}
