// The SDK's client refuses a server's whole list if one tool is out of form. This one takes the list as it comes.
import { Client, type Request, type RequestOptions } from "@modelcontextprotocol/client";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { isObject } from "../../base/json.ts";

export class TolerantClient extends Client {
  /** `listTools` asks for each page through this, and passes no schema for the result. */
  override request<T>(request: Request, ...rest: unknown[]): Promise<T> {
    const args = request.method === "tools/list" ? [TOOL_PAGE, ...rest] : rest;
    return super.request(request, ...(args as [StandardSchemaV1<T>, RequestOptions?]));
  }
}

/** Schemas are read later, each on its own. An entry with no name cannot be called, so it is no tool. */
const TOOL_PAGE: StandardSchemaV1 = {
  "~standard": {
    version: 1,
    vendor: "bylaw",
    validate(page) {
      if (!isObject(page) || !Array.isArray(page.tools)) return { issues: [{ message: 'it has no list of "tools".' }] };
      const tools = page.tools.filter((tool) => isObject(tool) && typeof tool.name === "string");
      return { value: { ...page, tools, nextCursor: page.nextCursor ?? undefined } };
    },
  },
};
