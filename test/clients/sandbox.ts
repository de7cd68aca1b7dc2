// Where a client runs: an empty home folder, dummy keys, no telemetry, and a proxy that lets nothing leave the machine.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

/** Each turns off something that a client would send to, or fetch from, its maker. */
const OFFLINE = {
  DO_NOT_TRACK: "1",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  PYDANTIC_AI_NO_VERSION_CHECK: "1",
  HF_HUB_OFFLINE: "1",
  HF_HUB_DISABLE_TELEMETRY: "1",
  OPENCODE_DISABLE_AUTOUPDATE: "1",
  OPENCODE_DISABLE_MODELS_FETCH: "1",
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
  // opencode installs a package for plugins when it starts.
  npm_config_offline: "true",
};

/** Every client's key, which is also the token of the server's one caller. */
export const KEY = "dummy";

/** All that points a client at the server at `url`. */
const variablesFor = (url: string) => ({
  OPENAI_BASE_URL: `${url}/v1`,
  OPENAI_API_KEY: KEY,
  ANTHROPIC_BASE_URL: url,
  ANTHROPIC_API_KEY: KEY,
  QIANFAN_BASE_URL: url,
  QIANFAN_CONSOLE_API_BASE_URL: url,
  QIANFAN_IAM_BASE_URL: url,
  QIANFAN_ACCESS_KEY: "any",
  QIANFAN_SECRET_KEY: KEY,
  CHAT_URL: `${url}/api/chat`,
  CHAT_TOKEN: KEY,
});

/** Returns the server's URL. */
export async function listen(http: Server): Promise<string> {
  await once(http.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
}

export type Sandbox = Awaited<ReturnType<typeof openSandbox>>;

export async function openSandbox(url: string) {
  /** Where the client tried to go, other than 127.0.0.1. */
  const refused: string[] = [];
  const proxy = createServer((request, response) => {
    refused.push(`${request.url}`);
    response.writeHead(403).end();
  }).on("connect", (request, socket) => {
    refused.push(`${request.url}`);
    socket.on("error", () => socket.destroy()).end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  const proxyUrl = await listen(proxy);
  const proxies = Object.entries({ HTTP_PROXY: proxyUrl, HTTPS_PROXY: proxyUrl, NO_PROXY: "127.0.0.1" });

  const home = mkdtempSync(join(tmpdir(), "bylaw-client-"));
  const cwd = join(home, "project");
  mkdirSync(cwd);
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    PYTHONUTF8: "1",
    ...OFFLINE,
    ...Object.fromEntries([...proxies, ...proxies.map(([name, value]) => [name.toLowerCase(), value])]),
    ...variablesFor(url),
  };

  const running = new Set<ReturnType<typeof spawn>>();
  function start(command: string, args: readonly string[]) {
    const child = spawn(command, args, { cwd, env });
    running.add(child);
    return child.on("exit", () => running.delete(child));
  }

  return {
    home,
    cwd,
    refused,
    start,
    /** Returns standard output, or throws with both outputs if the command fails. */
    async run(command: string, args: readonly string[]): Promise<string> {
      const child = start(command, args);
      child.stdin.end();
      const [stdout, stderr, [code]] = await Promise.all([
        text(child.stdout),
        text(child.stderr),
        once(child, "close"),
      ]);
      if (code !== 0) throw new Error(`${command} ended with ${code}:\n${stdout}\n${stderr}`);
      return stdout;
    },
    async close(): Promise<void> {
      await Promise.all([...running].map((child) => child.kill() && once(child, "exit")));
      proxy.close().closeAllConnections();
      rmSync(home, { recursive: true, maxRetries: 3 });
    },
  };
}
