// The schemas of the routes in questions.ts.
import type { JsonSchema } from "../../base/json.ts";
import { QUESTION_OUTCOMES, type QuestionOutcome } from "../../log/question-outcome.ts";
import type { EditVerdict, Obstacle, QuestionState } from "../../log/question-state.ts";
import { about, fields, fieldsOf, listOf, oneOf, optional, recordOf } from "./schema-builder.ts";
import { flag, json, named, object, text, yes } from "./schema-parts.ts";
import { decision, needs, waitingCall } from "./schemas.ts";

const kind = optional(oneOf("approval", "confirmation", "unknown"));

const outcome = fieldsOf<QuestionOutcome>({
  status: oneOf(...QUESTION_OUTCOMES),
  result: optional(json),
  message: optional(about("Why the call failed or did not run.", text)),
  errorKind: optional(oneOf("failed", "unusable_result", "partial")),
  rule: optional(about("The rule that denied it.", text)),
  asks: about("What the call asks for now.", kind),
});

export const questionState = named(
  "Question",
  fieldsOf<QuestionState>({
    isOpen: flag,
    pending: waitingCall,
    decision: optional(about("The decision that closed it.", decision)),
    outcome: optional(about("Once it has closed: what has come of the call.", outcome)),
    obstacle: optional(
      about(
        "Why the call cannot run here. After `definition_changed` it can still be denied, or given an outcome.",
        fieldsOf<Obstacle>({ code: oneOf("wrong_agent", "definition_changed"), message: text }),
      ),
    ),
    output: optional(about("For an unknown outcome: the schema that a result must fit.", object<JsonSchema>())),
  }),
);

const editVerdict = fieldsOf<EditVerdict>({
  outcome: oneOf("allowed", "held", "denied", "invalid"),
  message: optional(text),
  rules: optional(about("The rule that denies it, or those that would still hold it.", listOf(text))),
  mayChange: optional(about("An earlier call has yet to end, and may change the denial.", yes)),
  warnings: optional(about("The messages of the broken rules that only warn.", listOf(text))),
  unchecked: optional(about("The rules that are left until the call's turn.", listOf(text))),
  kind,
  needs,
  question: optional(text),
});

export const preview = named("Preview", fields({ edits: about("By call id.", recordOf(editVerdict)) }));
