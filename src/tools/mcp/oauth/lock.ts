// A lock between processes. The usual package for this installs signal handlers, which would change how the host exits.
import { mkdir, rm, stat, utimes } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 25;
const TOUCH_MS = 1000;
/** A lock that has not been touched for this long was left by a process that died. */
const STALE_MS = 10_000;

/** Runs `work` while holding the lock, which is a folder at `path`. */
export async function withLock<T>(path: string, work: () => Promise<T>): Promise<T> {
  while (!(await tryLock(path))) await sleep(POLL_MS);
  const touching = setInterval(() => utimes(path, new Date(), new Date()).catch(() => {}), TOUCH_MS);
  try {
    return await work();
  } finally {
    clearInterval(touching);
    await rm(path, { recursive: true, force: true });
  }
}

async function tryLock(path: string): Promise<boolean> {
  try {
    await mkdir(path, 0o700);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  // Removing a stale lock takes a lock too. Otherwise a second waiter could remove the first one's new lock.
  if (await isStale(path)) {
    await withLock(`${path}.stale`, async () => {
      if (await isStale(path)) await rm(path, { recursive: true, force: true });
    });
  }
  return false;
}

async function isStale(path: string): Promise<boolean> {
  const status = await stat(path).catch(() => undefined);
  return status !== undefined && Math.abs(Date.now() - status.mtimeMs) > STALE_MS;
}
