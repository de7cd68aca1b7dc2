// The parts of the AI SDK's UI messages, as `useChat` keeps them. One part holds a call and its result.
import { isObject } from "../../base/json.ts";
import type { Field } from "../../models/server/field.ts";
import type { Content } from "../../models/server/transcript.ts";
import { DENIED } from "./ai-sdk.ts";
import { readCall } from "./calls.ts";
import { withoutCopies } from "./copies.ts";
import { ARGUMENT_KEYS, readId, valueIn } from "./fields.ts";
import type { Form, Piece, Reader } from "./form.ts";
import { isContentList, readResultContent, readValue } from "./results.ts";

const STATES = [
  ...(["input-available", "approval-requested", "approval-responded"] as const),
  ...(["output-available", "output-error", "output-denied"] as const),
];

export const aiSdkUi: Form = {
  readPart(part, type, reader) {
    if (type === "step-start") return [{ type: "step" }];
    // The app's own data, which no model is sent.
    if (type.startsWith("data-")) return [];
    const invocation = part.at("toolInvocation").given ?? part;
    const state = invocation.at("state");
    // A stream that was stopped leaves such a part behind. The SDK never runs it.
    if (state.value === "input-streaming" || state.value === "partial-call")
      return reader.transcript.options.isLive ? [] : part.refuse("the arguments of this call were cut off.");
    if (type === "tool-invocation") return readInvocation(invocation);
    if (type === "dynamic-tool") return readToolPart(part, part.at("toolName").text(), reader);
    return type.startsWith("tool-") && part.at("state").given
      ? readToolPart(part, type.slice("tool-".length), reader)
      : undefined;
  },
};

function readToolPart(source: Field, name: string, reader: Reader): Piece[] {
  const id = readId(source.at("toolCallId"));
  const state = source.at("state").oneOf(...STATES);
  // Input that the SDK could not read is kept as `rawInput`.
  const input = valueIn(source, ["input", "rawInput"], ["output", "errorText"]);
  if (!input.given && state === "output-available") input.refuse("is required, and holds the call's arguments.");
  const call: Piece = { type: "call", source, id, name, args: input.value };
  const failure = (text: string): Piece[] => [call, { type: "result", source, id, content: { text }, isError: true }];
  const approval = source.at("approval");
  if (state === "output-error") return failure(source.at("errorText").given?.text() ?? "");
  if (state === "output-denied" || approval.at("approved").value === false)
    return failure(approval.at("reason").given?.text() ?? DENIED);
  if (state !== "output-available" || source.at("preliminary").value === true) return [call];
  return [call, { type: "result", source, id, content: readOutput(source, reader) }];
}

/** An MCP server's tool is a dynamic one, and its part has the server's whole reply. A model is sent only the content. */
function readOutput(part: Field, reader: Reader): Content {
  const output = valueIn(part, ["output"], ["input", "rawInput"]);
  const { value } = output;
  const isMcp = part.at("type").value === "dynamic-tool" && isObject(value) && isContentList(value.content);
  return isMcp && !value.isError ? readResultContent(output.at("content"), reader) : readValue(output);
}

/** Version 4. */
function readInvocation(source: Field): Piece[] {
  const call = readCall(source);
  const state = source.at("state").given?.oneOf("partial-call", "call", "result");
  const hasResult = state ? state === "result" : "result" in source.object();
  if (!hasResult) return [call];
  return [
    call,
    { type: "result", source, id: call.id, content: readValue(valueIn(source, ["result"], ARGUMENT_KEYS)) },
  ];
}

/** Adds the `toolInvocations` of version 4 to a message's pieces, unless its parts had them. Its text came last. */
export function readInvocations(message: Field, pieces: readonly Piece[]): readonly Piece[] {
  const listed = message.at("toolInvocations").items().map(readCall);
  if (listed.length === 0) return pieces;
  const missing = withoutCopies(
    listed,
    pieces.filter((piece) => piece.type === "call"),
  ).map(({ source }) => source);
  const steps = missing.flatMap((source, i): Piece[] => {
    const isNextStep = i > 0 && source.at("step").value !== missing[i - 1]?.at("step").value;
    return isNextStep ? [{ type: "step" }, ...readInvocation(source)] : readInvocation(source);
  });
  return steps.at(-1)?.type === "result" ? [...steps, ...pieces] : [...pieces, ...steps];
}
