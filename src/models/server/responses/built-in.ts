// The tools of the Responses API that the client runs, and that have a type in place of a name. Each is named after its
// type. Its calls are `TYPE_call` items, and their arguments are one field of the item.
import type { JsonObject } from "../../../base/json.ts";
import type { ToolSpec } from "../../model.ts";
import { objectOf } from "../tools.ts";

type BuiltIn = Omit<ToolSpec, "name"> & {
  /** The item's field that holds the arguments. */
  field: string;
  /** The item's fields for a call with these arguments. */
  write(args: JsonObject): JsonObject;
};

const text = (description: string) => ({ type: "string", description });
const texts = (description: string) => ({ type: "array", items: { type: "string" }, minItems: 1, description });
const whole = { type: "integer" };

const DIFF =
  'For create_file, every line of the file, each after a "+". For update_file, hunks that each start with a line "@@", ' +
  'with " " before a line that stays, "-" before one to remove and "+" before one to add.';

export const BUILT_IN: ReadonlyMap<unknown, BuiltIn> = new Map<string, BuiltIn>([
  [
    "shell",
    {
      description: "Runs shell commands, in order, and gives their output.",
      input: objectOf({ commands: texts("Command lines."), timeout_ms: whole, max_output_length: whole }, ["commands"]),
      field: "action",
      write: (args) => ({ action: { timeout_ms: null, max_output_length: null, ...args } }),
    },
  ],
  [
    "local_shell",
    {
      description: "Runs a program, and gives its output.",
      input: objectOf(
        { command: texts("The program and its arguments."), working_directory: text("A path."), timeout_ms: whole },
        ["command"],
      ),
      field: "action",
      write: (args) => ({ action: { type: "exec", env: {}, ...args } }),
    },
  ],
  [
    "apply_patch",
    {
      description: "Creates, changes or deletes one file.",
      input: objectOf(
        {
          type: { type: "string", enum: ["create_file", "update_file", "delete_file"] },
          path: text("The file's path."),
          diff: text(DIFF),
        },
        ["type", "path"],
      ),
      field: "operation",
      write: (args) => ({ operation: args.type === "delete_file" ? args : { diff: "", ...args } }),
    },
  ],
  [
    "tool_search",
    {
      description: "Searches for more tools.",
      input: objectOf({ query: text("What the tools should do.") }, ["query"]),
      field: "arguments",
      write: (args) => ({ execution: "client", arguments: args }),
    },
  ],
]);

/** A call's arguments without the blanks that `write` fills in, so that they read back as the rules passed them. */
export function withoutBlanks(args: JsonObject): JsonObject {
  const isBlank = ([key, value]: [string, unknown]): boolean =>
    value === null || (key === "type" && value === "exec") || (key === "env" && JSON.stringify(value) === "{}");
  return Object.fromEntries(Object.entries(args).filter((entry) => !isBlank(entry)));
}
