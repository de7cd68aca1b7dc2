// Reads the tools of a Messages request, and its choice among them.
import type { ToolSpec } from "../../model.ts";
import type { Field } from "../field.ts";
import { type Choice, chooseFrom } from "../request-parts.ts";
import { ClientTools, objectOf, readFunction, refuseTool } from "../tools.ts";

const text = (description: string) => ({ type: "string", description });
const commands = (...names: string[]) => ({ type: "string", enum: names });

const EDITS = {
  path: text("The path of a file or a folder."),
  view_range: { type: "array", items: { type: "integer" }, description: "For view: the first and last line, from 1." },
  file_text: text("For create: the whole file."),
  old_str: text("For str_replace: text that is in the file exactly once."),
  new_str: text("For str_replace: the text to put in its place."),
  insert_line: { type: "integer", description: "For insert: the line to insert after, or 0 for the start." },
  insert_text: text("For insert: the text to add."),
};

const EDITOR = "Views, creates and edits text files.";

/** The client runs these, and sends no schema, since Claude knows it. Other models must be told. */
const BUILT_IN: readonly (readonly [type: RegExp, tool: Omit<ToolSpec, "name">])[] = [
  [
    /^bash_\d+$/,
    {
      description: "Runs a command in a bash session, which keeps its state between calls.",
      input: objectOf(
        { command: text("The command line."), restart: { type: "boolean", description: "Starts a new session." } },
        [],
      ),
    },
  ],
  [
    /^text_editor_(20241022|20250124|20250429)$/,
    {
      description: EDITOR,
      input: objectOf(
        {
          command: commands("view", "create", "str_replace", "insert"),
          ...Object.fromEntries(Object.entries(EDITS).filter(([name]) => name !== "insert_text")),
          new_str: text("For str_replace and insert: the new text."),
        },
        ["command", "path"],
      ),
    },
  ],
  [
    /^text_editor_\d+$/,
    {
      description: EDITOR,
      input: objectOf({ command: commands("view", "create", "str_replace", "insert"), ...EDITS }, ["command", "path"]),
    },
  ],
  [
    /^memory_\d+$/,
    {
      description: "Keeps notes between conversations, as files under /memories. View that folder before you begin.",
      input: objectOf(
        {
          command: commands("view", "create", "str_replace", "insert", "delete", "rename"),
          ...EDITS,
          old_path: text("For rename."),
          new_path: text("For rename."),
        },
        ["command"],
      ),
    },
  ],
];

export function readTools(list: Field): ClientTools {
  const tools = new ClientTools();
  for (const tool of list.items()) {
    const type = tool.at("type").given?.text() ?? "custom";
    const spec =
      type === "custom" ? readFunction(tool, "input_schema") : BUILT_IN.find(([pattern]) => pattern.test(type))?.[1];
    if (spec) tools.add(tool, { type: "function", name: tool.at("name").text() }, spec);
    else if (/^(computer|browser)_/.test(type)) refuseTool(tool);
    else tools.hosted.push(tool);
  }
  return tools;
}

export function readChoice(choice: Field, tools: ClientTools): Choice {
  const type = choice.given?.at("type").oneOf("auto", "any", "tool", "none") ?? "auto";
  if (type !== "tool") return { toolChoice: type === "any" ? "required" : type };
  const chosenHosted = tools.hosted.filter((tool) => tool.at("name").value === choice.at("name").text());
  return chooseFrom({ choice, names: chosenHosted.length > 0 ? [] : [tools.nameOf(choice)], chosenHosted });
}
