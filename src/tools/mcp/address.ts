// Where a server is and how to reach it, in the one form that every client's entry is read into.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { DefinitionError } from "../../base/errors.ts";
import { type CommandEntry, type RemoteEntry, type ServerEntry, transportOf, urlOf } from "./entry.ts";

export type Command = { command: string; args: string[]; env: Record<string, string>; cwd?: string };

export type Remote = {
  url: string;
  headers?: Readonly<Record<string, string>>;
  /** The server speaks the older HTTP+SSE transport. */
  sse: boolean;
  oauth?: OAuthSettings;
  declaredIn?: Declaration;
};

export type OAuthSettings = Omit<NonNullable<RemoteEntry["oauth"]>, "scopes" | "callbackPort"> & { scope?: string };

/** The agent file that has a server, and its name there: what `bylaw login` needs to find it again. */
export type Declaration = { file: string; server: string };

/** The property under which an agent file adds a `Declaration` to the options of `mcp()`. */
export const DECLARED_IN = Symbol("declaredIn");

export function isRemote(address: Command | Remote): address is Remote {
  return "url" in address;
}

/** `entry` must have no faults. */
export async function addressOf(entry: ServerEntry): Promise<Command | Remote> {
  return urlOf(entry) === undefined ? commandOf(entry as CommandEntry) : remoteOf(entry as RemoteEntry);
}

export function remoteOf(entry: RemoteEntry & { [DECLARED_IN]?: Declaration }): Remote {
  return {
    url: String(urlOf(entry)),
    headers: asText(entry.headers),
    sse: transportOf(entry) === "sse",
    oauth: oauthOf(entry),
    declaredIn: entry[DECLARED_IN],
  };
}

async function commandOf({ command, args, env, envFile, cwd }: CommandEntry): Promise<Command> {
  const fromFile = envFile ? await readEnvFile(envFile) : {};
  const [program = command, ...leading] = wordsOf(command, cwd ?? ".");
  return {
    command: program,
    args: [...leading, ...(args?.map(String) ?? [])],
    env: asText({ ...fromFile, ...env }),
    cwd: cwd || undefined,
  };
}

/** Cursor takes a whole line as `command`, such as `npx -y my-server "My Notes"`. A path with spaces stays whole. */
function wordsOf(command: string, cwd: string): string[] {
  if (!/^[\w.-]+ /.test(command) || existsSync(resolve(cwd, command))) return [command];
  const words = command.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

async function readEnvFile(path: string): Promise<Record<string, string>> {
  const { parse } = await import("dotenv");
  const text = await readFile(path, "utf8").catch((error: NodeJS.ErrnoException) => {
    const reason = error.code === "ENOENT" ? "there is no such file." : error.message;
    throw new DefinitionError([{ path: ["envFile"], message: `Cannot read ${path}: ${reason}` }]);
  });
  return parse(text);
}

function oauthOf({ oauth, auth, oauthClient }: RemoteEntry): OAuthSettings | undefined {
  if (!oauth && !auth && !oauthClient) return undefined;
  const port = oauth?.callbackPort;
  return {
    ...oauth,
    clientId: oauth?.clientId ?? auth?.CLIENT_ID ?? oauthClient?.clientId,
    clientSecret: oauth?.clientSecret ?? auth?.CLIENT_SECRET ?? oauthClient?.clientSecret,
    scope: [oauth?.scopes ?? auth?.scopes ?? []].flat().join(" ") || undefined,
    redirectUri: oauth?.redirectUri ?? (port === undefined ? undefined : `http://localhost:${port}/callback`),
  };
}

function asText(values: CommandEntry["env"]): Record<string, string> {
  const given = Object.entries(values ?? {}).filter(([, value]) => value !== null);
  return Object.fromEntries(given.map(([name, value]) => [name, String(value)]));
}
