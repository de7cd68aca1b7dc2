import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { delimiter, join } from "node:path";
import { setTimeout } from "node:timers/promises";

export function findProgram(name: string, install: string, otherFolders: readonly string[] = []): string {
  const folders = [...(process.env.PATH ?? "").split(delimiter), ...otherFolders];
  const found = folders.map((folder) => join(folder, name)).find(existsSync);
  if (!found) throw new Error(`These tests need \`${name}\` on the PATH. Install it with ${install}.`);
  return found;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export type Daemon = { stop(signal: NodeJS.Signals): Promise<void> };

/** Starts a server, and waits until `probe` stops throwing. */
export async function startDaemon(
  program: string,
  args: readonly string[],
  options: SpawnOptions,
  probe: () => Promise<unknown>,
): Promise<Daemon> {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  child.stderr.on("data", (chunk) => {
    log = (log + chunk).slice(-4000);
  });
  const abandon = () => child.kill("SIGINT");
  process.once("exit", abandon);
  const exited = once(child, "exit").finally(() => process.off("exit", abandon));
  while (!(await succeeds(probe))) {
    if (hasExited(child)) throw new Error(`${program} did not start:\n${log}`);
    await setTimeout(100);
  }
  return {
    async stop(signal) {
      child.kill(signal);
      await exited;
    },
  };
}

function succeeds(probe: () => Promise<unknown>): Promise<boolean> {
  return probe().then(
    () => true,
    () => false,
  );
}

function hasExited(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}
