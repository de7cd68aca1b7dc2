// Authentication, and the checks on a request's host and origin.
import { createHash, timingSafeEqual } from "node:crypto";
import type { HttpBindings } from "@hono/node-server";
import type { Context, MiddlewareHandler } from "hono";
import type { JsonObject } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";
import { refusal } from "./errors.ts";
import { parsed, type ServerOptions, type Token } from "./options.ts";

/** A run started by this identity logs `name` as its `owner`, and `context` as its `context`. */
export type Identity = { context?: JsonObject } & (
  | { role: "operator"; name?: string }
  | { role: "caller"; name: string }
);

export type Env = { Variables: { identity: Identity }; Bindings: Partial<HttpBindings> };

/** For a host name or an address. */
export function isLoopback(host: string): boolean {
  return /^(localhost|::1|\[::1\]|(::ffff:)?127(\.\d{1,3}){3})$/i.test(host);
}

/** Checks the Host and Origin headers, to block cross-site requests and DNS rebinding. */
export function checkPlace({ tokens = [], hosts = [], origins = [] }: ServerOptions): MiddlewareHandler<Env> {
  const isOpen = tokens.length === 0;
  const names = new Set(hosts.map((host) => host.toLowerCase()));
  const allowsHost = (name: string): boolean => isLoopback(name) || names.has(name) || (!isOpen && names.size === 0);

  return async (c, next) => {
    const host = c.req.header("host") ?? new URL(c.req.url).host;
    if (!allowsHost(host.replace(/:\d+$/, "").toLowerCase())) {
      const hint = isOpen ? "Use localhost, or give the server tokens." : "Add it to the server's hosts.";
      throw refusal(403, "forbidden_host", `This server does not answer to ${quote(host)}. ${hint}`);
    }
    // Clients other than browsers can forge the Host header, so check the peer's address too.
    const peer = c.env?.incoming?.socket.remoteAddress;
    if (isOpen && peer !== undefined && !isLoopback(peer)) {
      throw refusal(403, "forbidden_host", "A server with no tokens serves only its own machine.");
    }
    const origin = c.req.header("origin");
    if (origin !== undefined && parsed(origin)?.host !== host && !origins.includes(origin)) {
      const message = `Pages from ${quote(origin)} may not call this server. Add that to its origins.`;
      throw refusal(403, "forbidden_origin", message);
    }
    await next();
  };
}

/** Sets `identity`. A server with no tokens ignores any that is sent, since SDKs always send one. */
export function authenticate({ tokens = [] }: ServerOptions): MiddlewareHandler<Env> {
  const known = tokens.map((token) => ({ digest: digestOf(token.token), identity: identityOf(token) }));

  const identify = ({ req }: Context): Identity => {
    if (known.length === 0) return { role: "operator" };
    const given = /^Bearer +(.+)/i.exec(req.header("authorization") ?? "")?.[1] ?? req.header("x-api-key");
    if (!given) throw refusal(401, "unauthorized", 'Send a token, as "Authorization: Bearer TOKEN" or "x-api-key".');
    // Digests are of equal length and all are compared, so timing reveals nothing about any token.
    const digest = digestOf(given);
    const [match] = known.filter((each) => timingSafeEqual(each.digest, digest));
    if (!match) throw refusal(401, "unauthorized", "That is not one of this server's tokens.");
    return match.identity;
  };
  return async (c, next) => {
    c.set("identity", identify(c));
    await next();
  };
}

/** `action` completes "Only an operator may ...". */
export function requireOperator({ role }: Identity, action: string): void {
  if (role !== "operator") throw refusal(403, "forbidden", `Only an operator may ${action}.`);
}

function identityOf({ token, role, name: given, context }: Token): Identity {
  const name = given ?? `${role}-${digestOf(`name of ${token}`).toString("hex", 0, 6)}`;
  return { role, name, context: context ?? (role === "caller" ? { caller: name } : undefined) };
}

function digestOf(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}

function quote(header: string): string {
  return JSON.stringify(abbreviate(header, 100));
}
