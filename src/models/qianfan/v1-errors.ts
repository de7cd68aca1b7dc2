// v1 reports errors with status 200 and a numeric `error_code`.
import { isObject, type Json } from "../../base/json.ts";
import { classify } from "../http/classify.ts";
import { ModelError, type ModelErrorCode } from "../model.ts";

/** Any other number is a fault in the request. */
const MEANINGS: readonly { code: ModelErrorCode; retryable: boolean; numbers: readonly number[] }[] = [
  { code: "auth", retryable: false, numbers: [6, 13, 14, 110, 111, 336004] },
  { code: "quota", retryable: false, numbers: [17, 19] },
  { code: "rate_limited", retryable: true, numbers: [4, 18, 336501, 336502] },
  { code: "unavailable", retryable: true, numbers: [1, 2, 15, 336000, 336100, 500000] },
  { code: "context_overflow", retryable: false, numbers: [336007, 336103] },
];

export function classifyV1(body: Json, status: number): ModelError | undefined {
  if (!isObject(body) || !body.error_code) return classify(body, status);
  const number = Number(body.error_code);
  const { code = "bad_request", retryable } = MEANINGS.find(({ numbers }) => numbers.includes(number)) ?? {};
  const message = `${body.error_msg ?? "The server gave no reason."} (error ${body.error_code})`;
  return new ModelError(code, message, { status, retryable, staleToken: number === 110 || number === 111 });
}
