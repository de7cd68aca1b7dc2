// What the routes of one server share.
import type { Runner } from "../run/runner.ts";
import type { ServerLimits, ServerOptions } from "./options.ts";
import type { Slots } from "./slots.ts";

export type Service = {
  readonly runner: Runner;
  readonly options: ServerOptions;
  readonly limits: ServerLimits;
  readonly slots: Slots;
  /** The requests that are following a run. */
  readonly feeds: Set<{ close(): void }>;
  /** Fires once the server has drained or closed, and drives no run any more. */
  readonly stopped: AbortSignal;
  /** Reports an error whose cause is hidden from clients. */
  report(error: unknown): void;
};
