import type { IncomingHttpHeaders } from "node:http";
import type { JsonObject } from "../../base/json.ts";
import type { Reply } from "../../models/model.ts";
import { type Envelope, RequestError, type ServerCodec } from "../../models/server/codec.ts";
import type { Field } from "../../models/server/field.ts";

export const API_KEY = "loopback-api-key";

export type Incoming = {
  /** The id that the reply will have. */
  id: string;
  /** The model that the server was started for. */
  served: string;
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: Field;
};

export type Accepted = Pick<Envelope, "request" | "sign"> & {
  /** Turns a scripted reply into one that this provider could have sent. */
  adaptReply?(reply: Reply): Reply;
};

export type SignIn = { status: number; body: JsonObject };

/** How the loopback server imitates one provider. */
export type Api = {
  defaultModel: string;
  /** What follows the origin in the provider's base URL. */
  basePath: string;
  env(baseUrl: string): Record<string, string>;
  codec: Pick<ServerCodec, "whole" | "stream" | "error">;
  /** Errors have status 200. */
  errorsInBody?: boolean;
  /** Answers a request for a token. Returns `undefined` for any other request. */
  signIn?(incoming: Incoming): SignIn | undefined;
  /** Throws a `RequestError` where the real server would refuse. */
  accept(incoming: Incoming): Accepted;
};

export function keyAndUrl(prefix: string): Api["env"] {
  return (baseUrl) => ({ [`${prefix}_API_KEY`]: API_KEY, [`${prefix}_BASE_URL`]: baseUrl });
}

export function requireRoute({ method, url }: Incoming, path: string): void {
  if (method === "POST" && url.pathname === path) return;
  throw new RequestError(`There is no ${method} ${url.pathname}. Use POST ${path}.`, {
    status: 404,
    code: "unknown_url",
  });
}

export function requireKey({ headers }: Incoming): void {
  if (headers.authorization === `Bearer ${API_KEY}`) return;
  throw new RequestError("The API key is missing or wrong.", { status: 401, code: "invalid_api_key" });
}

export function requireMatch(field: Field, pattern: RegExp): void {
  if (!pattern.test(field.text())) field.refuse(`must match ${pattern.source}.`);
}

export function refuseBlank(field: Field): void {
  if (field.text().trim() === "") field.refuse("must not be blank.");
}
