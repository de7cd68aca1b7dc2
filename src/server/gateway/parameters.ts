// The fields of a request that no codec reads. Each is passed on, is known not to matter, or is refused.
import { equal, type Json, type JsonObject } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";

/** These concern billing, caching and the provider's own records, and not what the reply says. */
const IGNORED = new Set([
  ...["user", "safety_identifier", "metadata", "store", "include", "stream_options", "prediction"],
  ...["service_tier", "speed", "truncation", "context_management"],
  ...["cache_control", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"],
]);

/** Default values, which many clients always send. These and empty lists are ignored. */
const NEUTRAL = new Map<string, Json>([
  ["top_p", 1],
  ["frequency_penalty", 0],
  ["presence_penalty", 0],
  ["logit_bias", {}],
  ["logprobs", false],
  ["top_logprobs", 0],
  ["modalities", ["text"]],
  ["verbosity", "medium"],
  ["background", false],
]);

/** These have the same name at every provider that supports them, so the provider can accept or reject them. */
const PASSED_ON = new Map<string, (field: Field) => number>([
  ["top_p", (field) => field.number(0, 1)],
  ["top_k", (field) => field.whole(0)],
  ["seed", (field) => field.whole(Number.MIN_SAFE_INTEGER)],
]);

const HINT = "Leave it out. If the agent's model takes it, it can go in the agent's settings.extra.";

/** Returns the fields to add to the model's request. Throws a `RequestError` for an unsupported field. */
export function extraOf(unread: readonly Field[]): JsonObject {
  const extra: JsonObject = {};
  for (const field of unread) {
    const key = String(field.key);
    const value = field.value as Json;
    if (IGNORED.has(key) || equal(value, NEUTRAL.get(key)) || equal(value, [])) continue;
    const read = PASSED_ON.get(key);
    extra[key] = read
      ? read(field)
      : field.refuse(`the gateway does not support this. ${HINT}`, { code: "unsupported" });
  }
  return extra;
}
