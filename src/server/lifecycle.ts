// Starts and stops the part of a server that needs no HTTP: its runs, and their recovery.
import type { RunKind } from "../log/events.ts";
import type { Runner } from "../run/runner.ts";
import { limitsOf, type ServerOptions } from "./options.ts";
import { recover } from "./runs/recovery.ts";
import type { Service } from "./service.ts";
import { Slots } from "./slots.ts";

/** `drain` and `close` are as on a `Server`. */
type Started = { service: Service; drain(): Promise<void>; close(): Promise<void> };

/** With `only`, unfinished runs of other kinds are left alone. */
export function startService(runner: Runner, options: ServerOptions, only?: RunKind): Started {
  const limits = limitsOf(options);
  const slots = new Slots(limits.runs, options);
  const report = options.onError ?? warn;
  const [stopping, stopped] = [new AbortController(), new AbortController()];
  const service: Service = { runner, options, limits, slots, feeds: new Set(), stopped: stopped.signal, report };
  const recovering = recover(service, stopping.signal, only);

  const stop = async (runsStopped: Promise<void>): Promise<void> => {
    stopping.abort();
    await Promise.all([runsStopped, recovering]);
    for (const feed of service.feeds) feed.close();
    stopped.abort();
  };
  return { service, drain: () => stop(slots.drain()), close: () => stop(slots.abortAll()) };
}

function warn(error: unknown): void {
  process.emitWarning(error instanceof Error ? error : String(error));
}
