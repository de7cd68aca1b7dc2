// What Qianfan's v1 and v2 have in common.
import type { JsonObject } from "../../../base/json.ts";
import { Field } from "../field.ts";

/** Baidu's SDK raises an error at a comment in a stream, but skips a blank line. */
export const KEEP_ALIVE = "\n";

/** Leaves out `extra_parameters`, in which Baidu's SDK names itself, and gives `user_id` OpenAI's name. */
export function withOpenaiFields(json: unknown): JsonObject {
  const { extra_parameters: _extraParameters, user_id: user, ...fields } = new Field(json).object();
  return user === undefined ? fields : { ...fields, user };
}
