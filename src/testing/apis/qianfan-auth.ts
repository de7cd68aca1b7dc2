// The three ways of signing in to Qianfan.
import { readSignature } from "../../models/qianfan/signature.ts";
import {
  BEARER_PATH,
  bearerSeconds,
  bearerToken,
  OAUTH_PATH,
  oauthError,
  oauthToken,
} from "../../models/server/qianfan/sign-in.ts";
import { API_KEY, type Api, type Incoming, type SignIn } from "./api.ts";

/** An API key or token, IAM keys, or an application's keys for OAuth. */
export type QianfanAuth = "key" | "iam" | "oauth";

const IAM = { accessKey: "loopback-access-key", secretKey: "loopback-secret-key" };
const APPLICATION = { id: "loopback-application-key", secret: "loopback-application-secret" };

/** The other credentials are set blank, so that real ones in the environment cannot take their place. */
export function credentials(auth: QianfanAuth, origin: string): Record<string, string> {
  const only = (wanted: QianfanAuth, value: string): string => (auth === wanted ? value : "");
  return {
    QIANFAN_BEARER_TOKEN: "",
    QIANFAN_API_KEY: only("key", API_KEY),
    QIANFAN_ACCESS_TOKEN: only("key", API_KEY),
    QIANFAN_ACCESS_KEY: only("iam", IAM.accessKey),
    QIANFAN_SECRET_KEY: only("iam", IAM.secretKey),
    QIANFAN_AK: only("oauth", APPLICATION.id),
    QIANFAN_SK: only("oauth", APPLICATION.secret),
    QIANFAN_IAM_BASE_URL: origin,
  };
}

export function isSigned({ method, url, headers }: Incoming): boolean {
  const signature = readSignature({ method, url, header: (name) => headers[name]?.toString() });
  return signature?.accessKey === IAM.accessKey && !signature.hasExpired && signature.isBy(IAM.secretKey);
}

/** Issues tokens, for IAM keys or for an application's, and adds them to `valid`. */
export function tokenEndpoints(valid: Set<string>): Api["signIn"] {
  return (incoming): SignIn | undefined => {
    const { pathname, searchParams: query } = incoming.url;
    const token = `loopback-token-${incoming.id}`;
    if (pathname === BEARER_PATH) {
      if (!isSigned(incoming))
        return { status: 403, body: { code: "SignatureDoesNotMatch", message: "Wrong signature." } };
      valid.add(token);
      return { status: 201, body: bearerToken(token, bearerSeconds(incoming.url)) };
    }
    if (pathname !== OAUTH_PATH) return undefined;
    const expected = { grant_type: "client_credentials", client_id: APPLICATION.id, client_secret: APPLICATION.secret };
    if (Object.entries(expected).some(([name, value]) => query.get(name) !== value)) {
      return { status: 401, body: oauthError("Client authentication failed") };
    }
    valid.add(token);
    return { status: 200, body: oauthToken(token) };
  };
}
