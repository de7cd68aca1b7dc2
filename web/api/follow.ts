// One run, kept up to date from its stream of events.
import { useMemo, useState } from "preact/hooks";
import { messageOf } from "../../src/base/errors.ts";
import { isUnfinished, summarize } from "../../src/log/summary.ts";
import type { RunDetail, StartRequest, StreamEvent } from "../../src/server/api.ts";
import { Cell, useCell } from "../cell.ts";
import { isLasting, request, runPath, stream } from "./client.ts";
import { type Loaded, refresh, useRepeat } from "./poll.ts";

/** What has streamed since the latest reply, and is not in the log. */
export type Live = { text: string; reasoning: string; progress: Readonly<Record<string, string>> };
export type Followed = RunDetail & { live: Live };

const SILENT: Live = { text: "", reasoning: "", progress: {} };
const FRAME_MS = 50;

/** Runs that this page has started, each with its events from the first on, for whoever follows it next. */
const openings = new Map<string, { run: Followed; events: AsyncGenerator<StreamEvent, void>; hangUp(): void }>();

/** Gives the run as it starts. Its first words are kept for `useRun`, which a later stream would have missed. */
export async function startRun(start: StartRequest): Promise<RunDetail> {
  const connection = new AbortController();
  const events = await stream("runs", { body: { ...start, stream: true }, signal: connection.signal });
  const { value: first } = await events.next();
  const summary = first?.type === "run.started" ? summarize(undefined, first) : undefined;
  if (!summary || first?.type !== "run.started") throw new Error("The server did not say whether the run started.");
  const run = { ...summary, events: [first], subRuns: {}, live: SILENT };
  openings.set(run.id, { run, events, hangUp: () => connection.abort() });
  return run;
}

/** A component follows one run for life: key it by `id`. `reload` reads the run afresh. */
export function useRun(id: string): Loaded<Followed> & { reload(): void } {
  const state = useMemo(() => new Cell<Loaded<Followed>>({}), []);
  const [reloads, setReloads] = useState(0);
  useRepeat(
    (signal) => follow(id, signal, (data) => signal.aborted || state.set({ data })),
    (error) => {
      // The frame says when the connection is lost. Saying it here too would move the run's buttons.
      if (!state.value.data || isLasting(error)) state.set({ ...state.value, error: messageOf(error) });
    },
    [reloads],
  );
  return { ...useCell(state), reload: () => setReloads((count) => count + 1) };
}

async function follow(id: string, signal: AbortSignal, show: (run: Followed) => void): Promise<"again" | "done"> {
  let opening = openings.get(id);
  openings.delete(id);
  if (opening) signal.addEventListener("abort", opening.hangUp);

  // The run is read whole after each pause too, since only that names its sub-agents' runs for certain.
  for (; ; opening = undefined) {
    const run = opening?.run ?? { ...(await request<RunDetail>(runPath(id), { signal })), live: SILENT };
    show(run);
    if (!isUnfinished(run.status)) return "done";
    const events =
      opening?.events ?? (await stream(`${runPath(id)}/events?after=${run.events.at(-1)?.seq}`, { signal }));
    if (!(await playToEnding(run, events, show))) return "again";
    refresh();
  }
}

/** Whether a pause or an ending came before the stream closed. A burst of events is shown once. */
async function playToEnding(
  start: Followed,
  events: AsyncIterable<StreamEvent>,
  show: (run: Followed) => void,
): Promise<boolean> {
  let run = start;
  let frame: number | undefined;
  const flush = (): void => {
    clearTimeout(frame);
    frame = undefined;
    show(run);
  };
  try {
    for await (const event of events) {
      run = advance(run, event);
      if (event.type === "run.ended") return true;
      frame ??= setTimeout(flush, FRAME_MS);
    }
    return false;
  } finally {
    flush();
  }
}

function advance(run: Followed, event: StreamEvent): Followed {
  const { live, events, subRuns } = run;
  switch (event.type) {
    case "text.delta":
      return { ...run, live: { ...live, text: live.text + event.text } };
    case "text.reset":
      return { ...run, live: { ...live, text: "" } };
    case "reasoning.delta":
      return { ...run, live: { ...live, reasoning: live.reasoning + event.text } };
    case "call.progress": {
      const said = typeof event.progress === "string" ? event.progress : JSON.stringify(event.progress);
      return { ...run, live: { ...live, progress: { ...live.progress, [event.call]: said } } };
    }
    case "call.event":
      return { ...run, subRuns: { ...subRuns, [event.call]: event.event.run } };
  }
  if (!("seq" in event)) return run;
  // An answer stays on the page until the ending brings it. Text beside calls is in the reply's own step.
  const hasCalls = event.type === "model.replied" && event.parts.some((part) => part.type === "call");
  const isOver = hasCalls || event.type === "reply.dropped";
  const summary = summarize(run, event) ?? run;
  return {
    ...summary,
    subRuns,
    events: [...events, event],
    live: isOver ? { ...live, text: "", reasoning: "" } : live,
  };
}
