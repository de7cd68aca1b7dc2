// Reads the tools of a Responses request, and its choice among them.
import { isObject, type JsonSchema } from "../../../base/json.ts";
import { mapValues } from "../../wire/json.ts";
import type { Field } from "../field.ts";
import { type Choice, chooseFrom, requireItems } from "../request-parts.ts";
import { ClientTools, type IsDeclared, readCustom, readFunction, refuseTool } from "../tools.ts";
import { BUILT_IN } from "./built-in.ts";

/** Items of the input may add tools, or define one again. */
export function readTools(body: Field, isDeclared?: IsDeclared): ClientTools {
  const tools = new ClientTools(isDeclared);
  for (const tool of body.at("tools").items()) readTool(tool, tools, { mayReplace: false });
  for (const item of typeof body.at("input").value === "string" ? [] : body.at("input").items()) {
    const type = item.at("type").value;
    if (type !== "additional_tools" && type !== "tool_search_output") continue;
    for (const tool of item.at("tools").items()) readTool(tool, tools, { mayReplace: true });
  }
  return tools;
}

function readTool(tool: Field, tools: ClientTools, place: { mayReplace: boolean; namespace?: Field }): void {
  const { mayReplace, namespace } = place;
  const type = tool.at("type").given?.text() ?? "function";
  const builtIn = BUILT_IN.get(type);
  if (type === "function" || type === "custom") {
    const { description, input } =
      type === "custom" ? readCustom(tool, tool.at("format")) : readFunction(tool, "parameters");
    const form = { type, name: tool.at("name").text(), namespace: namespace?.at("name").text() };
    const descriptions = [namespace?.at("description").given?.text(), description];
    tools.add(
      tool,
      form,
      { description: descriptions.filter(Boolean).join("\n\n"), input: withoutEncryption(input) },
      mayReplace,
    );
  } else if (namespace) tool.at("type").oneOf("function", "custom");
  else if (type === "namespace") {
    for (const member of tool.at("tools").items()) readTool(member, tools, { mayReplace, namespace: tool });
  } else if (builtIn && !isHosted(tool)) {
    const description = tool.at("description").given?.text() ?? builtIn.description;
    const input = tool.at("parameters").given?.object() ?? builtIn.input;
    tools.add(tool, { type, name: type }, { description, input }, mayReplace);
  } else if (type.startsWith("computer")) refuseTool(tool);
  else tools.hosted.push(tool);
}

/** Codex marks some arguments for the provider to encrypt, and no rule could then read them. */
function withoutEncryption(input: JsonSchema): JsonSchema {
  if (!isObject(input.properties)) return input;
  const plain = (property: unknown): unknown => {
    if (!isObject(property)) return property;
    const { encrypted: _, ...rest } = property;
    return rest;
  };
  return { ...input, properties: mapValues(input.properties, plain) };
}

/** For a shell or a tool search, or an item of theirs. Either side may run those. */
export function isHosted(tool: Field): boolean {
  if (String(tool.at("type").value).startsWith("tool_search")) return tool.at("execution").value !== "client";
  return (tool.at("environment").at("type").value ?? "local") !== "local";
}

export function readChoice(choice: Field, tools: ClientTools): Choice {
  if (typeof choice.value !== "object") {
    return { toolChoice: choice.given?.oneOf("auto", "none", "required") ?? "auto" };
  }
  const isList = choice.at("type").text() === "allowed_tools";
  const chosen = isList ? requireItems(choice.at("tools")) : [choice];
  const names = chosen.flatMap((tool) => namesIn(tool, tools));
  const chosenHosted = chosen.flatMap((tool) => tools.hosted.filter(isOfType(tool)));
  return chooseFrom({ choice, names, chosenHosted }, isList ? choice.at("mode") : undefined);
}

function namesIn(chosen: Field, tools: ClientTools): string[] {
  const type = chosen.at("type").value ?? "function";
  if (type === "function" || type === "custom") return [tools.nameOf(chosen)];
  const names = [...tools.forms]
    .filter(([, form]) => (type === "namespace" ? form.namespace === chosen.at("name").text() : form.type === type))
    .map(([name]) => name);
  const isKnown = names.length > 0 || tools.hosted.some(isOfType(chosen));
  return isKnown ? names : chosen.at("type").refuse("names none of the request's tools.");
}

function isOfType(chosen: Field): (tool: Field) => boolean {
  return (tool) => tool.at("type").value === chosen.at("type").value;
}
