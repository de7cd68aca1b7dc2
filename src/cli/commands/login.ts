import { isModule } from "../../agent-file/modules.ts";
import { parseAgentFile } from "../../agent-file/parse.ts";
import { serversOf } from "../../agent-file/servers.ts";
import { isServerSource } from "../../agent-file/sources.ts";
import { BylawError } from "../../base/errors.ts";
import { didYouMean, plural } from "../../base/text.ts";
import { type Remote, remoteOf } from "../../tools/mcp/address.ts";
import { type RemoteEntry, urlFaults, urlOf } from "../../tools/mcp/entry.ts";
import { type Challenge, LoginError } from "../../tools/mcp/oauth/authorizer.ts";
import { logIn, logOut } from "../../tools/mcp/oauth/login.ts";
import { readLogin } from "../../tools/mcp/oauth/logins.ts";
import { Session } from "../../tools/mcp/session.ts";
import { EXIT, usageError } from "../exit.ts";
import { clean, err, oneLine, out } from "../terminal.ts";

type Options = { clientId?: string; scope?: string; redirectUri?: string };
type Target = { name: string; remote: Remote };

/** A server that is named always gets a new login. Of a whole file's, only those that ask for one do. */
export async function login(source: string, server: string | undefined, options: Options): Promise<number> {
  const targets = await findTargets(source, server);
  if (targets.length > 1 && Object.keys(options).length > 0) {
    throw usageError(`Name the server that these options are for: ${targets.map(({ name }) => name).join(", ")}.`);
  }
  const isNamed = server !== undefined || isUrl(source) || Object.keys(options).length > 0;
  let code: number = EXIT.done;
  for (const { name, remote } of targets) {
    try {
      out.line(`${out.green("✓")} ${await logInTo(oneLine(name), withOptions(remote, options), isNamed)}`);
    } catch (error) {
      // One server that is down must not stop the logins to the others.
      if (!(error instanceof BylawError)) throw error;
      err.line(`${err.red("error:")} ${oneLine(error.message)}`);
      code = EXIT.failed;
    }
  }
  return code;
}

export async function logout(source: string, server: string | undefined): Promise<number> {
  for (const { name, remote } of await findTargets(source, server)) {
    const outcomes = {
      none: `There is no login for ${name}.`,
      revoked: `Logged out of ${name}.`,
      deleted: `Logged out of ${name}. The tokens are deleted here, but the server did not revoke them.`,
    };
    out.line(oneLine(outcomes[await logOut(remote)]));
  }
  return EXIT.done;
}

/** Returns what to report. */
async function logInTo(name: string, remote: Remote, isNamed: boolean): Promise<string> {
  if (new Headers(remote.headers).has("authorization"))
    return `${name} needs no login: it has an Authorization header.`;
  const challenge = await challengeOf(remote);
  if (!challenge && !isNamed) {
    if (await readLogin(remote.url)) return `Already logged in to ${name}.`;
    if (!remote.oauth) return `${name} asks for no login.`;
  }
  await logIn(remote, challenge ?? {}, (page) => {
    err.line(`To log in to ${name}, open this page in a browser on this machine:\n\n  ${clean(page.href)}\n`);
  });
  const session = await Session.open(remote);
  await session.close();
  return `Logged in to ${name} ${out.dim(`(${plural(session.tools.length, "tool")})`)}`;
}

/** What the server asks for, if it cannot be opened as things are. */
async function challengeOf(remote: Remote): Promise<Challenge | undefined> {
  try {
    await (await Session.open(remote)).close();
    return undefined;
  } catch (error) {
    if (error instanceof Error && error.cause instanceof LoginError) return error.cause.challenge;
    throw error;
  }
}

function withOptions(remote: Remote, options: Options): Remote {
  if (Object.keys(options).length === 0) return remote;
  const secret = options.clientId ? { clientSecret: process.env.BYLAW_CLIENT_SECRET || undefined } : {};
  return { ...remote, oauth: { ...remote.oauth, ...options, ...secret } };
}

async function findTargets(source: string, server: string | undefined): Promise<Target[]> {
  if (isUrl(source)) {
    const [fault] = urlFaults({ url: source });
    if (fault) throw usageError(`The server's address ${fault.message}`);
    if (server !== undefined) throw usageError("Give a URL alone, or an agent file and a server's name.");
    return [{ name: new URL(source).host, remote: remoteOf({ url: source }) }];
  }
  if (isModule(source)) throw usageError("For an agent in a module, give the server's URL instead.");

  // The tools are not loaded, since that is what needs the login.
  const { options, unset, refuse } = await parseAgentFile(source, []);
  if (!options.tools) throw usageError(`${source} has no "tools". Give an agent file, or a server's URL.`);
  const remotes = options.tools
    .flatMap((each, i) =>
      isServerSource(each) ? serversOf(each).map((found) => ({ ...found, path: ["tools", i, ...found.path] })) : [],
    )
    .filter(({ entry }) => urlOf(entry) !== undefined);
  const chosen = remotes.filter(({ name }) => server === undefined || name === server);
  if (remotes.length === 0) throw usageError(`${source} has no MCP server with a URL.`);
  if (chosen.length === 0) {
    const names = remotes.map(({ name }) => name);
    const hint = didYouMean(server ?? "", names) || ` It has ${names.join(", ")}.`;
    throw usageError(`${source} has no remote server "${server}".${hint}`);
  }
  refuse(unset.filter((fault) => chosen.some(({ path }) => path.every((key, i) => fault.path[i] === key))));
  refuse(chosen.flatMap(({ entry, path }) => urlFaults(entry).map((f) => ({ ...f, path: [...path, ...f.path] }))));
  const targets = chosen.map(({ name, entry }) => ({ name, remote: remoteOf(entry as RemoteEntry) }));
  return targets.filter(({ remote }, i) => targets.findIndex((other) => other.remote.url === remote.url) === i);
}

function isUrl(source: string): boolean {
  return source.includes("://");
}
