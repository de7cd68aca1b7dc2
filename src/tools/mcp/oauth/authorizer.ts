// Sends a server's requests with its saved login, and refreshes that. The SDK's own provider is not used for this: it
// refreshes once for each concurrent request, which spends a rotating token, and it starts a new login when that fails.
import { computeScopeUnion, extractWWWAuthenticateParams } from "@modelcontextprotocol/client";
import type { Remote } from "../address.ts";
import { type Login, readLogin } from "./logins.ts";
import { refreshSaved } from "./tokens.ts";

/** What a server says of the login that it wants. */
export type Challenge = { resourceMetadataUrl?: URL; scope?: string };

/** A request was refused, or was not sent, for want of a login. So it did not run. */
export class LoginError extends Error {
  override name = "LoginError";
  readonly problem: "missing" | "ended" | "scope" | "refresh_failed";
  readonly challenge: Challenge;

  constructor(problem: LoginError["problem"], challenge: Challenge, options?: ErrorOptions) {
    super(problem, options);
    this.problem = problem;
    this.challenge = challenge;
  }
}

/** How many recent tokens are hidden. A server can quote only one that it has been sent. */
const TOKENS_KEPT = 8;
/** Hiding shorter text would garble messages. */
const SHORTEST_TOKEN = 8;

export class Authorizer {
  readonly #remote: Remote;
  #sent: string[] = [];
  /** Refreshes in progress, by the access token that each replaces. */
  readonly #refreshing = new Map<string, Promise<Login | undefined>>();

  constructor(remote: Remote) {
    this.#remote = remote;
  }

  /**
   * A 401 means that the request did not run, so it is sent once more after a refresh. The login is read for each
   * request, so another process's refresh, login or logout applies at once. The SDK's transports keep `url` within the
   * server's origin, also through redirects. Once `cancelled` has fired, the request is no longer sent.
   */
  async fetch(url: string | URL, init: RequestInit, cancelled?: AbortSignal): Promise<Response> {
    // A header that the user gave takes the place of a login.
    if (new Headers(this.#remote.headers).has("authorization")) return fetch(url, init);
    const saved = await readLogin(this.#remote.url);
    // The DELETE that ends a session gets no refresh, since the process may exit in the middle of it.
    if (init.method === "DELETE") return this.#send(url, init, saved);

    const hasExpired = saved !== undefined && (saved.expiresAt ?? Infinity) <= Date.now();
    let login = hasExpired ? await this.#refresh(saved) : saved;
    cancelled?.throwIfAborted();
    let response = await this.#send(url, init, login);
    if (response.status === 401 && login && !hasExpired) {
      await discard(response);
      login = await this.#refresh(login);
      cancelled?.throwIfAborted();
      response = await this.#send(url, init, login);
    }
    const error = this.#errorIn(response, saved);
    if (!error) return response;
    await discard(response);
    throw error;
  }

  hideTokens(text: string): string {
    return this.#sent.reduce((hidden, token) => hidden.replaceAll(token, "[hidden]"), text);
  }

  #send(url: string | URL, init: RequestInit, login: Login | undefined): Promise<Response> {
    if (!login) return fetch(url, init);
    const token = login.tokens.access_token;
    if (token.length >= SHORTEST_TOKEN && !this.#sent.includes(token)) {
      this.#sent = [...this.#sent, token].slice(-TOKENS_KEPT);
    }
    const headers = new Headers(init.headers);
    headers.set("authorization", `Bearer ${token}`);
    return fetch(url, { ...init, headers });
  }

  /** Concurrent requests share one refresh. */
  #refresh(stale: Login): Promise<Login | undefined> {
    const token = stale.tokens.access_token;
    const refreshing =
      this.#refreshing.get(token) ??
      refreshSaved(this.#remote.url, stale)
        .catch((cause) => Promise.reject(new LoginError("refresh_failed", {}, { cause })))
        .finally(() => this.#refreshing.delete(token));
    this.#refreshing.set(token, refreshing);
    return refreshing;
  }

  #errorIn(response: Response, saved: Login | undefined): LoginError | undefined {
    const { resourceMetadataUrl, scope, error } = extractWWWAuthenticateParams(response);
    if (response.status === 403 && error === "insufficient_scope") {
      return new LoginError("scope", { resourceMetadataUrl, scope: computeScopeUnion(saved?.tokens.scope, scope) });
    }
    if (response.status !== 401) return undefined;
    // With no sign of OAuth, the likelier cause is a wrong key in the headers.
    const { headers = {}, oauth } = this.#remote;
    if (!saved && !oauth && !resourceMetadataUrl && Object.keys(headers).length > 0) return undefined;
    return new LoginError(saved ? "ended" : "missing", { resourceMetadataUrl, scope });
  }
}

/** Frees the connection. A body that breaks off must not hide the status that came before it. */
async function discard(response: Response): Promise<void> {
  await response.body?.cancel().catch(() => {});
}
