// One run, kept up to date from its stream of events.
import { useMemo, useRef, useState } from "preact/hooks";
import { messageOf } from "../../src/base/errors.ts";
import { isUnfinished, summarize } from "../../src/log/summary.ts";
import { Timeline } from "../../src/log/timeline.ts";
import type { RunDetail, RunSummary, StreamEvent } from "../../src/server/api.ts";
import { Cell, useCell } from "../cell.ts";
import { detailPath, isPermanent, request, runPath, stream } from "./client.ts";
import { type Loaded, refresh, useRepeat, useRevision } from "./poll.ts";

/** `events` and `timeline` change in place as events arrive, and each update is a new `LiveRun`. */
export type LiveRun = RunSummary & Pick<RunDetail, "events" | "subRuns"> & { timeline: Timeline };

/** The props of a component that shows part of a run. `reload` reads the run afresh. */
export type RunProps = { run: LiveRun; reload(): void };

const FRAME_MS = 50;

/** With no `id`, it asks for nothing and gives nothing. */
export function useRun(id: string | undefined): Loaded<LiveRun> & { reload(): void } {
  const state = useMemo(() => new Cell<Loaded<LiveRun>>({}), [id]);
  const [reloads, setReloads] = useState(0);
  // A gateway's client reports its results in a later run, of which this run's stream says nothing.
  const revision = useRevision();
  const readAt = useRef(revision);
  if (state.value.data && awaitsClient(state.value.data)) readAt.current = revision;
  useRepeat(
    async (signal) => (id ? follow(id, signal, (data) => signal.aborted || state.set({ data })) : "done"),
    (error) => {
      // The page's header reports a lost connection. Reporting it here too would move the run's buttons.
      if (!state.value.data || isPermanent(error)) state.set({ ...state.value, error: messageOf(error) });
    },
    [id, reloads, readAt.current],
  );
  return { ...useCell(state), reload: () => setReloads((count) => count + 1) };
}

function awaitsClient({ timeline }: LiveRun): boolean {
  return [...timeline.calls.values()].some(({ state, reported }) => state === "handedOver" && !reported);
}

async function follow(id: string, signal: AbortSignal, show: (run: LiveRun) => void): Promise<"again" | "done"> {
  // The run is read again after each pause, since the stream may have missed the ids of its sub-agents' runs.
  while (true) {
    const stored = await request<RunDetail>(detailPath(id), { signal });
    const run = { ...stored, timeline: new Timeline(stored.events, stored.reported) };
    show(run);
    if (!isUnfinished(run.status)) return "done";
    const events = await stream(`${runPath(id)}/events?after=${stored.events.at(-1)?.seq}`, { signal });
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
  const { events: stored, subRuns, timeline } = start;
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
      if ("seq" in event) {
        stored.push(event);
        run = { ...(summarize(run, event) ?? run), events: stored, subRuns, timeline };
      }
      if (event.type === "run.ended") return true;
      frame ??= setTimeout(flush, FRAME_MS);
    }
    return false;
  } finally {
    flush();
  }
}
