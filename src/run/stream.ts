import { onAbort } from "../base/abort.ts";
import type { RunEvent } from "../log/events.ts";
import type { DriveOptions } from "./runner.ts";

type Drive = (options: DriveOptions) => Promise<unknown>;

/**
 * A run's events as an iterable. The run starts with the first read, and is aborted if the reader leaves.
 * It is not a generator, which would cost more for each token than parsing it does.
 */
export class RunStream implements AsyncIterableIterator<RunEvent> {
  readonly #drive: Drive;
  readonly #signal: AbortSignal | undefined;
  readonly #controller = new AbortController();
  #left = false;
  #driving: Promise<unknown> | undefined;
  #settled = false;
  #queue: RunEvent[] = [];
  #read = 0;
  #waiting: (() => void)[] = [];

  constructor(drive: Drive, signal: AbortSignal | undefined) {
    this.#drive = drive;
    this.#signal = signal;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<RunEvent>> {
    while (!this.#left) {
      const value = this.#queue[this.#read++];
      if (value) return { done: false, value };
      [this.#queue, this.#read] = [[], 0];
      this.#driving ??= this.#start();
      if (this.#settled) return this.#driving.then(() => DONE);
      if (this.#queue.length === 0) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
    return DONE;
  }

  async return(): Promise<IteratorResult<RunEvent>> {
    this.#left = true;
    this.#controller.abort();
    await this.#driving?.catch(() => {});
    return DONE;
  }

  #start(): Promise<unknown> {
    const unlink = onAbort(this.#signal, () => this.#controller.abort());
    const listener = (event: RunEvent): void => {
      this.#queue.push(event);
      if (this.#waiting.length > 0) this.#wake();
    };
    const settle = (): void => {
      unlink();
      this.#settled = true;
      this.#wake();
    };
    const driving = this.#drive({ signal: this.#controller.signal, listener });
    driving.then(settle, settle);
    return driving;
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}

const DONE = { done: true, value: undefined } as const;
