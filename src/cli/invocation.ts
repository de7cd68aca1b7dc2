// Commands that we print must work when pasted, however this one was started.

import { existsSync, realpathSync } from "node:fs";
import { basename, delimiter, join, relative, resolve } from "node:path";
import { shellWords } from "../base/text.ts";

/** A `bylaw` command line for a shell in the folder `from`. Never `npx`, which could fetch another package. */
export function commandLine(args: readonly string[], from = "."): string {
  return shellWords([...program(from), ...args]);
}

function program(from: string): string[] {
  const script = resolve(process.argv[1] ?? "");
  // npm puts a project's own commands on the PATH only while it runs one.
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.includes("node_modules"));
  const onPath = folders.map((folder) => join(folder, "bylaw")).find((path) => existsSync(path));
  if (onPath && realpathSync(onPath) === realpathSync(script)) return ["bylaw"];
  const near = relative(from, script);
  const path = near.startsWith("..") ? script : `./${near}`;
  return basename(script) === "bylaw" ? [path] : ["node", path];
}
