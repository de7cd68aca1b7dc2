// A run as it happens: its answer on standard output, and everything else on standard error.

import { abbreviate } from "../base/text.ts";
import type { LogEvent, RunEvent } from "../log/events.ts";
import { resultText } from "../log/messages.ts";
import type { Result } from "../log/result.ts";
import { Narrator } from "./narrator.ts";
import { clearStatus, showStatus } from "./status.ts";
import { clean, err, oneLine, out } from "./terminal.ts";

export class LiveView {
  /** Only a terminal gets text as it comes: a pipe could not take back what turns out not to be the answer. */
  readonly #streams: boolean;
  /** By run, since each sub-agent numbers its own calls. */
  readonly #narrators = new Map<string, Narrator>();
  /** What each running call is doing. */
  readonly #running = new Map<string, string>();
  #text = "";
  #midLine = false;
  #hasProgress = false;
  #waitingFor = "thinking";
  #since = Date.now();

  constructor(options: { json?: boolean }) {
    this.#streams = out.isTerminal && !options.json;
  }

  /** Learns what happened before a resume, without showing it. */
  recall(events: readonly LogEvent[]): void {
    for (const event of events) this.#narrator(event.run, 0).tell(event);
  }

  show(event: RunEvent): void {
    const hasCalls = event.type === "model.replied" && event.parts.some((part) => part.type === "call");
    if (hasCalls || (event.type === "call.proposed" && event.by === "model")) this.#setTextAside(event.run);
    if (event.type === "text.delta") this.#addText(event.text);
    else if (event.type === "text.reset") this.#withdrawText();
    else this.#tell(event, 0);
    if (event.type === "run.ended") this.pause();
    else if (!this.#midLine) showStatus(this.#status(), this.#since);
  }

  /** Leaves the terminal free for other output. */
  pause(): void {
    clearStatus();
    if (this.#midLine) out.line();
    this.#midLine = false;
  }

  /** Writes the answer, unless it has been streamed. */
  finish(result: Result): void {
    if (result.status !== "done" || (this.#streams && this.#text.trim() !== "")) return;
    if (this.#streams && this.#hasProgress) out.line();
    out.line(clean(result.text).trimEnd());
  }

  #addText(text: string): void {
    const shown = this.#text === "" ? clean(text).trimStart() : clean(text);
    this.#text += shown;
    if (!this.#streams || shown === "") return;
    clearStatus();
    if (this.#hasProgress) out.line();
    this.#hasProgress = false;
    out.write(shown);
    this.#midLine = !shown.endsWith("\n");
  }

  #withdrawText(): void {
    if (this.#streams) this.#print([err.dim("↺ the text above is withdrawn")]);
    this.#text = "";
  }

  /** Text that comes beside calls is not the answer. */
  #setTextAside(run: string): void {
    if (this.#text.trim() !== "" && !this.#streams) this.#print(this.#narrator(run, 0).quote(this.#text));
    this.#text = "";
    this.pause();
  }

  #tell(event: RunEvent, depth: number): void {
    if (event.type === "call.event") {
      this.#tell(event.event, depth + 1);
      return;
    }
    const narrator = this.#narrator(event.run, depth);
    // Unless the request is tried again, the fallback or the ending that follows gives the reason.
    const lines = event.type === "reply.dropped" && !event.retry ? [] : narrator.tell(event);
    const key = "call" in event ? `${event.run} ${event.call}` : "";
    if (event.type === "call.started") {
      this.#running.set(key, narrator.callText(event.call));
      // A terminal shows a running call on its status line.
      if (!err.isTerminal) lines.push(`→ ${narrator.callText(event.call)}`);
    } else if (event.type === "call.progress") {
      const progress = `${oneLine(event.tool)}: ${oneLine(abbreviate(resultText(event.progress), 200))}`;
      this.#running.set(key, progress);
      if (!err.isTerminal) lines.push(`… ${progress}`);
    } else if (event.type === "call.ended" || event.type === "call.paused") this.#running.delete(key);
    else if (event.type === "reply.dropped") this.#running.clear();
    if (event.type !== "call.progress" && !event.type.endsWith(".delta")) {
      this.#waitingFor = event.type === "draft" ? "reviewing" : "thinking";
      this.#since = Date.now();
    }
    this.#print(lines.map((line) => "  ".repeat(depth) + line));
  }

  #print(lines: readonly string[]): void {
    if (lines.length === 0) return;
    this.pause();
    err.line(lines.join("\n"));
    this.#hasProgress = true;
  }

  #status(): string {
    const [first = this.#waitingFor] = this.#running.values();
    return this.#running.size > 1 ? `${this.#running.size} calls: ${first}` : first;
  }

  #narrator(run: string, depth: number): Narrator {
    const narrator = this.#narrators.get(run) ?? new Narrator(err, 2 * depth);
    this.#narrators.set(run, narrator);
    return narrator;
  }
}
