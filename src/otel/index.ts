// bylaw/otel: runs as OpenTelemetry spans.
import { type Context, context, type Tracer, trace } from "@opentelemetry/api";
import { throwFaults } from "../base/errors.ts";
import { fields, flag, object } from "../base/shape.ts";
import type { RunEvent } from "../log/events.ts";
import { RunSpans } from "./run-spans.ts";

export type TracingOptions = {
  /** Records inputs, answers, arguments, results, critiques and error messages, which may be private. */
  content?: boolean;
  /** By default the global provider's. */
  tracer?: Tracer;
};

const optionsShape = fields({ content: flag, tracer: object });

/** An `onEvent` that records each run under the span that was active when it began. Agents may share one. */
export function tracing(options: TracingOptions = {}): (event: RunEvent) => void {
  throwFaults(optionsShape(options, []));
  const { content = false, tracer = trace.getTracer("bylaw") } = options;
  const open = new Map<string, RunSpans>();

  function record(event: RunEvent, parent: Context): void {
    let run = open.get(event.run);
    if (!run && (event.type === "run.started" || event.type === "run.resumed" || event.type === "run.ended")) {
      run = new RunSpans(event, parent, { tracer, content });
      open.set(event.run, run);
    }
    if (event.type === "call.event" && run) record(event.event, run.contextOf(event.call));
    else run?.record(event);
    if (event.type === "run.ended") open.delete(event.run);
  }

  return (event) => record(event, context.active());
}
