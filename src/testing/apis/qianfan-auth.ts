// The three ways of signing in to Qianfan.
import { authorization } from "../../models/qianfan/signature.ts";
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
  const [, , time = "", lifetime, list = ""] = headers.authorization?.split("/") ?? [];
  const names = list.split(";");
  const signed = Object.fromEntries(names.map((name) => [name, String(headers[name])]));
  const lifetimeSeconds = Number(lifetime);
  return (
    names.includes("host") &&
    Math.abs(Date.now() - Date.parse(time)) <= lifetimeSeconds * 1000 &&
    headers.authorization === authorization(IAM, { method, url, headers: signed, time, lifetimeSeconds })
  );
}

/** Issues tokens, for IAM keys or for an application's, and adds them to `valid`. */
export function tokenEndpoints(valid: Set<string>): Api["signIn"] {
  return (incoming): SignIn | undefined => {
    const { pathname, searchParams: query } = incoming.url;
    const token = `loopback-token-${incoming.id}`;
    if (pathname === "/v1/BCE-BEARER/token") {
      if (!isSigned(incoming))
        return { status: 403, body: { code: "SignatureDoesNotMatch", message: "Wrong signature." } };
      valid.add(token);
      const expireTime = new Date(Date.now() + Number(query.get("expireInSeconds") ?? 43_200) * 1000).toISOString();
      return { status: 201, body: { token, expireTime } };
    }
    if (pathname !== "/oauth/2.0/token") return undefined;
    const expected = { grant_type: "client_credentials", client_id: APPLICATION.id, client_secret: APPLICATION.secret };
    if (Object.entries(expected).some(([name, value]) => query.get(name) !== value)) {
      return { status: 401, body: { error: "invalid_client", error_description: "Client authentication failed" } };
    }
    valid.add(token);
    return { status: 200, body: { access_token: token, expires_in: 2_592_000 } };
  };
}
