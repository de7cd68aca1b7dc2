// Keeps the page up to date while its tab is visible.
import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../src/base/errors.ts";
import { equal } from "../../src/base/json.ts";
import type { Status } from "../../src/server/api.ts";
import { Cell, useCell } from "../cell.ts";
import { isPermanent, request } from "./client.ts";

const POLL_MS = 2000;

/** Changes when this page has changed something on the server. */
const changes = new Cell(0);
const revision = new Cell("");
const waiting = new Cell(0);
const isVisible = new Cell(!document.hidden);
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));

/** Polls now, so that what this page has just changed is shown at once. */
export function refresh(): void {
  changes.set(changes.value + 1);
}

/**
 * Repeats `work`, with a delay between, until it returns "done" or fails permanently. A hidden tab does
 * nothing, since a browser's tabs share six connections to a server.
 */
export function useRepeat(
  work: (signal: AbortSignal) => Promise<"again" | "done">,
  onError: (error: unknown) => void,
  inputs: readonly unknown[],
): void {
  const visible = useCell(isVisible);
  useEffect(() => {
    if (!visible) return;
    const stop = new AbortController();
    let timer: number | undefined;
    const attempt = async (): Promise<void> => {
      const next = await work(stop.signal).catch((error: unknown) => {
        if (!stop.signal.aborted) onError(error);
        return isPermanent(error) ? "done" : "again";
      });
      if (next === "again" && !stop.signal.aborted) timer = setTimeout(attempt, POLL_MS);
    };
    attempt();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [visible, ...inputs]);
}

/** With neither, it is loading. With both, `data` is the last that could be read. */
export type Loaded<T> = { data?: T; error?: string };

/**
 * The page's only poll. It tells every `useLive` when to read again, so those must begin after its first answer.
 * It goes on after a refusal, whose cause may be mended on the server, and gives no `data` until then.
 */
export function useStatus(): Loaded<Status> {
  const [status, setStatus] = useState<Loaded<Status>>({});
  useRepeat(
    async (signal) => {
      const data = await request<Status>("status", { signal }).catch((error: unknown) => {
        if (!isPermanent(error)) throw error;
        setStatus({ error: messageOf(error) });
      });
      if (!data) return "again";
      waiting.set(data.waiting);
      revision.set(`${data.revision} ${data.definition}`);
      setStatus((before) => (before.error || !equal(before.data ?? null, data) ? { data } : before));
      return "again";
    },
    (error) => setStatus(({ data }) => ({ data, error: messageOf(error) })),
    [useCell(changes)],
  );
  return status;
}

/** Changes whenever a run or the agent has. */
export function useRevision(): string {
  return useCell(revision);
}

/** How many calls wait for a person. */
export function useWaitingCount(): number {
  return useCell(waiting);
}

/** `isStale` says that `data` is still that of an earlier `path`. */
type Read<T> = Loaded<T> & { isStale: boolean };

/** Reads `path`, and again whenever a run or the agent has changed. */
export function useLive<T>(path: string): Read<T> {
  return useRead(path, useRevision());
}

/** Reads `path`, and again when `version` has changed or after a failure that may pass. */
export function useRead<T>(path: string, version?: unknown): Read<T> {
  const [state, setState] = useState<Loaded<T> & { path?: string; version?: unknown }>({});
  // A read is let finish before the next begins. Otherwise, on a slow line to a busy server, none ever would.
  const asked = useRef(version);
  if (state.version === asked.current) asked.current = version;
  const read = { path, version: asked.current };
  useRepeat(
    async (signal) => {
      setState({ ...read, data: await request<T>(path, { signal }) });
      return "done";
    },
    (error) =>
      setState((before) => ({
        ...read,
        error: messageOf(error),
        data: before.path === path ? before.data : undefined,
      })),
    [path, read.version],
  );
  return {
    data: state.data,
    error: state.path === path ? state.error : undefined,
    isStale: (state.path ?? path) !== path,
  };
}
