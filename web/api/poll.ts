// Keeps the page up to date while its tab is visible.
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../src/base/errors.ts";
import type { Status } from "../../src/server/api.ts";
import { Cell, useCell } from "../cell.ts";
import { isPermanent, request } from "./client.ts";

const POLL_MS = 2000;

/** Changes when this page has changed something on the server. */
const changes = new Cell(0);
const revision = new Cell("");
const isVisible = new Cell(!document.hidden);
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));

/** Reads the status, and whatever is live, again now. */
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

/** The page's only poll. It tells every `useLive` when to read again. */
export function useStatus(): Status | undefined {
  const [status, setStatus] = useState<Status>();
  useRepeat(async (signal) => {
    const latest = await request<Status>("status", { signal });
    setStatus(latest);
    revision.set(`${latest.revision} ${latest.definition}`);
    return "again";
  }, () => {}, [useCell(changes)]);
  return status;
}

/** `isStale` says that `data` is still that of an earlier `path`. */
type Read<T> = Loaded<T> & { isStale: boolean };

/** Reads `path`, and again whenever anything on the server has changed. */
export function useLive<T>(path: string): Read<T> {
  return useRead(path, `${useCell(revision)} ${useCell(changes)}`);
}

/** Reads `path` once for each `version`, and again after a failure that may pass. */
export function useRead<T>(path: string, version?: unknown): Read<T> {
  const [state, setState] = useState<Loaded<T> & { path: string }>({ path });
  useRepeat(
    async (signal) => {
      setState({ path, data: await request<T>(path, { signal }) });
      return "done";
    },
    (error) =>
      setState((before) => ({ path, error: messageOf(error), data: before.path === path ? before.data : undefined })),
    [path, version],
  );
  return { ...state, isStale: state.path !== path };
}
