// Parses an agent file, expands its variables, and maps faults to positions in it.
import { dirname, resolve } from "node:path";
import { describeFault, type Fault, throwFaults } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { FileError, type FileFault, readDataFile } from "./document.ts";
import { expandEnvironment } from "./environment.ts";
import { type FileOptions, fileShape } from "./format.ts";
import { withIncludes, withoutEmpty } from "./include.ts";
import { shortPath } from "./read.ts";
import { withServerFiles } from "./server-files.ts";
import { placeServers } from "./servers.ts";
import { isServerSource } from "./sources.ts";

export type ParsedFile = {
  /** File-only options, such as `store`, have been validated. Those shared with `agent()` have not. */
  options: FileOptions;
  /** Unknown keys are left out of `options`, so that the rest can still be checked. */
  unknownKeys: Fault[];
  unset: Fault[];
  locate(fault: Fault): FileFault;
  /** Throws unless `faults` is empty. A fault in an overridden option is reported without a position. */
  refuse(faults: readonly Fault[]): void;
};

/** Skips the options named in `replaced`, which the caller overrides, and does not expand their variables. */
export async function parseAgentFile(path: string, replaced: readonly string[]): Promise<ParsedFile> {
  const data = await readDataFile(path);
  if (!isObject(data.value)) {
    const message = 'An agent file is a mapping of options, such as "model: openai:gpt-5.5".';
    throw new FileError([data.locate({ path: [], message })]);
  }
  const merged = await withIncludes(path, data, withoutEmpty(data.value));
  const given = Object.fromEntries(
    Object.entries(merged.value).filter(([key]) => key !== "$schema" && !replaced.includes(key)),
  );
  const servers = await withServerFiles(given.tools, data, resolve(dirname(path)));
  const { value, unset, redact } = expandEnvironment({ ...given, tools: servers.tools }, servers.editorAt);
  const locate = (found: Fault): FileFault => {
    const origin = servers.originOf(found) ?? merged.originOf(found);
    return origin.data.locate(origin.fault, redact(describeFault(origin.fault)));
  };
  const refuse = (faults: readonly Fault[]): void => {
    const own = faults.filter((fault) => !replaced.includes(String(fault.path[0])));
    if (own.length > 0) throw new FileError(own.map(locate));
    throwFaults(faults);
  };

  const faults = fileShape(value, []);
  const unknownKeys = faults.filter((fault) => fault.atKey && fault.path.length === 1);
  if (faults.length > unknownKeys.length) refuse(faults);
  const known = Object.entries(value).filter(([key]) => !unknownKeys.some((fault) => fault.path[0] === key));
  const options: FileOptions = Object.fromEntries(known);
  const tools = options.tools?.map((source, i) =>
    isServerSource(source) ? placeServers(source, servers.workspaceOf(i), shortPath(resolve(path))) : source,
  );
  return { options: { ...options, tools }, unknownKeys, unset, locate, refuse };
}
