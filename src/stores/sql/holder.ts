// The name under which a lease is held. It says enough for a neighbour to tell that the holder has died.
import { randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";

const HOST = identifyHost();

/** Different for every lease, so it is also the fence that keeps out a former holder. */
export function newHolder(): string {
  return `${randomUUID()} ${process.pid} ${HOST}`;
}

/** Whether `holder` is known to be dead. Only its lease running out can tell that of one on another host. */
export function isDead(holder: string): boolean {
  const [, pid, ...host] = holder.split(" ");
  if (host.join(" ") !== HOST) return false;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

/** The same for processes that see each other's ids. Containers can share a host name without doing so. */
function identifyHost(): string {
  if (process.platform !== "linux") return hostname();
  try {
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    return `${hostname()} ${boot} ${readlinkSync("/proc/self/ns/pid")}`;
  } catch {
    return `${hostname()} ${randomUUID()}`;
  }
}
