// Keys and base URLs, from options or else from the environment.
import { DefinitionError, type Path } from "../../base/errors.ts";
import type { Auth } from "./dialect.ts";
import { isHeaderValue, isHttpUrl } from "./options.ts";

/** A blank variable counts as unset. */
export function variable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

export function keyFrom(name: string, path: Path): string | undefined {
  const key = variable(name);
  if (key === undefined || isHeaderValue(key)) return key;
  throw new DefinitionError([{ path, message: `${name} must be one line of ASCII text. Copy the key again.` }]);
}

export function baseUrlFrom(name: string, path: Path): string | undefined {
  const url = variable(name);
  if (url === undefined || isHttpUrl(url)) return url;
  throw new DefinitionError([{ path, message: `${name} must be a URL that starts with http:// or https://.` }]);
}

/** Appends `route` to `base`, without repeating a part such as `/v1` that `base` ends with. Keeps the query. */
export function routeUrl(base: string, route: string): URL {
  const url = new URL(base);
  const prefix = url.pathname.replace(/\/+$/, "");
  let shared = route;
  while (!prefix.endsWith(shared)) shared = shared.slice(0, shared.lastIndexOf("/"));
  url.pathname = prefix + route.slice(shared.length);
  return url;
}

/** The same headers on every attempt. */
export function fixedAuth(headers: Record<string, string>, key: string | undefined): Auth {
  const credentials = { headers, secrets: key ? [key] : [] };
  return { authorise: () => credentials };
}
