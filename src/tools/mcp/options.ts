import type { Fault } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { fields, flag, listOf, recordOf, type Shape, text } from "../../base/shape.ts";
import { SELECTION, type Selection } from "../selection.ts";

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

export type McpOptions = (Command | Remote) &
  Selection & {
    /** Believe what the server says about which tools are read-only or idempotent. */
    trustHints?: boolean;
  };

/** A URL may hold a key, so its faults do not quote it. */
const httpUrl: Shape = (value, path) => {
  const url = typeof value === "string" && URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return [{ path, message: "must be an http:// or https:// URL." }];
  return url.username || url.password ? [{ path, message: 'must hold no credentials. Put them in "headers".' }] : [];
};

export const toolOptions = { ...SELECTION, trustHints: flag };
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
