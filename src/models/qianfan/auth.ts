// Which credentials a Qianfan model signs in with, and how.
import { DefinitionError, type Path } from "../../base/errors.ts";
import type { Auth, Credentials } from "../http/dialect.ts";
import { baseUrlFrom, fixedAuth, keyFrom, routeUrl } from "../http/environment.ts";
import { type IamKeys, signedHeaders } from "./signature.ts";
import { tokenAuth } from "./tokens.ts";

/** `hint` tells the user which credentials to check after an `auth` error. */
export type SignIn = { auth: Auth; hint: string };

const IAM = ["QIANFAN_ACCESS_KEY", "QIANFAN_SECRET_KEY"] as const;
const APPLICATION = ["QIANFAN_AK", "QIANFAN_SK"] as const;
const IAM_ORIGIN = "https://iam.bj.baidubce.com";
const BEARER_SECONDS = 43_200;

export function signInV2(apiKey: string | undefined, path: Path): SignIn {
  const ready = readyKey(apiKey, ["QIANFAN_BEARER_TOKEN", "QIANFAN_API_KEY"], path);
  if (ready) return { auth: fixedAuth(bearer(ready.key), ready.key), hint: checkHint(ready.source) };
  const keys = keyPair(IAM, path);
  if (!keys) return missing(`Set QIANFAN_API_KEY or QIANFAN_BEARER_TOKEN, or ${IAM.join(" and ")}.`, path);
  const url = routeUrl(baseUrlFrom("QIANFAN_IAM_BASE_URL", path) ?? IAM_ORIGIN, "/v1/BCE-BEARER/token");
  url.searchParams.set("expireInSeconds", String(BEARER_SECONDS));
  return { auth: iamBearer(keys, url), hint: checkHint(...IAM) };
}

/** `base` is the origin that both tokens and replies come from. */
export function signInV1(apiKey: string | undefined, base: string, chat: URL, path: Path): SignIn {
  const application = apiKey ? undefined : keyPair(APPLICATION, path);
  if (application) return { auth: oauth(application, base, chat), hint: checkHint(...APPLICATION) };
  const ready = readyKey(apiKey, ["QIANFAN_ACCESS_TOKEN"], path);
  if (ready) return { auth: { authorise: () => inQuery(chat, ready.key) }, hint: checkHint(ready.source) };
  const keys = keyPair(IAM, path);
  if (!keys) return missing(`Set ${IAM.join(" and ")}, or ${APPLICATION.join(" and ")}.`, path);
  const authorise: Auth["authorise"] = ({ method, url }) => {
    const headers = signedHeaders(keys, method, url);
    return { headers, secrets: [headers.authorization, keys.accessKey, keys.secretKey] };
  };
  return { auth: { authorise }, hint: checkHint(...IAM) };
}

function iamBearer(keys: IamKeys, url: URL): Auth {
  const secrets = [keys.accessKey, keys.secretKey];
  return tokenAuth({
    request: () => ({ method: "GET", url, headers: signedHeaders(keys, "GET", url) }),
    secrets,
    read({ token, expireTime }) {
      const lifetimeMs = Date.parse(String(expireTime)) - Date.now() || BEARER_SECONDS * 1000;
      return typeof token === "string" ? { value: token, lifetimeMs } : undefined;
    },
    present: (token) => ({ headers: bearer(token), secrets: [token, ...secrets] }),
    isStale: (error) => error.status === 401,
  });
}

function oauth({ accessKey, secretKey }: IamKeys, base: string, chat: URL): Auth {
  const url = routeUrl(base, "/oauth/2.0/token");
  url.searchParams.set("grant_type", "client_credentials");
  url.searchParams.set("client_id", accessKey);
  url.searchParams.set("client_secret", secretKey);
  return tokenAuth({
    request: () => ({ method: "POST", url, headers: { accept: "application/json" } }),
    secrets: [accessKey, secretKey].flatMap(asSent),
    read: ({ access_token: value, expires_in: seconds }) =>
      typeof value === "string" ? { value, lifetimeMs: Number(seconds ?? Infinity) * 1000 } : undefined,
    present: (token) => inQuery(chat, token),
    isStale: (error) => error.staleToken === true,
  });
}

function bearer(token: string): Record<string, string> {
  return { authorization: `Bearer ${token}` };
}

function inQuery(chat: URL, token: string): Credentials {
  const url = new URL(chat);
  url.searchParams.set("access_token", token);
  return { url, secrets: asSent(token) };
}

/** The secret, and its URL-encoded form, which is how it appears if a server quotes the URL. */
function asSent(secret: string): string[] {
  return [secret, new URLSearchParams({ "": secret }).toString().slice(1)];
}

function readyKey(
  option: string | undefined,
  variables: readonly string[],
  path: Path,
): { key: string; source: string } | undefined {
  if (option?.trim()) return { key: option.trim(), source: "apiKey" };
  for (const source of variables) {
    const key = keyFrom(source, path);
    if (key) return { key, source };
  }
  return undefined;
}

function keyPair([access, secret]: readonly [string, string], path: Path): IamKeys | undefined {
  const [accessKey, secretKey] = [keyFrom(access, path), keyFrom(secret, path)];
  return accessKey && secretKey ? { accessKey, secretKey } : undefined;
}

function checkHint(...sources: string[]): string {
  return `Check ${sources.join(" and ")}.`;
}

function missing(hint: string, path: Path): never {
  throw new DefinitionError([{ path, message: `Qianfan needs a key. ${hint}` }]);
}
