// Tracks the runs executing in this process: limits their number, emits their events, and stops them.
import { EventEmitter, setMaxListeners } from "node:events";
import { shownAfter } from "../log/shown.ts";
import type { DriveOptions, Runner } from "../run/runner.ts";
import { refusal } from "./errors.ts";
import type { ServerOptions } from "./options.ts";

type Observers = Pick<ServerOptions, "onResult" | "onWarning">;
type Slot = { controller: AbortController; done: Promise<unknown>; runner: Runner | undefined; shown: Shown };

/** The text that a run has streamed of its current reply, and the `seq` after that of its latest stored event. */
export type Shown = { text: string; next: number };

export type Work<T> = (options: Required<Pick<DriveOptions, "signal" | "drain" | "listener">>) => Promise<T>;

export class Slots {
  /** Emits each event of a run under the run's id. */
  readonly events = new EventEmitter().setMaxListeners(0);
  readonly #size: number;
  readonly #observers: Observers;
  readonly #taken = new Map<string, Slot>();
  readonly #drain = new AbortController();

  constructor(size: number, observers: Observers) {
    this.#size = size;
    this.#observers = observers;
    setMaxListeners(0, this.#drain.signal);
  }

  get draining(): boolean {
    return this.#drain.signal.aborted;
  }

  get full(): boolean {
    return this.#taken.size >= this.#size;
  }

  has(id: string): boolean {
    return this.#taken.has(id);
  }

  /** The runner that `drive` was given for this run. After a reload, it is not the agent's present one. */
  runnerOf(id: string): Runner | undefined {
    return this.#taken.get(id)?.runner;
  }

  /** As of the latest event that `events` has emitted. Absent unless the run is driven here. */
  shownBy(id: string): Readonly<Shown> | undefined {
    return this.#taken.get(id)?.shown;
  }

  /**
   * Holds a slot while `work` drives the run `id` with the options that it is handed. Throws at once, before any
   * work: a 429 if no slot is free, a 503 if the server is draining.
   */
  drive<T>(id: string, work: Work<T>, runner?: Runner): Promise<T> {
    this.refuseIfDraining();
    if (this.has(id)) throw refusal(409, "thread_busy", `${id} is running. Try again once it has paused.`);
    if (this.full) throw refusal(429, "too_many_runs", `The server is at its limit of ${this.#size} runs at once.`);
    const controller = new AbortController();
    const shown = { text: "", next: 0 };
    const done = work({
      signal: controller.signal,
      drain: this.#drain.signal,
      listener: (event) => {
        shown.text = shownAfter(shown.text, event);
        if ("seq" in event && event.seq !== undefined) shown.next = event.seq + 1;
        this.events.emit(id, event);
        if (event.type === "run.ended") this.#observers.onResult?.(event.result);
        if (event.type === "warning")
          this.#observers.onWarning?.({ run: id, code: event.code, message: event.message });
      },
    }).finally(() => this.#taken.delete(id));
    this.#taken.set(id, { controller, done, runner, shown });
    return done;
  }

  refuseIfDraining(): void {
    if (this.draining) throw refusal(503, "draining", "The server is shutting down.");
  }

  /** Aborts a run if it is driven here, and waits for it to end. */
  async abort(id: string): Promise<void> {
    this.#taken.get(id)?.controller.abort();
    await this.freed(id);
  }

  async freed(id: string): Promise<void> {
    await Promise.allSettled([this.#taken.get(id)?.done]);
  }

  /** Takes no more runs, and waits until each has stopped between steps or has ended. */
  async drain(): Promise<void> {
    this.#drain.abort();
    await Promise.allSettled([...this.#taken.values()].map(({ done }) => done));
  }

  async abortAll(): Promise<void> {
    this.#drain.abort();
    await Promise.all([...this.#taken.keys()].map((id) => this.abort(id)));
  }
}
