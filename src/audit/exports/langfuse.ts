// Langfuse's observations: one at a time, or as a whole trace.
import { isObject, type JsonObject } from "../../base/json.ts";
import { contentOf, type IsTool, kindOf, toolNameIn, toolOf } from "./attributes.ts";
import { type Span, spanOf, unreadableSpan } from "./span.ts";
import { endOf, startOf } from "./time.ts";
import { decoded, fieldsOf, isBlank, itemsOf, objectIn, sessionIn, textIn } from "./values.ts";

const TYPES = /^(GENERATION|SPAN|EVENT|AGENT|TOOL|CHAIN|RETRIEVER|EVALUATOR|EMBEDDING|GUARDRAIL)$/;

export function readLangfuse(record: JsonObject, isTool: IsTool): Span[] | undefined {
  if (isObservation(record)) return [readObservation(record, "", isTool)];
  const trace = isObject(record.trace) ? record.trace : record;
  // A download has them in both places, and only those outside the trace have their content.
  const observations = record.observations ?? trace.observations;
  if (!Array.isArray(observations)) return undefined;
  const shared = { trace: textIn(trace, "id"), session: sessionIn(trace), context: record.context };
  const spans = itemsOf(observations, "observations").map(({ value, path }): Span => {
    if (isObject(value))
      return readObservation({ ...value, traceId: value.traceId ?? shared.trace ?? null }, path, isTool);
    const problem = "is only an id. Export the observations, or fetch each trace by itself.";
    return unreadableSpan("observations", problem, shared.trace);
  });
  const { input, output } = trace;
  const path = trace === record ? "" : "trace";
  const rest = fieldsOf(trace, path, ["input", "output", "observations"]);
  return [
    spanOf({ ...shared, path, kind: "other", start: startOf(trace), hasFailed: false, input, output, rest }),
    ...spans,
  ];
}

function isObservation(record: JsonObject): boolean {
  const type = String(record.type);
  const hasIds = textIn(record, "traceId", "trace_id") !== undefined && startOf(record) !== undefined;
  return TYPES.test(hasIds || type === "generation" ? type.toUpperCase() : type);
}

function readObservation(observation: JsonObject, path: string, isTool: IsTool): Span {
  // An observation that came in through OpenTelemetry keeps its attributes, which may have what Langfuse did not map.
  const attributes = objectIn(objectIn(observation.metadata).attributes);
  const name = textIn(observation, "name") ?? "";
  const type = String(observation.type).toUpperCase();
  const isGraphNode = objectIn(observation.metadata).langgraph_node === name;
  const isNamedAsTool = (type === "SPAN" || type === "EVENT") && isTool(toolNameIn(name)) && !isGraphNode;
  const isToolRun = type === "TOOL" || isNamedAsTool || kindOf(attributes) === "tool";
  const { input, output, context } = observation;
  const common = {
    path,
    trace: textIn(observation, "traceId", "trace_id"),
    id: textIn(observation, "id"),
    parent: textIn(observation, "parentObservationId", "parent_observation_id"),
    session: sessionIn(observation),
    responseId: textIn(attributes, "gen_ai.response.id"),
    context,
    start: startOf(observation),
    end: endOf(observation),
    hasFailed: observation.level === "ERROR",
    rest: fieldsOf(observation, path, ["input", "output"]),
  };
  if (isToolRun) return spanOf({ ...common, kind: "tool", tool: toolOf(attributes, { name, input, output }) });
  const isEmbedding = /embed/i.test(`${name} ${textIn(observation, "model")}`);
  const kind = type === "GENERATION" && !isEmbedding ? "model" : "other";
  const mapped = contentOf(attributes);
  const own = {
    input: isBlank(decoded(input)) ? mapped.input : input,
    output: isBlank(output) ? mapped.output : output,
  };
  const copy = mapped.input === undefined ? mapped : { ...mapped, output: mapped.output ?? output };
  return spanOf({ ...common, ...own, kind, copy: kind === "model" ? copy : undefined });
}
