// Stands in for `fresh()` when a stored run is checked again: each read gets the outcome that it had then.
import { equal } from "../base/json.ts";
import type { LogEvent } from "../log/events.ts";
import type { Reader } from "./ports.ts";

/** `events` are those of one call or answer. The latest read counts. */
export function storedReader(events: readonly LogEvent[]): Reader {
  const reads = events.filter((event) => event.type === "fact.read");
  return async ({ tool, args }) => reads.findLast((read) => read.tool === tool.name && equal(read.args, args));
}

/**
 * For the duties of one run. A duty reads once for each trigger, or until the read succeeds. With no trigger, its read
 * comes before any of the same call for an answer.
 */
export function storedDutyReader(log: readonly LogEvent[], run: string): Reader {
  const reads = log.filter((event) => event.type === "fact.read").filter((read) => read.run === run && !read.call);
  return async ({ rule, trigger, tool, args }) => {
    const same = reads.filter((read) => read.trigger === trigger && read.tool === tool.name && equal(read.args, args));
    const own = same.some((read) => read.rule === rule) ? same.filter((read) => read.rule === rule) : same;
    return own.find(({ error }) => error === undefined) ?? own[0];
  };
}
