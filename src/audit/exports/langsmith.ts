// LangSmith's runs: one at a time, or nested under `child_runs`.
import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import { type IsTool, unwrapArguments } from "./attributes.ts";
import { type Span, spanOf, type ToolRun, unreadableSpan } from "./span.ts";
import { endOf, startOf } from "./time.ts";
import { fieldsOf, isBlank, itemsOf, objectIn, pathTo, sessionIn, textIn } from "./values.ts";

export function readLangSmith(record: JsonObject, isTool: IsTool): Span[] | undefined {
  return "run_type" in record || "child_runs" in record ? readRun(record, "", {}, isTool) : undefined;
}

function readRun(run: Json, path: string, above: Pick<Span, "trace" | "id" | "session">, isTool: IsTool): Span[] {
  if (!isObject(run)) return [unreadableSpan(path, "is not a run.", above.trace)];
  const parent = above.id ?? textIn(run, "parent_run_id");
  const trace = above.trace ?? textIn(run, "trace_id") ?? parent ?? textIn(run, "id");
  const kind = kindOf(run, isTool);
  const span = spanOf({
    path,
    kind,
    trace,
    parent,
    id: textIn(run, "id") ?? (path || undefined),
    // A run's own `session_id` is its project.
    session: sessionIn(metadataOf(run)) ?? above.session,
    context: run.context,
    start: startOf(run),
    end: endOf(run),
    hasFailed: !isBlank(run.error),
    input: run.inputs,
    output: run.outputs,
    tool: kind === "tool" ? toolOf(run) : undefined,
    rest: fieldsOf(run, path, ["inputs", "outputs", "child_runs", "serialized", "events"]),
  });
  const children = isBlank(run.child_runs) ? [] : itemsOf([run.child_runs ?? null].flat(), pathTo(path, "child_runs"));
  return [span, ...children.flatMap(({ value, path }) => readRun(value, path, span, isTool))];
}

function kindOf(run: JsonObject, isTool: IsTool): Span["kind"] {
  if (run.run_type === "llm" || run.run_type === "chat_model") return "model";
  // `@traceable` makes a chain of any function. A graph's node may have a tool's name without being a call of it.
  const name = textIn(run, "name") ?? "";
  return run.run_type === "tool" || (isTool(name) && metadataOf(run).langgraph_node !== name) ? "tool" : "other";
}

function metadataOf(run: JsonObject): JsonObject {
  return objectIn(objectIn(run.extra).metadata);
}

function toolOf(run: JsonObject): ToolRun {
  const { inputs = null, outputs } = run;
  const isWrapped = isObject(outputs) && Object.keys(outputs).join() === "output";
  return {
    name: textIn(run, "name") ?? "",
    callId: textIn(objectIn(run.extra), "tool_call_id"),
    args: unwrapArguments(inputs),
    result: (isWrapped ? outputs.output : outputs) ?? run.error,
  };
}
