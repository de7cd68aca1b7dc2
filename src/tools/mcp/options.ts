import type { Fault } from "../../base/errors.ts";
import { flag } from "../../base/shape.ts";
import { SELECTION, type Selection } from "../selection.ts";
import { entryShape, flatten, urlFaults, type WrittenEntry } from "./entry.ts";

export type McpOptions = WrittenEntry &
  Selection & {
    /** Believe what the server says about which tools are read-only or idempotent. */
    trustHints?: boolean;
  };

export const toolOptions = { ...SELECTION, trustHints: flag };
const optionsShape = entryShape(toolOptions);

export function optionFaults(options: McpOptions): Fault[] {
  const faults = optionsShape(options, []);
  return faults.length > 0 ? faults : urlFaults(flatten(options));
}
