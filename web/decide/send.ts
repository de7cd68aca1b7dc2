// Sends a person's decision to the server, and puts the server's refusals in the card's words.
import { isObject, type Json } from "../../src/base/json.ts";
import type { EditVerdict } from "../../src/log/question-state.ts";
import type { DecideRequest, Decision, Preview } from "../../src/server/api.ts";
import { ApiError, isUnreachable, request, runPath } from "../api/client.ts";
import { readTypedJson } from "../ui/typed-json.ts";

export function readArguments(text: string): Json {
  const args = readTypedJson(text, "The arguments");
  if (!isObject(args)) throw new Error("The arguments must be a JSON object, in braces.");
  return args;
}

/** Puts an edit to the rules, and spends nothing. Throws if they refuse it. Nothing if the call no longer waits. */
export async function tryEdit(run: string, call: string, decision: Decision): Promise<EditVerdict | undefined> {
  const { edits } = await post<Preview>(run, call, "decisions/preview", { decisions: { [call]: decision } });
  const verdict = edits[call];
  if (verdict?.outcome === "invalid") throw new Error(`The arguments do not fit the tool. ${plainly(verdict.message)}`);
  if (verdict?.outcome === "denied" && !verdict.mayChange) {
    throw new Error(`Not approved, since the rule ${verdict.rules?.[0]} would deny it: ${verdict.message}`);
  }
  return verdict;
}

/** False if the question had closed by the time that the decision arrived. */
export async function sendDecision(run: string, call: string, decision: Decision, strict: boolean): Promise<boolean> {
  try {
    await post(run, call, "decisions", { decisions: { [call]: decision }, strict });
    return true;
  } catch (error) {
    if (error instanceof ApiError && error.code === "already_decided") return false;
    throw isUnreachable(error) ? new Error("The connection was lost, so the decision may not have arrived.") : error;
  }
}

async function post<T>(run: string, call: string, route: string, body: DecideRequest): Promise<T> {
  try {
    return await request<T>(`${runPath(run)}/${route}`, { body });
  } catch (error) {
    if (error instanceof ApiError) error.message = inWords(error, run, call);
    throw error;
  }
}

/** The API names runs and calls by their ids. A card is about one of each. */
function inWords({ code, message }: ApiError, run: string, call: string): string {
  if (code === "thread_busy")
    return "The conversation is in the middle of another turn. Try again once that has ended.";
  const words = plainly(message)
    .replaceAll(`${call} of ${run}`, "this call")
    .replaceAll(run, "this run")
    .replace(/\bcall_\d+(\/call_\d+)*/g, (id) => (id === call ? "this call" : "another call"));
  return words.replace(/(^|\. )this\b/g, "$1This");
}

/** The commonest of the JSON Schema validator's messages, which are written for models and programmers. */
function plainly(problem = ""): string {
  return problem
    .replace(/Instance type "(\w+)" is invalid\. Expected (.+?)\./g, 'Expected $2, not "$1".')
    .replace(/Instance does not have required property (".*?")\./g, "$1 is missing.")
    .replace(/\bInstance\b/g, "The value");
}
