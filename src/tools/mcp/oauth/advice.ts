// What to tell someone whose server wants a login.
import { shellWords } from "../../../base/text.ts";
import type { Remote } from "../address.ts";
import type { LoginError } from "./authorizer.ts";

/** Scopes come from the server, so they go into the suggested command only if they have no special characters. */
const PLAIN_SCOPES = /^[\w:./@ -]{1,500}$/;
/** A URL is shown only if its path is short words and it has no query, since anything else may hold an API key. */
const PLAIN_PATH = /^(\/([a-z_.-]{0,24}|v\d+))*$/;

const PROBLEMS = {
  missing: "it needs a login.",
  ended: "its login has expired or was revoked.",
  scope: "its login does not allow this.",
};

export function loginAdvice(
  remote: Remote,
  problem: keyof typeof PROBLEMS,
  challenge: LoginError["challenge"],
): string {
  const mayTakeKey = problem === "missing" && !challenge.resourceMetadataUrl && !remote.oauth;
  const cause = mayTakeKey ? 'it answered 401. It needs a key in "headers", or a login.' : PROBLEMS[problem];
  const wanted = problem === "scope" && PLAIN_SCOPES.test(challenge.scope ?? "") ? challenge.scope : undefined;
  return `${cause} Run: bylaw login ${loginArguments(remote, wanted)}`;
}

function loginArguments({ url, oauth = {}, declaredIn }: Remote, scope: string | undefined): string {
  const option = (name: string, value: string | undefined): string[] => (value ? [name, value] : []);
  if (declaredIn) return shellWords([declaredIn.file, declaredIn.server, ...option("--scope", scope)]);
  const { href, pathname, search, hash } = new URL(url);
  return shellWords([
    PLAIN_PATH.test(pathname) && !search && !hash ? href : "ITS_URL",
    ...option("--client-id", oauth.clientId),
    ...option("--scope", scope ?? oauth.scope),
    ...option("--redirect-uri", oauth.redirectUri),
  ]).concat(oauth.clientSecret ? " (with its secret in BYLAW_CLIENT_SECRET)" : "");
}
