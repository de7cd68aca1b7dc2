import { messageOf } from "../base/errors.ts";
import type { RunEvent } from "../log/events.ts";
import type { Listener } from "./journal.ts";

/** An observer that fails must not leave a run half-written, so its error is raised outside the run. */
export function combine(listener: Listener | undefined, observer: Listener | undefined): Listener | undefined {
  if (!observer) return listener;
  const warn = (error: unknown): void => process.emitWarning(error instanceof Error ? error : messageOf(error));
  return (event: RunEvent) => {
    listener?.(event);
    try {
      const returned: unknown = observer(event);
      if (returned instanceof Promise) returned.catch(warn);
    } catch (error) {
      warn(error);
    }
  };
}
