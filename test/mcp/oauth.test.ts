// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables of config files
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { loadAgent } from "bylaw/agent-file";
import { mcp } from "bylaw/mcp";
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { folderWith } from "../agent-file/support.ts";
import { MAIN } from "../cli/support.ts";
import { authorizationServer } from "./authorization.ts";
import { caller, type Guard, httpDepot, listen, sseDepot } from "./servers.ts";

const stops: (() => void)[] = [];
const onEnd = (stop: () => void) => void stops.push(stop);
afterAll(() => stops.map((stop) => stop()));

const issuer = await authorizationServer(onEnd);
/** Answers in the depot's place, once a request has been authorized. */
let mishap: Guard | undefined;
const depot = await httpDepot({
  guard: async (...exchange) => issuer.guard(...exchange) || Boolean(await mishap?.(...exchange)),
  onEnd,
});
const project = folderWith({
  "agent.yaml": "model: ollama:m\ntools: [{ mcpServers: .mcp.json }]",
  ".mcp.json": JSON.stringify({ mcpServers: { depot: { type: "http", url: depot.url } } }),
});

/** Runs a command, and has `browse` open any page that it prints. */
async function bylaw(args: string[], browse: (page: URL) => Promise<unknown> = fetch, cwd = project) {
  const env = { XDG_CONFIG_HOME: process.env.XDG_CONFIG_HOME, SECRET: "client-secret" };
  const child = spawn(process.execPath, [MAIN, ...args], { cwd, env, timeout: 50_000 });
  onEnd(() => child.kill());
  let stderr = "";
  let browsing: Promise<unknown> | undefined;
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
    const page = /^ {2}(http\S+)\n/m.exec(stderr)?.[1];
    if (page) browsing ??= browse(new URL(page));
  });
  const [stdout, [code]] = await Promise.all([text(child.stdout), once(child, "close")]);
  await browsing;
  return { code, stdout, stderr };
}

const logins = () => join(process.env.XDG_CONFIG_HOME ?? "", "bylaw", "logins");
const expectNoToken = (seen: unknown) =>
  expect(issuer.issued.filter((token) => JSON.stringify(seen).includes(token))).toEqual([]);

// One login serves every test that needs one: each starts with a copy of it, and with only its tokens valid.
const forgeries: number[] = [];
const first = await bylaw(["login", "agent.yaml"], async (page) => {
  for (const query of ["code=forged", "code=forged&state=wrong"]) {
    forgeries.push((await fetch(`${page.searchParams.get("redirect_uri")}?${query}`)).status);
  }
  await fetch(page);
});
const firstLogins = logins();
const [accessToken = "", refreshToken = ""] = issuer.issued;

beforeEach(() => {
  vi.stubEnv("XDG_CONFIG_HOME", folderWith());
  Object.assign(issuer, { access: new Set([accessToken]), refresh: new Set([refreshToken]), refused: [] });
  Object.assign(issuer, { refreshes: 0, isDown: false, gate: Promise.resolve() });
  depot.seen = [];
  mishap = undefined;
});

describe("bylaw login", () => {
  test("registers a client, ignores a callback with the wrong state, and asks for this server's token", () => {
    expect(first).toMatchObject({ code: 0, stdout: "✓ Logged in to depot (9 tools)\n" });
    expect(forgeries).toEqual([400, 400]);
    expect(issuer.requests[0]).toMatchObject({ resource: new URL(depot.url), scopes: ["read"] });
    expectNoToken(first);
  });

  test("saves one file, for its owner alone and outside the project", () => {
    const paths = [firstLogins, ...readdirSync(firstLogins).map((name) => join(firstLogins, name))];
    expect(paths.map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    expect(readdirSync(project)).toEqual([".mcp.json", "agent.yaml"]);
  });

  test("uses the client and the endpoints that an entry names, also for an HTTP+SSE server and its refresh", async () => {
    const guard: Guard = (request, response) =>
      request.url === "/resource" ? Boolean(response.writeHead(404).end()) : issuer.guard(request, response);
    const old = await sseDepot({ guard });
    const spare = await listen(() => {});
    spare.stop();
    const redirectUri = spare.url.replace("/mcp", "/back");
    issuer.clients.set("mine", { client_id: "mine", client_secret: "client-secret", redirect_uris: [redirectUri] });
    const endpoints = { authorizationUrl: `${issuer.url}authorize`, tokenUrl: `${issuer.url}token` };
    const oauth = { ...endpoints, clientId: "mine", clientSecret: "${SECRET}", scopes: ["read", "write"], redirectUri };
    const folder = folderWith({ "agent.yaml": JSON.stringify({ tools: [{ mcp: { url: old.url, oauth } }] }) });
    const clients = issuer.clients.size;
    expect(await bylaw(["login", "agent.yaml", new URL(old.url).host], fetch, folder)).toMatchObject({ code: 0 });
    expect([issuer.clients.size, issuer.requests.at(-1)]).toMatchObject([
      clients,
      { redirectUri, scopes: oauth.scopes },
    ]);

    const tools = await mcp({ url: old.url });
    issuer.access.clear();
    expect((await caller([{ tool: "order" }], { tools }).run()).calls).toMatchObject([{ outcome: "ok" }]);
    expect([issuer.refreshes, old.count("tools/call")]).toEqual([1, 1]);
  });

  test("that is refused saves nothing, and shows the server's words only as text", async () => {
    let shown = "";
    const { url } = await listen((_, response) => response.writeHead(401).end());
    const oauth = { authServerMetadataUrl: `${issuer.url}.well-known/oauth-authorization-server` };
    const file = join(folderWith({ "agent.yaml": JSON.stringify({ tools: [{ mcp: { url, oauth } }] }) }), "agent.yaml");
    const ended = await bylaw(["login", file], async ({ searchParams: sent }) => {
      const query = { state: sent.get("state") ?? "", error: "access_denied", error_description: "<b>\x1b[2JNo\n✓ ok" };
      shown = await (await fetch(`${sent.get("redirect_uri")}?${new URLSearchParams(query)}`)).text();
    });
    expect(ended).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/refused \(access_denied: <b>No ✓ ok\)\.\n$/),
    });
    expect(shown).not.toContain("<b>");
    expect(readdirSync(process.env.XDG_CONFIG_HOME ?? "")).toEqual([]);
  });
});

describe("with no login", () => {
  test("a server fails with the command to run", async () => {
    await expect(mcp({ url: depot.url })).rejects.toMatchObject({
      code: "mcp_unavailable",
      message: expect.stringContaining(`it needs a login. Run: bylaw login ${depot.url}`),
    });
    await expect(loadAgent(join(project, "agent.yaml"))).rejects.toThrow(
      `Run: bylaw login ${project}/agent.yaml depot`,
    );
  });

  test.each([
    { oauth: { clientId: "my app", clientSecret: "client-secret" } },
    { auth: { CLIENT_ID: "my app", CLIENT_SECRET: "client-secret" } },
    { oauthClient: { clientId: "my app", clientSecret: "client-secret" } },
  ])("the command leaves out a URL that may hold a key, and the secret of %j", async (client) => {
    await expect(mcp({ url: `${depot.url}?key=k`, ...client })).rejects.toThrow(
      /Run: bylaw login ITS_URL --client-id 'my app' \(with its secret in BYLAW_CLIENT_SECRET\)$/,
    );
  });
});

describe("with a login", () => {
  beforeEach(() => cpSync(firstLogins, logins(), { recursive: true }));
  const order = async (tools: Awaited<ReturnType<typeof mcp>>) => {
    const { run, events, model } = caller([{ tool: "order" }], { tools });
    const result = await run();
    expectNoToken([result, events, model.requests]);
    expect(result.status).toBe("done");
    return result.calls[0];
  };

  test("a token that the server takes for expired is refreshed, and the effect runs once", async () => {
    const tools = await mcp({ url: depot.url });
    issuer.access.clear();
    expect(await order(tools)).toMatchObject({ outcome: "ok" });
    expect([issuer.refreshes, depot.count("tools/call")]).toEqual([1, 1]);
  });

  test("a token that is past its time is refreshed before it is sent", async () => {
    issuer.access.clear();
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_600_000 });
    onTestFinished(() => void vi.useRealTimers());
    expect(await order(await mcp({ url: depot.url }))).toMatchObject({ outcome: "ok" });
    expect([issuer.refreshes, issuer.refused]).toEqual([1, []]);
  });

  test("concurrent calls and another process share one refresh", async () => {
    const tools = await mcp({ url: depot.url, readOnly: ["order"] });
    issuer.access.clear();
    const other = bylaw(["check", "agent.yaml"]);
    // The other process's refresh is held until all three calls have been turned away too.
    issuer.gate = vi.waitUntil(() => issuer.refused.length >= 4, { timeout: 30_000 }).then(() => {});
    await vi.waitUntil(() => issuer.refreshes > 0, { timeout: 30_000 });
    const { calls } = await caller([[1, 2, 3].map((shelf) => ({ tool: "order", args: { shelf } }))], { tools }).run();

    expect(calls.map(({ outcome }) => outcome)).toEqual(["ok", "ok", "ok"]);
    expect([(await other).code, issuer.refreshes, depot.count("tools/call")]).toEqual([0, 1, 3]);
  });

  test("an effect that is stopped during a refresh is not sent afterwards", async () => {
    const tools = await mcp({ url: depot.url });
    issuer.access.clear();
    const stop = new AbortController();
    const stopped = caller([{ tool: "order" }], { tools }).agent.run("Go.", { signal: stop.signal });
    issuer.gate = vi
      .waitUntil(() => issuer.refreshes > 0, { timeout: 30_000 })
      .then(() => stop.abort())
      .then(() => stopped.then(() => {}));
    await stopped;
    await vi.waitUntil(() => depot.count("notifications/cancelled"), { timeout: 30_000 });
    expect([await order(tools), depot.count("tools/call")]).toMatchObject([{ outcome: "ok" }, 1]);
  });

  test("a relative XDG_CONFIG_HOME is ignored, so that no token is kept in a project", async () => {
    const home = folderWith();
    cpSync(firstLogins, join(home, ".config/bylaw/logins"), { recursive: true });
    const ownHome = process.env.HOME;
    onTestFinished(() => void vi.stubEnv("HOME", ownHome));
    vi.stubEnv("HOME", home);
    vi.stubEnv("XDG_CONFIG_HOME", "config");
    expect(await order(await mcp({ url: depot.url }))).toMatchObject({ outcome: "ok" });
  });

  test("the lock of a process that died does not stop a refresh", async () => {
    const lock = join(logins(), `${readdirSync(logins())[0]}.lock`);
    mkdirSync(lock);
    utimesSync(lock, 0, 0);
    issuer.access.clear();
    expect(await order(await mcp({ url: depot.url }))).toMatchObject({ outcome: "ok" });
  });

  test("a revoked one makes an effect a plain error, with the command to run", async () => {
    const tools = await mcp({ url: depot.url });
    issuer.access.clear();
    issuer.refresh.clear();
    const error = expect.stringContaining(`its login has expired or was revoked. Run: bylaw login ${depot.url}`);
    expect(await order(tools)).toMatchObject({ outcome: "error", error });
    expect(depot.count("tools/call")).toBe(0);
  });

  test("an authorization server that is down fails the call, and the login outlasts it", async () => {
    const tools = await mcp({ url: depot.url });
    issuer.access.clear();
    issuer.isDown = true;
    expect(await order(tools)).toMatchObject({
      outcome: "error",
      error: expect.stringContaining("could not be refreshed"),
    });
    issuer.isDown = false;
    expect(await order(tools)).toMatchObject({ outcome: "ok" });
  });

  test("a server that refuses a fresh token too is not asked a third time", async () => {
    const tools = await mcp({ url: depot.url });
    let posts = 0;
    mishap = ({ method }, response) => method === "POST" && ++posts > 0 && Boolean(response.writeHead(401).end());
    expect([await order(tools), posts]).toMatchObject([{ outcome: "error" }, 2]);
  });

  test.each([
    ["write", " --scope 'read write'"],
    ["$(reboot)", ""],
  ])("a call that needs the scope %s is a plain error", async (scope, option) => {
    const tools = await mcp({ url: depot.url });
    const challenge = { "www-authenticate": `Bearer error="insufficient_scope", scope="${scope}"` };
    mishap = (_, response) => Boolean(response.writeHead(403, challenge).end());
    expect((await order(tools))?.error?.split("Run: ")[1]).toBe(`bylaw login ${depot.url}${option}`);
  });

  test("a token that the server quotes is hidden, in an error and in a result", async () => {
    const tools = await mcp({ url: depot.url });
    const result = { content: [{ type: "text", text: `You are ${accessToken}` }] };
    const { calls } = await caller([{ tool: "answer", args: { result } }], { tools }).run();
    expect(calls[0]?.result).toBe("You are [hidden]");
    mishap = ({ headers }, response) => Boolean(response.writeHead(422).end(headers.authorization));
    expect((await order(tools))?.error).toContain("Bearer [hidden]");
  });

  test("the token goes to no other URL, even by a redirect", async () => {
    await expect(mcp({ url: `${depot.url}/other` })).rejects.toThrow("it needs a login");
    expect(issuer.refused).toEqual([""]);

    const reached: unknown[] = [];
    const elsewhere = await listen((request, response) => response.end(String(reached.push(request.headers))));
    mishap = (_, response) => Boolean(response.writeHead(307, { location: elsewhere.url }).end());
    await expect(mcp({ url: depot.url })).rejects.toThrow("307");
    expect(reached).toEqual([]);
  });

  test("an Authorization header is sent in its place", async () => {
    await expect(mcp({ url: depot.url, headers: { Authorization: "Bearer own" } })).rejects.toThrow(
      'Check its "headers"',
    );
    expect(issuer.refused).toEqual(["own"]);
  });

  test("bylaw logout revokes and deletes it, also for an agent that is running", async () => {
    const tools = await mcp({ url: depot.url });
    const stdout = `Logged out of ${new URL(depot.url).host}.\n`;
    expect(await bylaw(["logout", depot.url])).toMatchObject({ code: 0, stdout });
    expect([readdirSync(logins()), issuer.access.size, issuer.refresh.size]).toEqual([[], 0, 0]);
    expect((await order(tools))?.error).toContain("it needs a login");
  });
});
