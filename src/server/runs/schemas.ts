// The Run API's schemas: the source of its types (api.ts), its request checks (requests.ts) and its OpenAPI document.
// Objects are closed, so that a test of real responses finds any field that is missing here.
import type { Json, JsonSchema } from "../../base/json.ts";
import * as shape from "../../base/shape.ts";
import type { Breach, LogEvent } from "../../log/events.ts";
import type { Attachment } from "../../log/messages.ts";
import type { Call, Decision, Ending, Failure, Need, Pending, Result, Signature, Usage } from "../../log/result.ts";
import type { RunSummary } from "../../log/summary.ts";
import { heldShape, keyShape } from "../../policy/shapes.ts";
import type { AnswerVerdict, Grant, Verdict } from "../../policy/verdicts.ts";
import { GUARD_KINDS } from "../../rules/definition.ts";
import type { Infer, Schema, SchemasFor } from "./schema-builder.ts";
import { about, custom, fields, fieldsOf, listOf, oneOf, optional, recordOf } from "./schema-builder.ts";
import {
  checkedByRuntime,
  digits,
  flag,
  forOperators,
  integer,
  json,
  named,
  object,
  text,
  time,
  withOtherFields,
  yes,
} from "./schema-parts.ts";

const ENDINGS = ["paused", "done", "rejected", "limit", "aborted", "failed"] as const;
export const status = oneOf("running", ...ENDINGS);

/** Short enough to be stored with a caller's name in front. */
export const threadName = custom<string>(
  { type: "string", minLength: 1, maxLength: 400 },
  shape.kind("a name of 1 to 400 characters", (name) => typeof name === "string" && name !== "" && name.length <= 400),
);
const context = optional(forOperators(json));
const agentName = optional(about("The agent's name. A server with several needs it, here or in the query.", text));
const wait = optional(about("Answer once the run has paused or ended.", flag));
const attachment = fieldsOf<Attachment>({ mediaType: text, data: about("Base64.", text), name: optional(text) });
const start = fields({
  agent: agentName,
  input: text,
  thread: optional(
    about(
      "Runs that name the same thread share a conversation. If it waits for a confirmation, the input is the reply.",
      threadName,
    ),
  ),
  context,
  principles: optional(forOperators(checkedByRuntime(listOf(text)))),
  attachments: optional(checkedByRuntime(listOf(attachment))),
  wait,
  stream: optional(about("Answer with the run's events, until it pauses or ends.", flag)),
});

type DecisionWith<Key extends string> = Extract<Decision, Record<Key, unknown>>;
const by = optional(about("Who decided. A server with tokens puts the token's name here.", text));
const roles = optional(about("Their roles. A server with tokens puts the token's roles here.", listOf(text)));
const choices = [
  fieldsOf<DecisionWith<"approve">>({
    approve: yes,
    args: optional(about("An edit. It starts the count of approvals again.", object<Json>())),
    shown: optional(about("The arguments that the approver saw. If the call now has others, this is refused.", json)),
    by,
    roles,
  }),
  fieldsOf<DecisionWith<"confirm">>({
    confirm: yes,
    question: optional(about("The question that the user saw. If the call now asks another, this is refused.", text)),
    by,
    roles,
  }),
  fieldsOf<DecisionWith<"deny">>({ deny: text, by, roles }),
  fieldsOf<DecisionWith<"result">>({ result: json, by, roles }),
  fieldsOf<DecisionWith<"error">>({ error: text, by, roles }),
  fieldsOf<DecisionWith<"retry">>({ retry: yes, by, roles }),
];
type Choice = Infer<(typeof choices)[number]>;
export const decision: Schema<Decision> = named(
  "Decision",
  custom<Choice>({ oneOf: choices.map((each) => each.json) }),
);
const decisions = about("By call id.", recordOf(checkedByRuntime(decision)));

export const startRequest = named("StartRequest", start);
const strict = optional(
  about(
    "Refuse an edit that the rules would, a result that fails the tool's `output`, and a decision that is late.",
    flag,
  ),
);
export const decideRequest = named("DecideRequest", fields({ decisions, wait, strict }));
const chat = fields({ agent: agentName, id: threadName, messages: listOf(object()), context });
export const chatRequest = named("ChatRequest", withOtherFields(chat));

export const agentQuery = fields({ agent: optional(about("The agent's name, where the server has several.", text)) });
export const eventsQuery = fields({ after: about("The same, where the header is not sent.", digits(0, 2 ** 31 - 2)) });

const cost = optional(about("In US dollars.", custom<number>({ type: "number" })));
const counts = fieldsOf<Usage>({ requests: integer, input: integer, output: integer, cached: integer, cost });
const usage = named("Usage", counts);
const error = optional(fieldsOf<Failure["error"]>({ code: custom(text.json), message: text }));
const operatorText = optional(forOperators(text));

const need = fieldsOf<Need>({
  rule: text,
  role: optional(text),
  count: integer,
  missing: about("How many more people must approve.", integer),
});
export const needs = optional(forOperators(listOf(named("Need", need))));
const signature = fieldsOf<Signature>({ by: optional(text), roles: optional(listOf(text)), rules: listOf(text) });
const signed = optional(forOperators(listOf(named("Signature", signature))));

const pendingFields = fieldsOf<Pending>({
  call: text,
  tool: text,
  kind: oneOf("approval", "confirmation", "unknown"),
  question: optional(about("For a confirmation: what to ask the user.", text)),
  expiresAt: optional(time),
  args: forOperators(json),
  rule: operatorText,
  rules: optional(forOperators(listOf(text))),
  needs,
  signed,
  message: operatorText,
});
export const waitingCall = named("Pending", pendingFields);
const pending = optional(listOf(waitingCall));

const call = fieldsOf<Call>({
  id: text,
  tool: text,
  outcome: oneOf("ok", "error", "invalid", "denied", "pending", "cancelled", "unknown"),
  args: forOperators(json),
  result: optional(forOperators(json)),
  error: operatorText,
  by: forOperators(oneOf("model", "runtime")),
  rule: operatorText,
  decision: optional(forOperators(decision)),
});

const ending: SchemasFor<Ending> = {
  status: oneOf(...ENDINGS),
  text: optional(about("The answer, when done.", text)),
  output: optional(about("The answer's value, where the agent has an output schema.", json)),
  handedOver: optional(forOperators(listOf(text))),
  pending,
  error,
};
const result = fieldsOf<Result>({ id: text, thread: text, ...ending, calls: listOf(named("Call", call)), usage });

const commonEventFields = fields({
  type: about("Each type has further fields of its own.", text),
  run: text,
  seq: optional(about("A logged event's place in its thread, and its SSE id.", integer)),
  at: optional(time),
  text: optional(text),
  ending: optional(about("In `run.ended`.", named("Ending", fields(ending)))),
});
export const event = named("Event", withOtherFields<LogEvent>(commonEventFields));

export const summary: SchemasFor<RunSummary> = {
  id: text,
  thread: text,
  status,
  input: about("The start of the input.", text),
  startedAt: time,
  updatedAt: time,
  usage,
  agent: optional(text),
  owner: operatorText,
  parent: operatorText,
  kind: optional(forOperators(oneOf("gateway", "check", "mcp"))),
  request: operatorText,
  retries: operatorText,
  reply: operatorText,
  conversation: operatorText,
  user: operatorText,
  denials: optional(forOperators(integer)),
  warnings: optional(forOperators(integer)),
  pending,
  undecided: optional(forOperators(pending)),
  unknown: optional(forOperators(pending)),
  error,
};
const detail = {
  result: optional(about("Absent while the run is running.", named("Result", result))),
  events: optional(about("Only when an operator reads the run.", listOf(event))),
  subRuns: optional(about("With `events`: sub-agents' runs, by call id.", recordOf(text))),
  reported: optional(
    about(
      "With `events`, for a gateway run: the `call.ended` that its client later reported for each call that it was sent.",
      listOf(event as Schema<Extract<LogEvent, { type: "call.ended" }>>),
    ),
  ),
};
export const run = named("Run", fields({ ...summary, ...detail }));

const breach = named("Breach", withOtherFields<Breach>(fields({ rule: text, message: text })));
const anyVerdict = {
  rule: optional(about("The rule that denies or holds it.", text)),
  warnings: optional(forOperators(listOf(breach))),
  breach: optional(forOperators(breach)),
};
export const verdict = named(
  "Verdict",
  fieldsOf<Verdict>({
    outcome: oneOf("allowed", "denied", "invalid", "held"),
    ...anyVerdict,
    message: optional(about("Why the call may not run. A held approval's is only for operators.", text)),
    args: optional(about("If allowed or held: the arguments that the tool is to get.", json)),
    toolResult: optional(about("If the call is not run: its result for the model.", text)),
    kind: optional(
      about("If held: an approval is an operator's, and a confirmation the user's.", oneOf("approval", "confirmation")),
    ),
    rules: optional(about("If held: every rule of this kind that holds the call.", listOf(text))),
    needs,
    signed,
    question: optional(about("For a confirmation: what to ask the user.", text)),
    expiresAt: optional(time),
    call: optional(about("If held: the call as it was proposed.", fields({ tool: text, args: json }))),
    notChecked: optional(about("The rules that only `/api/check/answer` applies.", listOf(text))),
  }),
);
export const answerVerdict = named(
  "AnswerVerdict",
  fieldsOf<AnswerVerdict>({
    outcome: oneOf("allowed", "denied"),
    ...anyVerdict,
    message: optional(about("What to tell the model.", text)),
  }),
);

const conversation = {
  agent: agentName,
  messages: optional(
    about(
      "As Chat Completions, Responses or Anthropic Messages: a list, or a request's body.",
      custom<object>({ type: ["array", "object"] }),
    ),
  ),
  context,
};
const check = fields({
  tool: text,
  args: optional(about("An object, or its JSON text as the model wrote it.", json)),
  id: optional(about("The call's id in `messages`.", text)),
  ...conversation,
  granted: optional(
    about(
      "The `held` verdicts that a person has said yes to. Only an operator may grant an approval.",
      listOf(custom<Grant>(verdict.json, heldShape)),
    ),
  ),
  key: optional(
    about(
      "Checks of the same tool and arguments under one key count once against a limit.",
      custom<string>({ type: "string", minLength: 1 }, keyShape),
    ),
  ),
  dryRun: optional(about("Reserve nothing.", flag)),
});
export const checkRequest = named("CheckRequest", check);
export const answerRequest = named("AnswerRequest", fields({ answer: text, ...conversation }));

const declaredOnly = about("The tool has no code here, so a client of the gateway runs it.", flag);
const rule = fields({
  id: text,
  kind: oneOf(...GUARD_KINDS, "duty"),
  tools: about("What a guard is on, or what a duty calls.", listOf(text)),
  written: about("The rule as it was written, with a function as its source text.", object<Record<string, Json>>()),
});
const agent = fields({
  name: optional(text),
  instructions: optional(text),
  models: about("Ids, in the order that they are tried.", listOf(text)),
  reviewers: listOf(text),
  principles: listOf(text),
  tools: listOf(
    fields({
      name: text,
      description: text,
      input: object<JsonSchema>(),
      readOnly: flag,
      hidden: flag,
      tags: listOf(text),
      declaredOnly,
    }),
  ),
  rules: listOf(rule),
});

export const agentInfo = named("Agent", agent);
export const agentList = named("AgentList", fields({ agents: listOf(fields({ name: optional(text) })) }));
export const me = named(
  "Me",
  fields({ role: oneOf("caller", "operator"), name: optional(text), roles: optional(listOf(text)) }),
);
export const serverStatus = named(
  "Status",
  fields({
    revision: about("Changes when a run in the store does.", text),
    definition: about("Changes when what `/api/agent` gives does.", text),
    waiting: about("How many calls wait for a person.", integer),
  }),
);
export const errorBody = named("Error", fields({ error: fields({ code: text, message: text }) }));
