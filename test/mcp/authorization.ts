// A real authorization server, the v1 SDK's, whose user agrees to everything. Its refresh tokens work once.
import { randomUUID } from "node:crypto";
import { InvalidGrantError, ServerError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import type { AuthorizationParams, OAuthServerProvider } from "@modelcontextprotocol/sdk/server/auth/provider.js";
import { mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import type { OAuthClientInformationFull } from "@modelcontextprotocol/sdk/shared/auth.js";
import { type Guard, listen } from "./servers.ts";

export async function authorizationServer(onEnd: (stop: () => void) => void) {
  const codes = new Map<string, AuthorizationParams>();
  const state = {
    clients: new Map<string, OAuthClientInformationFull>(),
    access: new Set<string>(),
    refresh: new Set<string>(),
    /** Every token ever given out. */
    issued: [] as string[],
    requests: [] as AuthorizationParams[],
    refreshes: 0,
    isDown: false,
    /** A refresh waits for this. */
    gate: Promise.resolve(),
    /** The token of each request that the guard turned away. */
    refused: [] as string[],
  };
  const issue = () => {
    const [access_token, refresh_token] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    state.access.add(access_token);
    state.refresh.add(refresh_token);
    state.issued.push(access_token, refresh_token);
    return { access_token, refresh_token, token_type: "Bearer", expires_in: 3600, scope: "read" };
  };
  const provider: OAuthServerProvider = {
    clientsStore: {
      getClient: (id) => state.clients.get(id),
      registerClient(client) {
        const registered = client as OAuthClientInformationFull;
        state.clients.set(registered.client_id, registered);
        return registered;
      },
    },
    async authorize(_client, request, response) {
      const code = randomUUID();
      codes.set(code, request);
      state.requests.push(request);
      response.redirect(`${request.redirectUri}?code=${code}&state=${request.state}`);
    },
    challengeForAuthorizationCode: async (_client, code) => codes.get(code)?.codeChallenge ?? "",
    exchangeAuthorizationCode: async () => issue(),
    async exchangeRefreshToken(_client, token) {
      state.refreshes++;
      await state.gate;
      if (state.isDown) throw new ServerError(`Cannot look up ${token}`);
      if (!state.refresh.delete(token)) throw new InvalidGrantError(`${token} is spent`);
      return issue();
    },
    verifyAccessToken: () => Promise.reject(new Error("The guard does this.")),
    async revokeToken(_client, { token }) {
      for (const tokens of [state.access, state.refresh]) tokens.delete(token);
    },
  };
  const app = createMcpExpressApp();
  const issuer = new URL("/", (await listen(app, onEnd)).url);
  const unlimited = { rateLimit: false as const };
  app.use(mcpAuthRouter({ provider, issuerUrl: issuer, tokenOptions: unlimited, authorizationOptions: unlimited }));

  /** Makes an MCP server one of this server's protected resources. */
  const guard: Guard = (request, response) => {
    const origin = `http://${request.headers.host}`;
    const token = request.headers.authorization?.replace("Bearer ", "") ?? "";
    if (request.url === "/resource") {
      response.end(
        JSON.stringify({ resource: `${origin}/mcp`, authorization_servers: [issuer], scopes_supported: ["read"] }),
      );
    } else if (!state.access.has(token)) {
      state.refused.push(token);
      response
        .writeHead(401, { "www-authenticate": `Bearer resource_metadata="${origin}/resource"` })
        .end(`Bad: ${token}`);
    }
    return response.writableEnded;
  };
  return Object.assign(state, { guard, url: issuer });
}
