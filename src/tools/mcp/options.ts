import type { Fault } from "../../base/errors.ts";
import { flag } from "../../base/shape.ts";
import { SELECTION, type Selection } from "../selection.ts";
import { entryShape, type ServerEntry, urlFaults } from "./entry.ts";

export type McpOptions = ServerEntry &
  Selection & {
    /** Believe what the server says about which tools are read-only or idempotent. */
    trustHints?: boolean;
  };

export const toolOptions = { ...SELECTION, trustHints: flag };
const optionsShape = entryShape(toolOptions);

export function optionFaults(options: McpOptions): Fault[] {
  const faults = optionsShape(options, []);
  return faults.length > 0 ? faults : urlFaults(options);
}
