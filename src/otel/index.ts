// bylaw/otel: runs as OpenTelemetry spans.
import { context, type Tracer, trace } from "@opentelemetry/api";
import { throwFaults } from "../base/errors.ts";
import { fields, flag, object } from "../base/shape.ts";
import type { RunEvent } from "../log/events.ts";
import type { Result } from "../log/result.ts";
import { type FirstEvent, RunSpans } from "./run-spans.ts";

export type TracingOptions = {
  /** Records inputs, answers, arguments, results, critiques and error messages, which may be private. */
  content?: boolean;
  /** By default the global provider's. */
  tracer?: Tracer;
};

const optionsShape = fields({ content: flag, tracer: object });

/** The runs in progress that any `tracing()` records. Their streams include their sub-agents' events. */
const traced = new Set<string>();

/** An `onEvent` that records each run under the span that was active when it began. Agents may share one. */
export function tracing(options: TracingOptions = {}): (event: RunEvent) => void {
  throwFaults(optionsShape(options, []));
  const { content = false, tracer = trace.getTracer("bylaw") } = options;
  const begin = (event: FirstEvent): RunSpans => new RunSpans(event, context.active(), { tracer, content });
  /** A sub-agent's run has no spans here if its parent's tracing records it. */
  const runs = new Map<string, RunSpans | undefined>();

  return (event) => {
    if (event.type === "run.started" || event.type === "run.resumed") {
      runs.set(event.run, event.parent && traced.has(event.parent.run) ? undefined : begin(event));
      traced.add(event.run);
    } else if (event.type !== "run.ended") {
      runs.get(event.run)?.record(event);
    } else if (!runs.has(event.run) || wasBusy(event.result)) {
      begin(event).record(event);
    } else {
      runs.get(event.run)?.record(event);
      runs.delete(event.run);
      traced.delete(event.run);
    }
  };
}

/** Resuming a run that is in progress gives an ending with its id, but the run itself goes on. */
function wasBusy(result: Result): boolean {
  return result.status === "failed" && result.error.code === "thread_busy" && result.calls.length === 0;
}
