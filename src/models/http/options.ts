import { isObject } from "../../base/json.ts";
import { callback, fields, kind, recordOf, type Shape, wholeNumber } from "../../base/shape.ts";

/** Each limit applies to one attempt. */
export type Timeouts = {
  /** Until the first content, and while the model reasons. If only an idle limit is set, it applies here too. */
  firstContentMs?: number;
  /** Between pieces of content. `limits.idleTimeoutMs` overrides it. */
  idleMs?: number;
  totalMs?: number;
};

export type HttpOptions = {
  baseUrl?: string;
  apiKey?: string;
  headers?: Readonly<Record<string, string>>;
  /** Replaces the built-in transport, to go through a proxy for instance. */
  fetch?: typeof fetch;
  contextWindow?: number;
  /** How many times to retry after a temporary failure. */
  retries?: number;
  timeouts?: Timeouts;
  /** The size of one response body, with its stream framing. */
  maxReplyChars?: number;
};

export const DEFAULTS = {
  retries: 2,
  firstContentMs: 600_000,
  idleMs: 300_000,
  totalMs: 3_600_000,
  maxReplyChars: 64_000_000,
} as const;

export function isHttpUrl(value: unknown): value is string {
  return typeof value === "string" && /^https?:\/\//i.test(value) && URL.canParse(value);
}

export function isHeaderValue(value: unknown): value is string {
  return typeof value === "string" && /^[\t\x20-\x7e]*$/.test(value.trim());
}

/** Like `kind`, but the fault does not quote the value, which may contain a key. */
function secret(expected: string, test: (value: unknown) => boolean): Shape {
  return (value, path) => (test(value) ? [] : [{ path, message: `must be ${expected}.` }]);
}

const headerValue = secret("one line of ASCII text", isHeaderValue);
const headerName = kind("a header's name", (name) => /^[\w!#$%&'*+.^`|~-]+$/.test(String(name)));

const headers: Shape = (value, path) => {
  if (!isObject(value)) return [{ path, message: "must be an object of header names and values." }];
  return [...Object.keys(value).flatMap((name) => headerName(name, path)), ...recordOf(headerValue)(value, path)];
};

export const httpOptions: Record<keyof HttpOptions, Shape> = {
  baseUrl: secret("a URL that starts with http:// or https://", isHttpUrl),
  apiKey: headerValue,
  headers,
  fetch: callback,
  contextWindow: wholeNumber(1),
  retries: wholeNumber(0),
  timeouts: fields({ firstContentMs: wholeNumber(1), idleMs: wholeNumber(1), totalMs: wholeNumber(1) }),
  maxReplyChars: wholeNumber(1),
};
