// Parses an agent file, expands its variables, and maps faults to positions in it.
import { describeFault, type Fault, throwFaults } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { FileError, type FileFault, readDataFile } from "./document.ts";
import { expandEnvironment } from "./environment.ts";
import { type FileOptions, fileShape } from "./format.ts";
import { withIncludes, withoutEmpty } from "./include.ts";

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
  const given = Object.entries(merged.value).filter(([key]) => key !== "$schema" && !replaced.includes(key));
  const { value, unset, redact } = expandEnvironment(Object.fromEntries(given));
  const locate = (found: Fault): FileFault => {
    const origin = merged.originOf(found);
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
  return { options: Object.fromEntries(known), unknownKeys, unset, locate, refuse };
}
