// Lease holder ids. They include the pid and host, so that a process on the same host can detect a dead holder.
import { randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";

const HOST = identifyHost();

/** Unique to each lease, so it also serves as a fencing token against a former holder. */
export function newHolder(): string {
  return `${randomUUID()} ${process.pid} ${HOST}`;
}

/** Whether `holder` is known to be dead. Always false for one on another host, whose lease has to expire. */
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

/** Equal only for processes that share a pid namespace. A host name is not enough, since containers can share one. */
function identifyHost(): string {
  if (process.platform !== "linux") return hostname();
  try {
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    return `${hostname()} ${boot} ${readlinkSync("/proc/self/ns/pid")}`;
  } catch {
    return `${hostname()} ${randomUUID()}`;
  }
}
