// The types of api.ts as JSON Schema. Objects are closed, so that a test of real responses finds what is missing here.
import type { JsonSchema } from "../../base/json.ts";
import { STATUSES } from "./requests.ts";

export const text = { type: "string" };
export const integer = { type: "integer" };
const flag = { type: "boolean" };
const object = { type: "object" };
const time = { ...integer, description: "Milliseconds since 1970." };

export function ref(name: string): JsonSchema {
  return { $ref: `#/components/schemas/${name}` };
}

export function oneOf(...choices: readonly string[]): JsonSchema {
  return { ...text, enum: choices };
}

function list(items: JsonSchema): JsonSchema {
  return { type: "array", items };
}

function about(description: string, schema: JsonSchema = {}): JsonSchema {
  return { ...schema, description };
}

/** A name that ends in `?` is optional. */
function fields(known: Record<string, JsonSchema>, { open = false } = {}): JsonSchema {
  return {
    type: "object",
    properties: Object.fromEntries(Object.entries(known).map(([name, schema]) => [name.replace("?", ""), schema])),
    required: Object.keys(known).filter((name) => !name.endsWith("?")),
    additionalProperties: open,
  };
}

function forOperators(schema: JsonSchema = {}): JsonSchema {
  return about("Only for operators.", schema);
}

const problem = fields({ code: text, message: text });
const by = { "by?": about("Who decided. A server with tokens puts the token's name here.", text) };
const wait = { "wait?": about("Answer once the run has paused or ended.", flag) };

const summary = {
  id: text,
  thread: text,
  status: oneOf(...STATUSES),
  input: about("The start of the input.", text),
  startedAt: time,
  updatedAt: time,
  usage: ref("Usage"),
  "agent?": text,
  "owner?": forOperators(text),
  "parent?": forOperators(text),
  "pending?": list(ref("Pending")),
  "error?": problem,
};

const ending = {
  status: oneOf(...STATUSES.filter((status) => status !== "running")),
  "text?": about("The answer, when done.", text),
  "output?": about("The answer's value, where the agent has an output schema."),
  "pending?": list(ref("Pending")),
  "error?": problem,
};

export const SCHEMAS: Record<string, JsonSchema> = {
  Error: fields({ error: problem }),
  Me: fields({ role: oneOf("caller", "operator"), "name?": text }),
  Usage: fields({
    ...{ requests: integer, input: integer, output: integer, cached: integer },
    "cost?": about("In US dollars.", { type: "number" }),
  }),
  StartRequest: fields({
    input: text,
    "thread?": about("Runs that name the same thread share a conversation.", { ...text, minLength: 1, maxLength: 400 }),
    "context?": forOperators(),
    "principles?": forOperators(list(text)),
    "attachments?": list(fields({ mediaType: text, data: about("Base64.", text), "name?": text })),
    ...wait,
    "stream?": about("Answer with the run's events, until it pauses or ends.", flag),
  }),
  Decision: {
    oneOf: [
      fields({ approve: { const: true }, "args?": object, ...by }),
      fields({ deny: text, ...by }),
      fields({ result: {}, ...by }),
      fields({ error: text, ...by }),
      fields({ retry: { const: true }, ...by }),
    ],
  },
  DecideRequest: fields({
    decisions: about("By call id.", { ...object, additionalProperties: ref("Decision") }),
    ...wait,
  }),
  ChatRequest: fields({ id: text, messages: list(object), "context?": forOperators() }, { open: true }),
  Pending: fields({
    ...{ call: text, tool: text, kind: oneOf("approval", "unknown"), "expiresAt?": time },
    ...{ "args?": forOperators(), "rule?": forOperators(text), "message?": forOperators(text) },
  }),
  Call: fields({
    ...{ id: text, tool: text, outcome: oneOf("ok", "error", "invalid", "denied", "pending", "cancelled", "unknown") },
    ...{ "args?": forOperators(), "result?": forOperators(), "error?": forOperators(text) },
    ...{ "by?": forOperators(oneOf("model", "runtime")), "rule?": forOperators(text) },
    "decision?": forOperators(ref("Decision")),
  }),
  Ending: fields(ending),
  Result: fields({ id: text, thread: text, ...ending, calls: list(ref("Call")), usage: ref("Usage") }),
  Event: fields(
    {
      type: about("Each type has further fields of its own.", text),
      run: text,
      "seq?": about("A logged event's place in its thread, and its SSE id.", integer),
      "at?": time,
      "text?": text,
      "ending?": about("In `run.ended`.", ref("Ending")),
    },
    { open: true },
  ),
  RunSummary: fields(summary),
  RunList: fields({ runs: list(ref("RunSummary")), "next?": about("The next page's `before`.", text) }),
  Run: fields({
    ...summary,
    "result?": about("Absent while the run is running.", ref("Result")),
    "events?": about("Only when an operator reads the run.", list(ref("Event"))),
    "subRuns?": about("With `events`: sub-agents' runs, by call id.", { ...object, additionalProperties: text }),
  }),
  Agent: fields({
    ...{ "name?": text, "instructions?": text, models: list(text), reviewers: list(text), principles: list(text) },
    tools: list(fields({ name: text, description: text, input: object, readOnly: flag, declaredOnly: flag })),
    rules: list(
      fields({ id: text, kind: oneOf("require", "judge", "approve", "duty"), tools: list(text), written: object }),
    ),
  }),
  RuleStats: fields({
    runs: integer,
    rules: list(fields({ id: text, denied: integer, warned: integer, held: integer, owed: integer })),
  }),
};
