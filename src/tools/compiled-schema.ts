// What every kind of schema becomes.
import type { Fault } from "../base/errors.ts";
import type { Json, JsonSchema } from "../base/json.ts";

export type CompiledSchema = {
  /** In draft 2020-12. */
  json: JsonSchema;
  /** The schema as it was written, where `json` may differ from that. */
  source?: JsonSchema;
  /** The faults in someone else's schema. Those parts of it are not checked. */
  faults?: readonly Fault[];
  /** Whether `validate` may change the values that it is given, and not only add defaults. */
  mayTransform?: boolean;
  /**
   * Never rejects. `value` has the schema's defaults and transforms, and shares nothing with the argument.
   * `prepare` is applied to the argument first, within the schema's time limit if it has one.
   */
  validate(value: Json, prepare?: (value: Json) => Json): Promise<{ value: unknown } | { problem: string }>;
};

/** What a schema describes. A result's `format` is never checked: a finished effect must not fail for a time zone. */
export type Subject = "arguments" | "result" | "answer";
