// Baidu Cloud's request signature, bce-auth-v1.
import { createHmac, timingSafeEqual } from "node:crypto";

export type IamKeys = { accessKey: string; secretKey: string };

export type Signable = {
  method: string;
  url: URL;
  /** The headers to sign. The body is not signed. */
  headers: Readonly<Record<string, string>>;
  /** As `2026-01-31T12:00:00Z`. */
  time: string;
  lifetimeSeconds: number;
};

/** The headers that sign a request which is sent now. */
export function signedHeaders(
  keys: IamKeys,
  method: string,
  url: URL,
): Record<string, string> & { authorization: string } {
  const time = new Date().toISOString().replace(/\.\d+/, "");
  const headers = { "content-type": "application/json", "x-bce-date": time };
  // `fetch` sets the host header itself.
  const request = { method, url, headers: { ...headers, host: url.host }, time, lifetimeSeconds: 300 };
  return { ...headers, authorization: authorization(keys, request) };
}

export function authorization(keys: IamKeys, request: Signable): string {
  const { method, url, time, lifetimeSeconds } = request;
  const query = [...url.searchParams]
    .filter(([name]) => name.toLowerCase() !== "authorization")
    .map(([name, value]) => `${encode(name)}=${encode(value)}`);
  const headers = Object.entries(request.headers)
    .map(([name, value]) => ({ name: name.toLowerCase(), value: value.trim() }))
    .filter(({ value }) => value !== "");
  const lines = headers.map(({ name, value }) => `${encode(name)}:${encode(value)}`);
  const canonical = [method, url.pathname, query.sort().join("&"), ...lines.sort()].join("\n");
  const prefix = `bce-auth-v1/${keys.accessKey}/${time}/${lifetimeSeconds}`;
  const names = headers.map(({ name }) => name).sort();
  return `${prefix}/${names.join(";")}/${hmac(hmac(keys.secretKey, prefix), canonical)}`;
}

/** A request as a server received it. */
export type Received = { method: string; url: URL; header(name: string): string | undefined };

/** `isBy` says whether that secret key made the signature. */
export type Signature = { accessKey: string; hasExpired: boolean; isBy(secretKey: string): boolean };

const SIGNED = /^bce-auth-v1\/([^/]*)\/([^/]+)\/(\d+)\/([\w;-]+)\/([0-9a-f]{64})$/;

/** Gives `undefined` unless the request has a signature that covers its host. */
export function readSignature({ method, url, header }: Received): Signature | undefined {
  const [, accessKey = "", time = "", lifetime, list = "", sent = ""] =
    SIGNED.exec(header("authorization") ?? "") ?? [];
  const names = list.split(";");
  if (!names.includes("host")) return undefined;
  const headers = Object.fromEntries(names.map((name) => [name, header(name) ?? ""]));
  const request = { method, url, headers, time, lifetimeSeconds: Number(lifetime) };
  return {
    accessKey,
    hasExpired: !(Math.abs(Date.now() - Date.parse(time)) <= request.lifetimeSeconds * 1000),
    // Only the hash is compared, since Baidu's Python SDK lists the headers in any order.
    isBy(secretKey) {
      const expected = authorization({ accessKey, secretKey }, request).slice(-sent.length);
      return timingSafeEqual(Buffer.from(expected), Buffer.from(sent));
    },
  };
}

/** RFC 3986, which also escapes the five characters that `encodeURIComponent` leaves alone. */
function encode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

function hmac(key: string, text: string): string {
  return createHmac("sha256", key).update(text).digest("hex");
}
