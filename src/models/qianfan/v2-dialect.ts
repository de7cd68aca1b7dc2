// Chat Completions, with Qianfan's safety flags and its own use of statuses.
import { isObject, type Json, type JsonObject } from "../../base/json.ts";
import { classify } from "../http/classify.ts";
import type { Decoder, Dialect, Emit, Encoded } from "../http/dialect.ts";
import { ModelError } from "../model.ts";
import { asFields, asList, asText } from "../wire/json.ts";
import { Safety } from "./safety.ts";

export function v2Dialect(chat: Dialect): Dialect {
  return {
    classify: classifyV2,
    encode(request, on) {
      const encoded = chat.encode(request, on);
      return { ...encoded, decoder: (emit) => withSafetyFlags(encoded, emit) };
    },
    relax(refusal) {
      const relaxed = chat.relax?.(refusal);
      return relaxed && v2Dialect(relaxed);
    },
  };
}

function withSafetyFlags(encoded: Encoded, on: Emit): Decoder {
  const safety = new Safety(on);
  const decoder = encoded.decoder(safety.emit);
  const noted = (body: JsonObject): JsonObject => {
    const [choice] = asList(body.choices);
    if (isObject(choice)) safety.note(choice);
    return body;
  };
  return {
    whole: (body, source) => decoder.whole(noted(body), source),
    event: (event, source) => decoder.event(noted(event), source),
    finish: (done) => safety.apply(decoder.finish(done)),
    usage: () => decoder.usage(),
  };
}

/** An unknown model is a 401 and unsafe input a 403, though the key is fine. */
function classifyV2(body: Json, status: number): ModelError | undefined {
  const error = classify(body, status);
  const code = asText(asFields(asFields(body).error).code);
  if (error && code === "invalid_iam_token") return new ModelError("auth", error.message, { status: 401 });
  if (error && /^invalid_model$|^model_offline$|_unsafe$/.test(code))
    return new ModelError("bad_request", error.message, { status });
  return error;
}
