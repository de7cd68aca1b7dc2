// Logging in to a server with a browser, and out again. Only the command line does this: a run never does.
import {
  type AuthorizationServerMetadata,
  auth,
  isSpecType,
  type OAuthClientInformationMixed,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
} from "@modelcontextprotocol/client";
import { untilAborted } from "../../../base/abort.ts";
import { BylawError } from "../../../base/errors.ts";
import type { OAuthSettings, Remote } from "../address.ts";
import { explain } from "../failure.ts";
import type { Challenge } from "./authorizer.ts";
import { type Callback, listenForCallback } from "./callback.ts";
import { type Login, readLogin, updateLogin, withExpiry } from "./logins.ts";
import { revoke, timedFetch } from "./tokens.ts";

const WAIT_MINUTES = 10;

/** `show` is given the page that the user must open. An earlier login stays until the new one has succeeded. */
export async function logIn(remote: Remote, challenge: Challenge, show: (page: URL) => void): Promise<void> {
  let callback: Callback | undefined;
  try {
    requireSecure(remote.url, "its URL");
    callback = await listenForCallback(remote.oauth?.redirectUri);
    const login = await authorize(remote, challenge, callback, show);
    await updateLogin(remote.url, async () => login);
  } catch (error) {
    throw new BylawError("mcp_unavailable", explain(remote, "could not be logged in to", error));
  } finally {
    callback?.close();
  }
}

/** The tokens are deleted even if the server cannot be told to revoke them. */
export async function logOut({ url }: Remote): Promise<"none" | "deleted" | "revoked"> {
  if (!(await readLogin(url))) return "none";
  let isRevoked = false;
  await updateLogin(url, async (saved) => {
    isRevoked = saved !== undefined && (await revoke(saved).catch(() => false));
    return undefined;
  });
  return isRevoked ? "revoked" : "deleted";
}

/** The SDK's two legs: discovery, registration and the page to open; then the exchange of the code, with PKCE. */
async function authorize(
  { url, oauth = {} }: Remote,
  { resourceMetadataUrl, scope }: Challenge,
  { redirectUri, state, received }: Callback,
  show: (page: URL) => void,
): Promise<Login> {
  let client: OAuthClientInformationMixed | undefined = oauth.clientId
    ? { client_id: oauth.clientId, client_secret: oauth.clientSecret }
    : undefined;
  let discovered = await configuredServer(oauth);
  let resource: string | undefined;
  let verifier = "";
  let asked: string | undefined;
  let granted: ReturnType<typeof withExpiry> | undefined;
  const provider: OAuthClientProvider = {
    redirectUrl: redirectUri,
    clientMetadata: {
      client_name: "Bylaw",
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    state: () => state,
    tokens: () => undefined,
    discoveryState: () => discovered,
    clientInformation() {
      const metadata = discovered?.authorizationServerMetadata;
      if (client || !metadata || metadata.registration_endpoint) return client;
      throw new Error(
        'it registers no clients by itself. Register one, and give it as "oauth.clientId" or --client-id.',
      );
    },
    codeVerifier: () => verifier,
    saveDiscoveryState(value) {
      discovered = value;
    },
    saveResourceUrl(value) {
      resource = value;
    },
    saveClientInformation(value) {
      client = value;
    },
    saveCodeVerifier(value) {
      verifier = value;
    },
    saveTokens(value) {
      // A server need not repeat the scopes if it granted all that were asked for.
      granted = withExpiry({ scope: asked, ...value });
    },
    redirectToAuthorization(page) {
      requireSecure(page, "its login page");
      asked = page.searchParams.get("scope") ?? undefined;
      show(page);
    },
    // The SDK's warnings quote the server's replies.
    sdkLogger: {},
  };

  const request = { serverUrl: url, resourceMetadataUrl, scope: oauth.scope ?? scope, fetchFn: timedFetch };
  await auth(provider, request);
  const query = await untilAborted(received, AbortSignal.timeout(WAIT_MINUTES * 60_000)).catch(() => {
    throw new Error(`the browser did not come back within ${WAIT_MINUTES} minutes.`);
  });
  const authorizationCode = query.get("code");
  if (!authorizationCode) {
    const reason = [query.get("error") ?? "no code", query.get("error_description")].filter(Boolean).join(": ");
    throw new Error(`the login was refused (${reason}).`);
  }
  // Endpoints that the user wrote come with no issuer to compare, and no server could have swapped them.
  const iss = oauth.tokenUrl ? undefined : (query.get("iss") ?? undefined);
  await auth(provider, { ...request, authorizationCode, iss });
  if (!discovered || !client || !granted) throw new Error("it gave no token.");
  const { authorizationServerUrl: authorizationServer, authorizationServerMetadata: metadata } = discovered;
  return { authorizationServer, metadata, resource, client, ...granted };
}

/** The authorization server, if the entry names it instead of leaving it to discovery. */
async function configuredServer(oauth: OAuthSettings): Promise<OAuthDiscoveryState | undefined> {
  const { authServerMetadataUrl, authorizationUrl, tokenUrl } = oauth;
  let metadata: AuthorizationServerMetadata;
  if (authorizationUrl || tokenUrl) {
    if (!authorizationUrl || !tokenUrl) throw new Error('"oauth" needs both "authorizationUrl" and "tokenUrl".');
    metadata = {
      issuer: new URL(authorizationUrl).origin,
      authorization_endpoint: authorizationUrl,
      token_endpoint: tokenUrl,
      response_types_supported: ["code"],
      // With no metadata to say how, a secret goes in the body, which most servers accept.
      token_endpoint_auth_methods_supported: ["client_secret_post", "none"],
    };
  } else if (authServerMetadataUrl) {
    requireSecure(authServerMetadataUrl, 'its "authServerMetadataUrl"');
    const reply = await (await timedFetch(authServerMetadataUrl)).json().catch(() => undefined);
    if (!isSpecType.OAuthMetadata(reply)) throw new Error('its "authServerMetadataUrl" gave no OAuth metadata.');
    metadata = reply;
  } else {
    return undefined;
  }
  return { authorizationServerUrl: metadata.issuer, authorizationServerMetadata: metadata };
}

function requireSecure(address: string | URL, what: string): void {
  const { protocol, hostname } = new URL(address);
  const isLoopback = /^((.+\.)?localhost|127\.0\.0\.1|\[::1\])$/.test(hostname);
  if (protocol !== "https:" && !(protocol === "http:" && isLoopback)) throw new Error(`${what} is not https.`);
}
