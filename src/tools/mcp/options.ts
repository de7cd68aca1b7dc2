import type { Fault } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { fields, flag, listOf, recordOf, type Shape, text, wholeNumber } from "../../base/shape.ts";

/** A server that Bylaw starts, and talks to over stdio. */
export type Command = {
  command: string;
  args?: readonly string[];
  /** Added to the few variables, such as `PATH` and `HOME`, that the server inherits. */
  env?: Readonly<Record<string, string>>;
  cwd?: string;
};

/** A server that speaks Streamable HTTP. */
export type Remote = { url: string; headers?: Readonly<Record<string, string>> };

/** Lists hold the server's own names for its tools, without `prefix`. */
export type McpOptions = (Command | Remote) & {
  readOnly?: readonly string[];
  idempotent?: readonly string[];
  /** Leaves out the server's other tools. */
  only?: readonly string[];
  /** Put before each tool's name. */
  prefix?: string;
  /** Believe what the server says about which tools are read-only or idempotent. */
  trustHints?: boolean;
  /** For each call, in place of `limits.toolTimeoutMs`. */
  timeoutMs?: number;
};

/** A URL may hold a key, so its faults do not quote it. */
const httpUrl: Shape = (value, path) => {
  const url = typeof value === "string" && URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return [{ path, message: "must be an http:// or https:// URL." }];
  return url.username || url.password ? [{ path, message: 'must hold no credentials. Put them in "headers".' }] : [];
};

const names = listOf(text);
export const toolOptions = {
  readOnly: names,
  idempotent: names,
  only: names,
  prefix: text,
  trustHints: flag,
  timeoutMs: wholeNumber(1),
};
const command = fields({ command: text, args: listOf(text), env: recordOf(text), cwd: text, ...toolOptions });
const remote = fields({ url: httpUrl, headers: recordOf(text), ...toolOptions });

export function optionFaults(options: unknown): Fault[] {
  if (!isObject(options) || Boolean(options.command) === Boolean(options.url)) {
    return [{ path: [], message: 'An MCP server needs either a "command" or a "url".' }];
  }
  return (options.url ? remote : command)(options, []);
}

export function isRemote(address: Command | Remote): address is Remote {
  return "url" in address && address.url !== undefined;
}
