// Adds what the tool spans of a trace show to its conversations: results that no request repeated, and calls that
// no message has, as when a framework reads them out of the model's text.
import { equal, isObject, type Json, type JsonObject } from "../../base/json.ts";
import { abbreviate } from "../../base/text.ts";
import { type CallPart, callsOf, resultText } from "../../log/messages.ts";
import type { LoggedMessage } from "../conversation.ts";
import type { Span, ToolRun } from "./span.ts";
import { type Draft, isUnique, rekey, type Step, stepsOf } from "./steps.ts";
import { decoded, textIn } from "./values.ts";

export type ToolSpan = Span & { tool: ToolRun };
type Placed = { call: CallPart; step: Step; draft: Draft; isTaken: boolean };

/** Gives the spans that could not be added, each with the reason. */
export function addToolRuns<T extends ToolSpan>(drafts: readonly Draft[], spans: readonly T[]): [T, string][] {
  const calls = drafts.flatMap((draft) =>
    draft.steps.flatMap((step) => callsOf(step.messages).map((call) => ({ call, step, draft, isTaken: false }))),
  );
  const left: [T, string][] = [];
  for (const span of spans) {
    const placed = findCall(calls, span.tool);
    if (placed) {
      placed.isTaken = true;
      addResult(placed, span);
    } else if (!addCall(drafts, span)) {
      left.push([span, `is a call of ${abbreviate(span.tool.name, 60)} that no message has, so it was not checked.`]);
    }
  }
  return left;
}

function findCall(calls: readonly Placed[], tool: ToolRun): Placed | undefined {
  const callId = tool.callId ?? textIn(resultMessageOf(tool) ?? {}, "tool_call_id");
  const args = decoded(tool.args);
  const withId = calls.filter(({ call }) => callId !== undefined && call.providerId === callId);
  if (withId[0] && isUnique(callId)) return withId.find(({ isTaken }) => !isTaken) ?? withId[0];
  // Spans may be named as `tool.refund` or `refund.run`.
  const names = [tool.name, ...tool.name.split(/[.: ]+/)];
  const named = calls.filter(({ call, isTaken }) => !isTaken && names.includes(call.name));
  // A tool may have been given defaults, or its arguments may have been recorded in a notation of the framework's.
  const differs = (call: CallPart): boolean =>
    isObject(args) &&
    Object.entries(call.args).some(([key, value]) => key in args && String(args[key]) !== String(value));
  return (
    named.find((each) => withId.includes(each)) ??
    named.find(({ call }) => equal(call.args, args)) ??
    named.find(({ call }) => !differs(call))
  );
}

/** LangChain's tools return a whole message. */
function resultMessageOf({ result }: ToolRun): JsonObject | undefined {
  const value = decoded(result);
  const message = isObject(value) && isObject(value.kwargs) ? value.kwargs : value;
  return isObject(message) && "tool_call_id" in message && "content" in message ? message : undefined;
}

function resultOf({ tool, hasFailed, end }: ToolSpan, { id, name }: CallPart): LoggedMessage[] {
  const message = resultMessageOf(tool);
  const result: Json = message?.content ?? tool.result ?? null;
  if (result === null && !hasFailed) return [];
  const isError = hasFailed || message?.status === "error";
  return [{ role: "tool", call: id, name, text: resultText(result ?? ""), isError, at: end }];
}

function addResult({ call, step, draft }: Placed, span: ToolSpan): void {
  const { steps, scope } = draft;
  const index = callsOf(step.messages).indexOf(call);
  let position = steps.indexOf(step) + 1;
  while (steps[position]?.kind === "result" && (steps[position]?.callIndex ?? 0) < index) position++;
  const logged = steps[position];
  if (logged?.kind === "result" && logged.callIndex === index) {
    // The span knows better when the call ended, and whether it failed.
    const amend = (message: LoggedMessage): LoggedMessage =>
      message.role === "tool"
        ? { ...message, at: span.end ?? message.at, isError: message.isError || span.hasFailed }
        : message;
    logged.messages = logged.messages.map(amend);
    return;
  }
  const reply = step.messages.filter(({ role }) => role === "assistant");
  steps.splice(position, 0, ...stepsOf([...reply, ...resultOf(span, call)], scope).slice(1));
  rekey(steps, scope, position);
}

/** The call goes where its time puts it, in the conversation that was last active. */
function addCall(drafts: readonly Draft[], span: ToolSpan): boolean {
  const { tool, start } = span;
  const args = decoded(tool.args);
  if (start === undefined || !isObject(args) || tool.name === "") return false;
  const places = drafts.flatMap((draft) => {
    const position = draft.steps.findLastIndex(({ messages }) => (messages.at(-1)?.at ?? Infinity) <= start) + 1;
    return position > 0 ? [{ draft, position, at: draft.steps[position - 1]?.messages.at(-1)?.at ?? 0 }] : [];
  });
  const place = places.sort((a, b) => a.at - b.at).at(-1);
  if (!place) return false;
  const { steps, scope } = place.draft;
  let { position } = place;
  while (steps[position]?.kind === "result") position++;
  const call: CallPart = { type: "call", id: "", name: tool.name, args, providerId: tool.callId };
  steps.splice(
    position,
    0,
    ...stepsOf([{ role: "assistant", parts: [call], at: start }, ...resultOf(span, call)], scope),
  );
  rekey(steps, scope, position);
  return true;
}
