// Writes the replies of Qianfan's two token routes: OAuth for an application's keys, and IAM for access keys.
import type { JsonObject } from "../../../base/json.ts";

export const OAUTH_PATH = "/oauth/2.0/token";
export const BEARER_PATH = "/v1/BCE-BEARER/token";

export const OAUTH_SECONDS = 30 * 86_400;
const BEARER_SECONDS = 12 * 3600;

export function oauthToken(token: string): JsonObject {
  return { access_token: token, expires_in: OAUTH_SECONDS };
}

export function oauthError(description: string): JsonObject {
  return { error: "invalid_client", error_description: description };
}

/** The lifetime that a request for a bearer token asks for, up to that of an OAuth token. */
export function bearerSeconds({ searchParams }: URL): number {
  const asked = Math.floor(Number(searchParams.get("expireInSeconds")));
  return asked > 0 ? Math.min(asked, OAUTH_SECONDS) : BEARER_SECONDS;
}

export function bearerToken(token: string, seconds: number): JsonObject {
  const now = Date.now();
  return { token, createTime: new Date(now).toISOString(), expireTime: new Date(now + seconds * 1000).toISOString() };
}
