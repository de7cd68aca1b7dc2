// The file that `--junit` names.
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf } from "../base/errors.ts";
import { type Suite, toJunit } from "../eval/junit.ts";
import { usageError } from "./exit.ts";

export async function writeJunit(path: string, name: string, suites: readonly Suite[]): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, toJunit(name, suites));
  } catch (error) {
    throw usageError(`--junit: cannot write ${path}. ${messageOf(error)}`);
  }
}
