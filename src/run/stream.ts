import type { RunEvent } from "../log/events.ts";
import type { DriveOptions } from "./runtime.ts";

/** A run's events as an iterable. The run starts with the first read, and is aborted if the reader leaves. */
export async function* streamOf(
  drive: (options: DriveOptions) => Promise<unknown>,
  signal: AbortSignal | undefined,
): AsyncGenerator<RunEvent> {
  const left = new AbortController();
  let queue: RunEvent[] = [];
  let wake: (() => void) | undefined;
  let settled = false;
  const driving = drive({
    signal: signal ? AbortSignal.any([signal, left.signal]) : left.signal,
    listener(event) {
      queue.push(event);
      wake?.();
    },
  });
  const finished = driving
    .catch(() => {})
    .then(() => {
      settled = true;
      wake?.();
    });

  try {
    while (queue.length > 0 || !settled) {
      if (queue.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      const batch = queue;
      [queue, wake] = [[], undefined];
      for (const event of batch) yield event;
    }
    await driving;
  } finally {
    if (!settled) left.abort();
    await finished;
  }
}
