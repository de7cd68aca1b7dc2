// What every store does in the same way.
import { BylawError } from "../base/errors.ts";
import { abbreviate } from "../base/text.ts";
import type { LogEvent } from "../log/events.ts";
import { changesSummary, type RunSummary, summarize } from "../log/summary.ts";

export const DEFAULT_LIMIT = 100;

export function threadBusy(thread: string): BylawError {
  const hint = "Wait for the run that holds it to end, or cancel that run.";
  return new BylawError("thread_busy", `Thread ${quote(thread)} is in use. ${hint}`);
}

export function leaseLost(thread: string): BylawError {
  const cause = "the run was cancelled, or this process stalled and another took it over";
  return new BylawError("lease_lost", `Thread ${quote(thread)} is no longer held here: ${cause}.`);
}

export function threadChanged(thread: string): BylawError {
  return new BylawError("thread_busy", `Thread ${quote(thread)} has changed since it was read. Try again.`);
}

/** Throws unless the events' `seq` numbers continue a thread of `length` events. */
export function checkSequence(thread: string, length: number, events: readonly LogEvent[]): void {
  if (events.some((event, i) => event.seq !== length + i)) throw threadChanged(thread);
}

/** The runs whose summaries `events` change. */
export function touchedRuns(events: readonly LogEvent[]): string[] {
  return [...new Set(events.filter(changesSummary).map((event) => event.run))];
}

/** The summary of `run` after `events`, given the one before them. */
export function summaryAfter(
  run: string,
  before: RunSummary | undefined,
  events: readonly LogEvent[],
): RunSummary | undefined {
  return events.filter((event) => event.run === run).reduce(summarize, before);
}

/** The text of a run that `RunQuery.search` looks in. */
export function searchText({ id, thread, input }: RunSummary): string {
  return searchable(`${id}\n${thread}\n${input}`);
}

/** Lower-cases here, since databases differ outside ASCII, and replaces characters that they cannot store. */
export function searchable(text: string): string {
  return text.toLowerCase().toWellFormed().replaceAll("\0", "\ufffd");
}

function quote(thread: string): string {
  return JSON.stringify(abbreviate(thread, 80));
}
