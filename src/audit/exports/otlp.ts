// OpenTelemetry's spans and log records: as OTLP JSON, or a span at a time as the SDKs' console exporters write them.
import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import {
  contentOf,
  contentOfEvents,
  type IsTool,
  kindOf,
  rawContentOf,
  sessionOf,
  toolNameIn,
  toolOf,
} from "./attributes.ts";
import { type Span, spanOf, unreadableSpan } from "./span.ts";
import { endOf, readTime, startOf } from "./time.ts";
import { type Found, fieldsOf, firstOf, isBlank, itemsOf, objectIn, pathTo, textIn } from "./values.ts";

/** The lists of an export, from the outermost. Their keys may also be in snake case. */
const LEVELS = [
  /^resource_?(spans|logs)$/i,
  /^(scope|instrumentation_?library)_?(spans|logs)$/i,
  /^(spans|log_?records)$/i,
];

export function readOtlp(record: JsonObject, isTool: IsTool): Span[] | undefined {
  const root = { value: record, path: "" };
  if (Object.keys(record).some((key) => LEVELS[0]?.test(key))) {
    const items = LEVELS.reduce(
      (parents: Found[], key) => parents.flatMap((parent) => itemsUnder(parent, key)),
      [root],
    );
    return items.map((item) => (/records\[\d+\]$/i.test(item.path) ? readLogRecord(item) : readSpan(item, isTool)));
  }
  const isSpan = "attributes" in record && idsOf(record).id !== undefined;
  return isSpan ? [readSpan(root, isTool)] : undefined;
}

/** Any other list, or what should be a list and is not, becomes one item that is no span, so that it is reported. */
function itemsUnder(parent: Found, key: RegExp): Found[] {
  if (!isObject(parent.value)) return [parent];
  return Object.entries(parent.value).flatMap(([name, value]) => {
    const path = pathTo(parent.path, name);
    if (Array.isArray(value) && key.test(name)) return itemsOf(value, path);
    return !isBlank(value) && (Array.isArray(value) || key.test(name)) ? [{ value: null, path }] : [];
  });
}

function readSpan({ value: span, path }: Found, isTool: IsTool): Span {
  if (!isObject(span)) return unreadableSpan(path, "is not a span.");
  const attributes = attributesOf(span.attributes);
  const events = (Array.isArray(span.events) ? span.events : []).map((event) => eventOf(objectIn(event)));
  const [own, logged] = [contentOf(attributes), contentOfEvents(events)];
  const content = { input: own.input ?? logged.input, output: own.output ?? logged.output };
  const raw = rawContentOf(attributes);
  const name = textIn(span, "name") ?? "";
  const kind = kindOf(attributes, isTool(toolNameIn(name)));
  return spanOf({
    ...idsOf(span),
    ...(raw.input && raw.input !== content.input ? { ...raw, copy: content } : content),
    path,
    kind,
    session: sessionOf(attributes),
    responseId: textIn(attributes, "gen_ai.response.id"),
    start: readTime(firstOf(span, "startTimeUnixNano", "start_time_unix_nano")) ?? startOf(span),
    end: readTime(firstOf(span, "endTimeUnixNano", "end_time_unix_nano")) ?? endOf(span),
    hasFailed: /2|error/i.test(textIn(objectIn(span.status), "code", "status_code") ?? ""),
    tool: kind === "tool" ? toolOf(attributes, { name }) : undefined,
    rest: [...fieldsOf(attributes, pathTo(path, "attributes")), ...itemsOf(events, pathTo(path, "events"))],
  });
}

function readLogRecord({ value: record, path }: Found): Span {
  if (!isObject(record)) return unreadableSpan(path, "is not a log record.");
  const event = eventOf(record);
  const content = contentOfEvents([event]);
  const start = readTime(record.timeUnixNano) ?? readTime(record.observedTimeUnixNano);
  const kind = content.input || content.output ? "event" : "other";
  const { trace, id } = idsOf(record);
  // A record has the id of the span that it was logged in, and must not be taken for that span.
  const ids = kind === "event" ? { trace, id } : { trace };
  return spanOf({ ...ids, ...content, path, kind, start, hasFailed: false, rest: fieldsOf(event, path) });
}

function idsOf(span: JsonObject): Pick<Span, "trace" | "id" | "parent"> {
  const ids = { ...span, ...objectIn(span.context) };
  return {
    trace: textIn(ids, "traceId", "trace_id"),
    id: textIn(ids, "spanId", "span_id"),
    parent: textIn(ids, "parentSpanId", "parent_span_id", "parent_id"),
  };
}

function eventOf(event: JsonObject): JsonObject {
  const name = textIn(event, "eventName", "name") ?? "";
  return { "event.name": name, ...attributesOf(event.attributes), ...objectIn(plainValue(event.body)) };
}

function attributesOf(attributes: Json | undefined): JsonObject {
  if (!Array.isArray(attributes)) return objectIn(attributes);
  return Object.fromEntries(
    attributes.map(objectIn).map(({ key, value }) => [String(key), isObject(value) ? plainValue(value) : null]),
  );
}

/** OTLP wraps each value in an object that names its type. */
function plainValue(wrapped: Json | undefined): Json {
  if (!isObject(wrapped)) return wrapped ?? null;
  const [type = "", value = null] = Object.entries(wrapped)[0] ?? [];
  const { values = [] } = isObject(value) ? value : {};
  if (type.startsWith("kvlist")) return attributesOf(values);
  if (type.startsWith("array")) return Array.isArray(values) ? values.map(plainValue) : null;
  return type.startsWith("int") && Number.isSafeInteger(Number(value)) ? Number(value) : value;
}
