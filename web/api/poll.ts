// Polls the server while the tab is visible.
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../src/base/errors.ts";
import { Cell, useCell } from "../cell.ts";
import { isPermanent, request } from "./client.ts";

const POLL_MS = 2000;

/** Changes when this page has changed something on the server. */
const changes = new Cell(0);
const isVisible = new Cell(!document.hidden);
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));

/** Makes every poll run again now. */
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

type Options<T> = {
  /** Stops polling, until `version` changes or `refresh` is called. */
  until?: (data: T) => boolean;
  version?: unknown;
};

/** `isStale` says that `data` is still that of an earlier `path`. */
export function usePoll<T>(path: string, { until, version }: Options<T> = {}): Loaded<T> & { isStale: boolean } {
  const [state, setState] = useState<Loaded<T> & { path: string }>({ path });
  useRepeat(
    async (signal) => {
      const data = await request<T>(path, { signal });
      setState({ path, data });
      return until?.(data) ? "done" : "again";
    },
    (error) =>
      setState((before) => ({ path, error: messageOf(error), data: before.path === path ? before.data : undefined })),
    [path, version, useCell(changes)],
  );
  return { ...state, isStale: state.path !== path };
}
