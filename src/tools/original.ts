// What an MCP server said of a tool and of a call, in its own form, for the MCP proxy to pass on.
import type { JsonObject } from "../base/json.ts";
import { ToolResult } from "./tool.ts";

/** The property with a tool's entry in its server's list. It is an own property, so it survives `{ ...tool }`. */
export const LISTING = Symbol.for("bylaw.listing");

export type Listed = { [LISTING]?: object };

export class McpResult extends ToolResult {
  readonly #original: JsonObject;

  constructor(original: JsonObject, parts: ConstructorParameters<typeof ToolResult>[0]) {
    super(parts);
    this.#original = original;
  }

  get original(): JsonObject {
    return this.#original;
  }
}
