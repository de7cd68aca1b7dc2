// A run as it happens: its answer on standard output, and everything else on standard error.

import type { Json } from "../base/json.ts";
import { abbreviate } from "../base/text.ts";
import type { LogEvent, RunEvent } from "../log/events.ts";
import { resultText } from "../log/messages.ts";
import type { Result } from "../log/result.ts";
import { Timeline } from "../log/timeline.ts";
import { callText, Narrator } from "./narrator.ts";
import { clearStatus, showStatus } from "./status.ts";
import { clean, err, oneLine, out } from "./terminal.ts";

export class LiveView {
  /** Text is streamed only to a terminal: a pipe must get nothing but the final answer. */
  readonly #streams: boolean;
  readonly #timeline: Timeline;
  #text = "";
  #midLine = false;
  #hasProgress = false;
  #since = Date.now();

  /** `earlier` has the events before a resume, which are not shown. */
  constructor(options: { json?: boolean; earlier?: readonly LogEvent[] }) {
    this.#streams = out.isTerminal && !options.json;
    this.#timeline = new Timeline(options.earlier);
  }

  show(event: RunEvent): void {
    this.#timeline.add(event);
    const hasCalls = event.type === "model.replied" && event.parts.some((part) => part.type === "call");
    if (hasCalls || (event.type === "call.proposed" && event.by === "model")) this.#endCommentary();
    if (event.type === "text.delta") this.#addText(event.text);
    else if (event.type === "text.reset") this.#withdrawText();
    else this.#showProgress(event, this.#timeline, 0);
    if (event.type === "run.ended") this.pause();
    else if (!this.#midLine) showStatus(statusOf(this.#timeline), this.#since);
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

  /** Text in a reply that also has tool calls is commentary, so it is not treated as the answer. */
  #endCommentary(): void {
    if (this.#text.trim() !== "" && !this.#streams) this.#print(new Narrator(err).quote(this.#text));
    this.#text = "";
    this.pause();
  }

  #showProgress(event: RunEvent, timeline: Timeline, depth: number): void {
    if (event.type === "call.event") {
      this.#showProgress(event.event, timeline.subRun(event.call), depth + 1);
      return;
    }
    // Unless the request is tried again, the fallback or the ending that follows gives the reason.
    const isExplainedLater = event.type === "reply.dropped" && !event.retry;
    const lines = isExplainedLater ? [] : new Narrator(err, 2 * depth).describe(event, timeline);
    // A terminal shows these two on its status line.
    if (event.type === "call.started" && !err.isTerminal) lines.push(`→ ${callText(event)}`);
    if (event.type === "call.progress" && !err.isTerminal) lines.push(`… ${progressText(event.tool, event.progress)}`);
    if ("at" in event) this.#since = Date.now();
    this.#print(lines.map((line) => "  ".repeat(depth) + line));
  }

  #print(lines: readonly string[]): void {
    if (lines.length === 0) return;
    this.pause();
    err.line(lines.join("\n"));
    this.#hasProgress = true;
  }
}

function statusOf(timeline: Timeline): string {
  const [first] = timeline.running;
  if (!first) return timeline.isReviewing ? "reviewing" : "thinking";
  const text = first.progress === undefined ? callText(first) : progressText(first.tool, first.progress);
  const count = countRunning(timeline);
  return count > 1 ? `${count} calls: ${text}` : text;
}

/** Sub-agents' calls count too. */
function countRunning(timeline: Timeline | undefined): number {
  return [...(timeline?.running ?? [])].reduce((sum, { id }) => sum + 1 + countRunning(timeline?.subRuns.get(id)), 0);
}

function progressText(tool: string, progress: Json): string {
  return `${oneLine(tool)}: ${oneLine(abbreviate(resultText(progress), 200))}`;
}
