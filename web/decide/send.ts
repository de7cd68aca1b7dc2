// From what a person typed to a decision on the server.
import { isObject, type Json } from "../../src/base/json.ts";
import type { DecideRequest, Decision, RunDetail, ToolInfo } from "../../src/server/api.ts";
import { compileSchema } from "../../src/tools/schema.ts";
import { ApiError, request, runPath } from "../api/client.ts";
import { type Ask, Timeline } from "../run/timeline.ts";
import { readTypedJson } from "../ui/typed-json.ts";

/** The server would end a call whose edited arguments do not fit, so a slip is caught while it can be mended. */
export async function readArguments(text: string, tool: ToolInfo | undefined): Promise<Json> {
  const args = readTypedJson(text, "The arguments");
  if (!isObject(args)) throw new Error("The arguments must be a JSON object.");
  const checked = tool && (await compileSchema(tool.input, []).validate(args));
  if (checked && "problem" in checked) throw new Error(`The arguments do not fit the tool. ${checked.problem}`);
  return args;
}

/**
 * The server knows a decision by its call alone, and one call can ask twice: a retry may time out again. So the run
 * is read once more, and nothing is sent unless the very question that was shown is still open.
 */
export async function sendDecision(run: string, ask: Ask, decision: Decision): Promise<void> {
  const { events } = await request<RunDetail>(runPath(run));
  const now = new Timeline(events).asks.find(({ id }) => id === ask.id);
  if (!now?.isOpen) {
    const cause = now?.decision ? `${now.decision.by ?? "Someone else"} decided this first` : "This no longer waits";
    throw new Error(`${cause}, so your decision was not sent.`);
  }
  const body: DecideRequest = { decisions: { [ask.pending.call]: decision } };
  await request(`${runPath(run)}/decisions`, { body }).catch((error: unknown) => {
    const isLost = error instanceof ApiError && error.status === 0;
    throw isLost ? new Error("The connection was lost, so the decision may not have arrived.") : error;
  });
}
