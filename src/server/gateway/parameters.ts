// The fields of a request that no codec reads. Each is passed on as a hint, refused, or else dropped.
import { equal, type Json, type JsonObject } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import type { Hint } from "../../models/wire/profile.ts";

/** Default values, which many clients always send. These, empty lists and empty objects ask for nothing. */
const NEUTRAL = new Map<string, Json>([
  ["top_p", 1],
  ["frequency_penalty", 0],
  ["presence_penalty", 0],
  ["repetition_penalty", 1],
  ["penalty_score", 1],
  ["logprobs", false],
  ["top_logprobs", 0],
  ["modalities", ["text"]],
  ["verbosity", "medium"],
  ["background", false],
  ["store", false],
  ["service_tier", "auto"],
  ["truncation", "disabled"],
  ["inference_geo", "global"],
  ["continue_final_message", false],
  // The gateway keeps signed reasoning itself, and sends it back to the model.
  ["include", ["reasoning.encrypted_content"]],
]);

const HINTS: Readonly<Record<Hint, (field: Field) => Json>> = {
  top_p: (field) => field.number(0, 1),
  top_k: (field) => field.whole(-1),
  min_p: (field) => field.number(0, 1),
  seed: (field) => field.whole(Number.MIN_SAFE_INTEGER),
  verbosity: (field) => field.oneOf("low", "medium", "high"),
  frequency_penalty: (field) => field.number(-2, 2),
  presence_penalty: (field) => field.number(-2, 2),
  repetition_penalty: (field) => field.number(0, 2),
  penalty_score: (field) => field.number(1, 2),
};

/** Without one of these, the reply would not be what the client asked for. Each has its reason, and what to do. */
const REFUSED: readonly (readonly [keys: readonly string[], advice: string])[] = [
  [
    ["logprobs", "top_logprobs"],
    "a reply may come from several model requests, so it has no log probabilities. Leave it out.",
  ],
  [["modalities", "audio"], "replies are text, since rules cannot read audio. Leave it out."],
  [["background"], "a reply is given while its request is open. Leave it out, and stream a long one."],
  [["prompt"], "the provider's stored prompts cannot be read here. Send the text itself."],
  [["container"], "the provider's containers cannot be reached here. Leave it out."],
  [["inference_geo"], "the agent's model decides where a request goes. Put it in the agent's settings.extra."],
  [["continue_final_message"], 'mark the message itself, with "prefix": true.'],
  [
    ["grammar", "json_schema", "structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar"],
    "only a JSON Schema can be enforced here. Send it as the response format.",
  ],
  [
    [
      ...["system", "instructions", "messages", "input", "functions", "function_call", "previous_response_id"],
      ...["response_format", "stop", "stop_sequences"],
    ],
    "belongs to another API, or to another form of this one. Write the request in one form.",
  ],
];

/** `dropped` has the names of the fields that are not acted on. Throws a `RequestError` for a refused field. */
export function readParameters(unread: readonly Field[]): { hints: JsonObject; dropped: string[] } {
  const hints: JsonObject = {};
  const dropped: string[] = [];
  for (const field of unread) {
    const key = String(field.key);
    const value = field.value as Json;
    if (equal(value, NEUTRAL.get(key)) || equal(value, []) || equal(value, {})) continue;
    const [, advice] = REFUSED.find(([keys]) => keys.includes(key)) ?? [];
    if (advice) field.refuse(advice, { code: "unsupported" });
    if (Object.hasOwn(HINTS, key)) hints[key] = HINTS[key as Hint](field);
    else dropped.push(key);
  }
  return { hints, dropped };
}
