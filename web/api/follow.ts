// One run, kept up to date from its stream of events.
import { useMemo, useState } from "preact/hooks";
import { messageOf } from "../../src/base/errors.ts";
import { isUnfinished, summarize } from "../../src/log/summary.ts";
import { Timeline } from "../../src/log/timeline.ts";
import type { RunDetail, RunSummary, StartRequest, StreamEvent } from "../../src/server/api.ts";
import { Cell, useCell } from "../cell.ts";
import { isPermanent, request, runPath, stream } from "./client.ts";
import { type Loaded, refresh, useRepeat } from "./poll.ts";

/** `timeline` changes in place as events arrive, and each update is a new `LiveRun`. */
export type LiveRun = RunSummary & Pick<RunDetail, "subRuns"> & { timeline: Timeline };

/** The props of a component that shows part of a run. `reload` reads the run afresh. */
export type RunProps = { run: LiveRun; reload(): void };

const FRAME_MS = 50;

/** The open streams of the runs that this page has started, until `useRun` takes them over. */
const startedStreams = new Map<string, { run: RunDetail; events: AsyncGenerator<StreamEvent, void>; close(): void }>();

/** Gives the run as it starts. Its stream is kept for `useRun`, since a new one would miss the first words. */
export async function startRun(start: StartRequest): Promise<RunDetail> {
  const connection = new AbortController();
  const events = await stream("runs", { body: { ...start, stream: true }, signal: connection.signal });
  const { value: first } = await events.next();
  const summary = first?.type === "run.started" ? summarize(undefined, first) : undefined;
  if (!summary || first?.type !== "run.started") throw new Error("The server did not say whether the run started.");
  const run = { ...summary, events: [first], subRuns: {} };
  startedStreams.set(run.id, { run, events, close: () => connection.abort() });
  return run;
}

/** `id` must not change, so key the component by it. */
export function useRun(id: string): Loaded<LiveRun> & { reload(): void } {
  const state = useMemo(() => new Cell<Loaded<LiveRun>>({}), []);
  const [reloads, setReloads] = useState(0);
  useRepeat(
    (signal) => follow(id, signal, (data) => signal.aborted || state.set({ data })),
    (error) => {
      // The page's header reports a lost connection. Reporting it here too would move the run's buttons.
      if (!state.value.data || isPermanent(error)) state.set({ ...state.value, error: messageOf(error) });
    },
    [reloads],
  );
  return { ...useCell(state), reload: () => setReloads((count) => count + 1) };
}

async function follow(id: string, signal: AbortSignal, show: (run: LiveRun) => void): Promise<"again" | "done"> {
  let started = startedStreams.get(id);
  startedStreams.delete(id);
  if (started) signal.addEventListener("abort", started.close);

  // The run is read again after each pause, since the stream may have missed the ids of its sub-agents' runs.
  for (; ; started = undefined) {
    const { events: stored, ...summary } = started?.run ?? (await request<RunDetail>(runPath(id), { signal }));
    const run = { ...summary, timeline: new Timeline(stored) };
    show(run);
    if (!isUnfinished(run.status)) return "done";
    const events = started?.events ?? (await stream(`${runPath(id)}/events?after=${stored.at(-1)?.seq}`, { signal }));
    if (!(await readToEnding(run, events, show))) return "again";
    refresh();
  }
}

/** Whether a pause or an ending came before the stream closed. A burst of events is shown once. */
async function readToEnding(
  start: LiveRun,
  events: AsyncIterable<StreamEvent>,
  show: (run: LiveRun) => void,
): Promise<boolean> {
  const { subRuns, timeline } = start;
  let run = start;
  let frame: number | undefined;
  const flush = (): void => {
    clearTimeout(frame);
    frame = undefined;
    show({ ...run });
  };
  try {
    for await (const event of events) {
      timeline.add(event);
      if ("seq" in event) run = { ...(summarize(run, event) ?? run), subRuns, timeline };
      if (event.type === "run.ended") return true;
      frame ??= setTimeout(flush, FRAME_MS);
    }
    return false;
  } finally {
    flush();
  }
}
