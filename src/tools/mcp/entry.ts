// A server's entry, as Bylaw, editors and desktop clients write it. A key that is not listed here is a fault, since
// it may be a restriction that its author relies on.
import type { Fault, Path } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import * as shape from "../../base/shape.ts";

type Scalar = string | number | boolean;

type CommonEntry = {
  /** `stdio`, `http` or `sse`, in any client's spelling. By default it follows from `command` or `url`. */
  type?: string;
  transport?: string;
  transportType?: string;
  /** The server is not started, and gives no tools. */
  disabled?: boolean;
  enabled?: boolean;
  /** A client's limit for each call: seconds up to 3600, and milliseconds above that. `timeoutMs` replaces it. */
  timeout?: number;
} & { [Key in (typeof ALLOW_LISTS | typeof DENY_LISTS)[number]]?: readonly string[] } & {
  [Key in (typeof IGNORED)[number]]?: unknown;
};

/** A server that Bylaw starts, and talks to over stdio. */
export type CommandEntry = CommonEntry & {
  command: string;
  args?: readonly Scalar[];
  /** Added to the few variables, such as `PATH` and `HOME`, that the server inherits. */
  env?: Readonly<Record<string, Scalar | null>>;
  /** A file of variables, which `env` overrides. */
  envFile?: string;
  cwd?: string;
};

/** A server that speaks Streamable HTTP, or the older HTTP+SSE. */
export type RemoteEntry = CommonEntry &
  ({ url: string } | { serverUrl: string } | { httpUrl: string }) & {
    headers?: Readonly<Record<string, Scalar>>;
    /** For `bylaw login`. Most servers need none of it. */
    oauth?: {
      /** A client that is registered already. Without it, one is registered at each login. */
      clientId?: string;
      clientSecret?: string;
      scopes?: string | readonly string[];
      /** The loopback URL that the client is registered with. */
      redirectUri?: string;
      /** Short for a `redirectUri` of `http://localhost:PORT/callback`. */
      callbackPort?: number;
      /** In place of discovery: the authorization server's metadata, or its two endpoints. */
      authServerMetadataUrl?: string;
      authorizationUrl?: string;
      tokenUrl?: string;
    };
    /** Cursor's form of `oauth`. */
    auth?: { CLIENT_ID?: string; CLIENT_SECRET?: string; scopes?: readonly string[] };
    /** Cline's form of `oauth`. */
    oauthClient?: { clientId: string; clientSecret?: string };
  };

export type ServerEntry = CommandEntry | RemoteEntry;

/** Cline's command line puts the `command` or the `url` under `transport`. */
export type WrittenEntry = ServerEntry | (Omit<CommonEntry, "transport"> & { transport: ServerEntry });

const URL_KEYS = ["url", "serverUrl", "httpUrl"] as const;
const TYPE_KEYS = ["type", "transport", "transportType"] as const;
const ALLOW_LISTS = ["includeTools", "enabledTools", "tools"] as const;
const DENY_LISTS = ["excludeTools", "disabledTools"] as const;
/** These label a server in a client, or skip the client's own confirmations. Only rules decide what may run here. */
const IGNORED = [
  ...(["autoApprove", "alwaysAllow", "trust"] as const),
  ...(["name", "description", "version", "gallery", "source", "dev", "watchPaths"] as const),
  ...(["alwaysLoad", "metadata", "remoteConfigured"] as const),
] as const;

/** Cline keeps its own login under `oauth`, with these keys. It is not Bylaw's to use. */
const CLINE_LOGIN = ["tokens", "clientInformation", "discoveryState", "lastError", "authorizationRequired"];

/** By a client's word for it, in lower case and without punctuation. */
const TRANSPORTS = new Map([
  ["stdio", "stdio"],
  ["local", "stdio"],
  ["http", "http"],
  ["streamablehttp", "http"],
  ["remote", "http"],
  ["sse", "sse"],
]);

/** Cline and Roo Code count `timeout` in seconds, up to this. Other clients count milliseconds. */
const LONGEST_IN_SECONDS = 3600;

const names = shape.listOf(shape.text);
const scalar: shape.Shape = (value, path) => {
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
    return [{ path, message: "This number is too long to keep exactly. Put it in quotes." }];
  }
  return typeof value === "number" || typeof value === "boolean" ? [] : shape.text(value, path);
};
const scopes: shape.Shape = (value, path) => (Array.isArray(value) ? names : shape.text)(value, path);
const transport = shape.kind("stdio, http or sse", (value) => transportNamed(value) !== undefined);
const each = (keys: readonly string[], item: shape.Shape) => Object.fromEntries(keys.map((key) => [key, item]));

const COMMON = {
  ...each(TYPE_KEYS, transport),
  disabled: shape.flag,
  enabled: shape.flag,
  timeout: shape.kind("a number above 0", (value) => typeof value === "number" && value > 0),
  ...each([...ALLOW_LISTS, ...DENY_LISTS], names),
};
const COMMAND = {
  command: shape.text,
  args: shape.listOf(scalar),
  env: shape.recordOf((value, path) => (value === null ? [] : scalar(value, path))),
  envFile: shape.text,
  cwd: shape.text,
};
const REMOTE = {
  ...each(URL_KEYS, shape.text),
  headers: shape.recordOf(scalar),
  oauth: shape.fields({
    clientId: shape.text,
    clientSecret: shape.text,
    scopes,
    redirectUri: shape.text,
    callbackPort: shape.wholeNumber(1),
    ...each(["authServerMetadataUrl", "authorizationUrl", "tokenUrl"], shape.text),
    // Gemini CLI's switch. Here a token is sent only after a login.
    enabled: shape.flag,
  }),
  auth: shape.fields({ CLIENT_ID: shape.text, CLIENT_SECRET: shape.text, scopes }),
  oauthClient: shape.fields({ clientId: shape.text, clientSecret: shape.text }),
};

const NO_SANDBOX = "Bylaw has no sandbox, so the server would run unconfined. To allow that, remove this key.";
const UNSUPPORTED = new Map([
  ["sandboxEnabled", NO_SANDBOX],
  ["sandbox", NO_SANDBOX],
  ["authProviderType", 'Bylaw has no such provider. Use "bylaw login", or give a token in "headers".'],
  ["headersHelper", 'Bylaw runs no command for headers. Give them as "headers".'],
]);

/** The shape of an entry that may also have the `extra` options. It leaves the URL itself to `urlFaults`. */
export function entryShape(extra: Readonly<Record<string, shape.Shape>> = {}): shape.Shape {
  const command = shape.fields({ ...COMMAND, ...extra, ...COMMON });
  const remote = shape.fields({ ...REMOTE, ...extra, ...COMMON });
  return (written, path) => {
    if (!isObject(written)) return shape.object(written, path);
    const value: Record<string, unknown> = flatten(written);
    if (isDisabled(value)) return [];
    const isRemote = urlOf(value) !== undefined;
    const used = Object.entries(value).filter(([key, given]) => !isUnused(key, given, isRemote));
    const faults = [
      ...(isRemote ? remote : command)(Object.fromEntries(used), path).map((fault) => {
        const reason = fault.atKey && UNSUPPORTED.get(String(fault.path.at(-1)));
        return reason ? { ...fault, message: reason } : fault;
      }),
      ...transportFaults(value, path),
    ];
    const addresses = ["command", ...URL_KEYS].filter((key) => value[key]);
    if (addresses.length === 1) return faults;
    const needs = 'An MCP server needs either a "command" or a "url"';
    if (addresses.length > 1) return [{ path, message: `${needs}. This has "${addresses.join('" and "')}".` }];
    return [...faults.filter((fault) => fault.atKey), { path, message: `${needs}.` }];
  };
}

/** JSON has no comments, so people write them as keys such as "//" and "_comment". */
export function isComment(key: string): boolean {
  return /^(\/\/|[_$]?comment)/.test(key);
}

/** Clients also write keys with no value, empty fields of the other kind of server, and `env` beside a URL. */
function isUnused(key: string, value: unknown, isRemote: boolean): boolean {
  if (value === null || (IGNORED as readonly string[]).includes(key) || isComment(key)) return true;
  if (key === "sandboxEnabled") return value === false;
  if (key === "authProviderType") return value === "dynamic_discovery";
  if (key === "oauth") return isObject(value) && CLINE_LOGIN.some((own) => own in value);
  if (isRemote && key === "env") return true;
  const isEmpty = value === "" || (typeof value === "object" && Object.keys(value).length === 0);
  // Zed writes `settings` for every server, though only its extensions have any.
  return isEmpty && (key === "settings" || Object.hasOwn(isRemote ? COMMAND : REMOTE, key));
}

function transportFaults(entry: Record<string, unknown>, path: Path): Fault[] {
  const address = ["command", ...URL_KEYS].find((key) => entry[key]);
  const first = TYPE_KEYS.find((key) => transportNamed(entry[key]));
  if (!address || !first) return [];
  const named = transportNamed(entry[first]);
  const fault = (key: string, message: string): Fault[] => [
    { path: [...path, key], message: `is "${entry[key]}", ${message}` },
  ];
  if ((named === "stdio") !== (address === "command")) {
    return fault(first, `which needs a "${named === "stdio" ? "command" : "url"}", but this has a "${address}".`);
  }
  if (named === "sse" && address === "httpUrl")
    return fault(first, 'but "httpUrl" is for Streamable HTTP. Write "url".');
  const other = TYPE_KEYS.find((key) => (transportNamed(entry[key]) ?? named) !== named);
  return other ? fault(other, `but "${first}" is "${entry[first]}". Remove one.`) : [];
}

/** A URL may hold a key, so its faults do not quote it. */
export function urlFaults(entry: Record<string, unknown>): Fault[] {
  const key = URL_KEYS.find((each) => entry[each]);
  if (!key || isDisabled(entry)) return [];
  const url = URL.canParse(String(entry[key])) ? new URL(String(entry[key])) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return [{ path: [key], message: "must be an http:// or https:// URL." }];
  const hasCredentials = url.username || url.password;
  return hasCredentials ? [{ path: [key], message: 'must hold no credentials. Put them in "headers".' }] : [];
}

/** The entry with an address under `transport` moved up beside its other keys. */
export function flatten<Entry extends { transport?: unknown }>(entry: Entry): Omit<Entry, "transport"> & ServerEntry {
  const { transport, ...rest } = entry;
  return (isObject(transport) ? { ...transport, ...rest } : entry) as Entry & ServerEntry;
}

export function urlOf(entry: Record<string, unknown>): unknown {
  return URL_KEYS.map((key) => entry[key]).find(Boolean);
}

export function transportOf(entry: ServerEntry): string | undefined {
  return TYPE_KEYS.map((key) => transportNamed(entry[key])).find(Boolean);
}

function transportNamed(word: unknown): string | undefined {
  return typeof word === "string" ? TRANSPORTS.get(word.toLowerCase().replace(/[-_ ]/g, "")) : undefined;
}

export function isDisabled(entry: Record<string, unknown>): boolean {
  return entry.disabled === true || entry.enabled === false;
}

export function timeoutMsOf({ timeout }: ServerEntry): number | undefined {
  return timeout ? Math.ceil(timeout <= LONGEST_IN_SECONDS ? timeout * 1000 : timeout) : undefined;
}

/** The key of the entry's list that leaves this tool out, if one does. In a list, `*` stands for any text. */
export function listThatExcludes(entry: ServerEntry, tool: string): string | undefined {
  const matches = (pattern: string): boolean => {
    const literals = pattern.split("*").map((part) => part.replace(/\W/g, "\\$&"));
    return new RegExp(`^${literals.join(".*")}$`, "s").test(tool);
  };
  return (
    DENY_LISTS.find((key) => entry[key]?.some(matches)) ??
    ALLOW_LISTS.find((key) => entry[key]?.some(matches) === false)
  );
}
