// Requests to an authorization server about a saved login: refreshing it and revoking it.
import { isDeepStrictEqual } from "node:util";
import {
  assertSecureTokenEndpoint,
  type FetchLike,
  OAuthError,
  refreshAuthorization,
  selectClientAuthMethod,
} from "@modelcontextprotocol/client";
import { type Login, updateLogin, withExpiry } from "./logins.ts";

const TIMEOUT_MS = 30_000;
/** The errors that do not mean that the login itself has ended. */
const TEMPORARY = ["server_error", "temporarily_unavailable", "too_many_requests"];

/** For every request to an authorization server. */
export const timedFetch: FetchLike = (url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) });

/**
 * The login that replaces `stale`, or `undefined` if it has ended. If another process has replaced it meanwhile, that
 * is used. Throws if the authorization server could not say.
 */
export async function refreshSaved(url: string, stale: Login): Promise<Login | undefined> {
  let current: Login | undefined;
  await updateLogin(url, async (saved) => {
    current = saved && isDeepStrictEqual(saved, stale) ? await refresh(saved) : saved;
    return current ?? saved;
  });
  return current;
}

async function refresh(login: Login): Promise<Login | undefined> {
  const { authorizationServer, metadata, resource, client, tokens } = login;
  if (!tokens.refresh_token) return undefined;
  try {
    const renewed = await refreshAuthorization(authorizationServer, {
      metadata,
      resource,
      clientInformation: client,
      refreshToken: tokens.refresh_token,
      fetchFn: timedFetch,
    });
    return { ...login, ...withExpiry({ scope: tokens.scope, ...renewed }) };
  } catch (error) {
    if (!(error instanceof OAuthError)) throw error;
    // The server's own words are left out, since they may quote the request.
    if (TEMPORARY.includes(error.code)) throw new Error(`the authorization server answered ${error.code}.`);
    return undefined;
  }
}

/** Asks the server to revoke the login's tokens (RFC 7009), which the SDK has no call for. Returns whether it did. */
export async function revoke({ metadata, client, tokens }: Login): Promise<boolean> {
  if (!metadata || !("revocation_endpoint" in metadata) || !metadata.revocation_endpoint) return false;
  const endpoint = assertSecureTokenEndpoint(String(metadata.revocation_endpoint));
  const { client_id, client_secret } = client;
  const method = selectClientAuthMethod(client, metadata.token_endpoint_auth_methods_supported ?? []);
  const isBasic = method === "client_secret_basic";
  const headers = isBasic ? { authorization: `Basic ${btoa(`${client_id}:${client_secret}`)}` } : undefined;
  const credentials = isBasic ? {} : { client_id, ...(client_secret && { client_secret }) };
  const revokeOne = async (token: string): Promise<boolean> => {
    const body = new URLSearchParams({ token, ...credentials });
    return (await timedFetch(endpoint, { method: "POST", headers, body, redirect: "manual" })).ok;
  };
  // Revoking a refresh token should end its access tokens too, but not every server does that.
  const [isRevoked = false] = await Promise.all(
    [tokens.refresh_token ?? [], tokens.access_token].flat().map(revokeOne),
  );
  return isRevoked;
}
