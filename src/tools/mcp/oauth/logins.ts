// Saved logins: one file for each server, outside any project, that only its owner can read.
import { randomUUID } from "node:crypto";
import { chmod, mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import type {
  AuthorizationServerMetadata,
  OAuthClientInformationMixed,
  OAuthTokens,
} from "@modelcontextprotocol/client";
import { fingerprint } from "../../../base/hash.ts";
import { withLock } from "./lock.ts";

/** All that a refresh needs. It discovers nothing anew, so a server cannot redirect the refresh token elsewhere. */
export type Login = {
  authorizationServer: string;
  metadata?: AuthorizationServerMetadata;
  resource?: string;
  client: OAuthClientInformationMixed;
  tokens: OAuthTokens;
  /** When the access token expires, in epoch milliseconds. */
  expiresAt?: number;
};

/** A file that cannot be read counts as no login: most servers need none, and a new login replaces it. */
export async function readLogin(url: string): Promise<Login | undefined> {
  try {
    const login = JSON.parse(await readFile(fileOf(url), "utf8")) as Login;
    return typeof login.tokens.access_token === "string" ? login : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Replaces a login with what `change` gives, or deletes it for `undefined`. One process at a time does so, since a
 * refresh token may work only once.
 */
export async function updateLogin(
  url: string,
  change: (saved: Login | undefined) => Promise<Login | undefined>,
): Promise<Login | undefined> {
  const file = fileOf(url);
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  await chmod(dirname(file), 0o700);
  return withLock(`${file}.lock`, async () => {
    const saved = await readLogin(url);
    const changed = await change(saved);
    if (changed === undefined) await rm(file, { force: true });
    else if (changed !== saved) await writeAtomically(file, JSON.stringify(changed));
    return changed;
  });
}

export function withExpiry(tokens: OAuthTokens): Pick<Login, "tokens" | "expiresAt"> {
  return { tokens, expiresAt: tokens.expires_in ? Date.now() + tokens.expires_in * 1000 : undefined };
}

/** Named after the whole URL, so two servers on one host never share a token. */
function fileOf(url: string): string {
  const { href, hostname } = new URL(url);
  // A relative path would put tokens in the project. The XDG specification says to ignore one.
  const { XDG_CONFIG_HOME = "" } = process.env;
  const config = isAbsolute(XDG_CONFIG_HOME) ? XDG_CONFIG_HOME : join(homedir(), ".config");
  return join(config, "bylaw", "logins", `${hostname.replace(/[^\w.-]/g, "_")}-${fingerprint(href)}.json`);
}

async function writeAtomically(file: string, text: string): Promise<void> {
  const draft = `${file}.${randomUUID()}`;
  try {
    await writeFile(draft, text, { mode: 0o600, flush: true });
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}
