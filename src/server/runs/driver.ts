// Who drives the Run API's runs: this process, or workers elsewhere. Either way a run outlives its request.
import { setTimeout } from "node:timers/promises";
import { BylawError } from "../../base/errors.ts";
import { newRunId } from "../../base/hash.ts";
import type { Result } from "../../log/result.ts";
import type { RunSummary } from "../../log/summary.ts";
import type { DriveOptions, Runtime } from "../../run/runtime.ts";
import type { Workers } from "../options.ts";
import type { Service } from "../service.ts";

/** `start` and `decide` resolve once what they were given is stored, and throw if it was not. */
export type Driver = Omit<Workers, "start"> & {
  /** `onId` is called before the run has any event, if its events can be heard in this process. */
  start(...given: [...Parameters<Workers["start"]>, onId?: (id: string) => void]): ReturnType<Workers["start"]>;
};

/** How long a decision waits for a run that is acting on another. */
const PATIENCE_MS = 5000;

export function driverOf(service: Service): Driver {
  const { runtime, slots, options, report } = service;
  const { temporal } = options;
  if (temporal) {
    return {
      start: (input, given) => temporal.start(input, given),
      decide: (id, decisions) => temporal.decide(id, decisions),
      cancel: (id) => temporal.cancel(id),
    };
  }

  const launch = (id: string, work: (options: DriveOptions) => Promise<Result>): Promise<void> =>
    new Promise((resolve, reject) => {
      let isStored = false;
      const driving = slots.drive(id, ({ listener, ...signals }) =>
        work({
          ...signals,
          listener(event) {
            listener(event);
            if (!isStored && "seq" in event) resolve();
            isStored ||= "seq" in event;
          },
        }),
      );
      driving.then(
        (result) => "error" in result && reject(new BylawError(result.error.code, result.error.message)),
        (error) => (isStored ? report(error) : reject(error)),
      );
    });

  return {
    async start(input, given, onId) {
      const id = newRunId();
      onId?.(id);
      await launch(id, (drive) => runtime.start(input, { ...given, ...drive, id }));
      return { id, thread: given.thread };
    },
    async decide(id, decisions) {
      if (slots.has(id)) await Promise.race([slots.freed(id), setTimeout(PATIENCE_MS, undefined, { ref: false })]);
      await launch(id, (drive) => runtime.resume(id, { ...drive, decisions }));
    },
    cancel: (id) => runtime.cancel(id),
  };
}

/** Agents may share a store. One with no name is known by its file. */
export async function belongsTo(runtime: Runtime, run: RunSummary): Promise<boolean> {
  if (run.agent !== runtime.options.name) return false;
  if (run.agent !== undefined) return true;
  const start = (await runtime.store.read(run.thread)).find((event) => event.run === run.id);
  return start?.type === "run.started" && start.source?.file === runtime.source?.file;
}
