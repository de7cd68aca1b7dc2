// The ways to write a variable: `${NAME}` and `${NAME:-default}` anywhere, and editors' forms in an MCP server's entry.
// `$${NAME}` gives a literal `${NAME}`.
import { homedir } from "node:os";
import { basename, sep } from "node:path";

export type EditorContext = {
  /** What `${workspaceFolder}` means. */
  workspace: string;
  /** The defaults of VS Code's `${input:id}`, by id. */
  inputs?: ReadonlyMap<string, string>;
  /** The entry is in a client's own file, where Gemini CLI's bare `$NAME` is a variable too. */
  isClientFile?: boolean;
};

export type Variable = {
  /** As it was written, and where. */
  source: string;
  offset: number;
  /** The environment variable that gives its value, if one does. */
  name?: string;
  /** Its value otherwise. */
  fallback?: string;
  /** What to say if it has neither. */
  problem: string;
};

const PLAIN = /\$\$?\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
const EDITOR =
  /\$\$?\{([A-Za-z_]\w*|\/|(?:env|input|config|command|file|workspaceFolder):(?!-)[^}]+?)(?::-([^}]*))?\}/g;
/** Only in capitals and at the start of a value, since a `$` elsewhere may be part of a password or a script. */
const BARE = /(?<=^(?:Bearer )?)\$\$?([A-Z_][A-Z\d_]*)\b/;
const CLIENT_FILE = new RegExp(`${EDITOR.source}|${BARE.source}`, "g");

export function replaceVariables(
  text: string,
  editor: EditorContext | undefined,
  lookUp: (variable: Variable) => string,
): string {
  const pattern = editor ? (editor.isClientFile ? CLIENT_FILE : EDITOR) : PLAIN;
  let result = "";
  let end = 0;
  for (const match of text.matchAll(pattern)) {
    const { 0: source, 1: braced, 2: fallback, 3: bare = "", index: offset } = match;
    const meaning = meaningOf(braced ?? bare, editor);
    const isEscaped = source.startsWith("$$");
    const value = isEscaped
      ? source.slice(1)
      : lookUp({ source, offset, ...meaning, fallback: meaning.fallback ?? fallback });
    result += text.slice(end, offset) + value;
    end = offset + source.length;
  }
  return result + text.slice(end);
}

function meaningOf(written: string, editor: EditorContext | undefined): Omit<Variable, "source" | "offset"> {
  const [, kind = "env", id = written] = /^(\w+):(.*)$/s.exec(written) ?? [];
  if (kind === "input") {
    // The prefix keeps an id such as "token" from picking up a variable that is meant for something else.
    const name = `INPUT_${id.replace(/\W/g, "_").toUpperCase()}`;
    const problem = `Bylaw does not ask for the input "${id}". Export ${name}, or add it to .env.`;
    return { name, fallback: editor?.inputs?.get(id), problem };
  }
  if (kind !== "env") return { problem: `Only an editor can fill in \${${written}}. Write its value, or \${NAME}.` };
  const fallback = editor && builtIn(written, editor.workspace);
  return { name: id, fallback, problem: `${id} is not set. Export it, or add it to .env.` };
}

function builtIn(name: string, workspace: string): string | undefined {
  if (["workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"].includes(name)) return workspace;
  if (name === "workspaceFolderBasename") return basename(workspace);
  if (name === "userHome") return homedir();
  return name === "pathSeparator" || name === "/" ? sep : undefined;
}
