import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

/** What `npm start` runs after building, with no keys, no `.env`, no models, and a hub that refuses everything. */
export async function start(env: NodeJS.ProcessEnv, ...args: string[]): Promise<{ stdout: string; stderr: string }> {
  const cwd = await mkdtemp(join(tmpdir(), "bylaw-start-"));
  const hub = createServer((_request, response) => response.writeHead(403).end()).listen(0, "127.0.0.1");
  await once(hub, "listening");
  const { PATH, BYLAW_THREADS } = process.env;
  const HF_ENDPOINT = `http://127.0.0.1:${(hub.address() as AddressInfo).port}`;
  try {
    return await promisify(execFile)(resolve("node_modules/.bin/tsx"), [resolve("scripts/start/main.ts"), ...args], {
      cwd,
      env: { PATH, BYLAW_THREADS, HF_ENDPOINT, HOME: cwd, BYLAW_MODELS_DIR: cwd, ...env },
    });
  } finally {
    hub.close();
    await rm(cwd, { recursive: true });
  }
}
