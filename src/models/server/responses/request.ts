// Reads Responses requests. Each must hold its whole conversation: the gateway fills in what a request refers to.
import type { ClientRequest } from "../codec.ts";
import { Field } from "../field.ts";
import { readEffort, readFormat, refuseStored, requireItems, settingsOf } from "../request-parts.ts";
import type { IsDeclared } from "../tools.ts";
import { Transcript } from "../transcript.ts";
import { readInput } from "./items.ts";
import { readChoice, readTools } from "./tools.ts";

const READ = [
  ...["model", "instructions", "input", "tools", "tool_choice", "parallel_tool_calls", "text"],
  ...["temperature", "max_output_tokens", "reasoning", "stream", "store"],
];

export function decode(json: unknown, isDeclared?: IsDeclared): ClientRequest {
  const body = new Field(json);
  refuseStored(body, "previous_response_id", "conversation");
  if (typeof body.at("input").value !== "string") requireItems(body.at("input"));
  const tools = readTools(body, isDeclared);
  const format = body.at("text").at("format");
  const transcript = new Transcript(true);
  return {
    ...readInput(body, transcript, isDeclared),
    model: body.at("model").text(),
    tools: tools.specs,
    toolForms: tools.forms,
    hosted: { api: "responses", tools: tools.hosted },
    ...readChoice(body.at("tool_choice"), tools),
    parallelCalls: body.at("parallel_tool_calls").given?.flag() ?? true,
    output: readFormat(format, format.at("schema")),
    settings: settingsOf({
      temperature: body.at("temperature").given?.number(0, 2),
      maxTokens: body.at("max_output_tokens").given?.whole(1),
      reasoning: readEffort(body.at("reasoning").at("effort")),
    }),
    stream: body.at("stream").given?.flag() ?? false,
    unread: [...body.except(READ), ...(body.at("text").given?.except(["format"]) ?? [])],
    skipped: [...transcript.skipped],
  };
}
