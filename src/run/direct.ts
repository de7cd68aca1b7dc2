// A run with no model: its one call comes from the program that started it, which may be an MCP client or another loop.
import type { JsonObject } from "../base/json.ts";
import { NO_PREFIX } from "../check/import.ts";
import { NO_USAGE } from "../log/result.ts";
import type { RunState } from "../log/thread.ts";
import type { Journal } from "./journal.ts";

export type DirectCall = { tool: string; args: JsonObject };

export function isDirect({ kind }: Pick<RunState, "kind">): boolean {
  return kind === "check" || kind === "mcp";
}

/** The call is logged as a model's, since it is one: rules bind it, and it cannot reach a hidden tool. */
export function logDirectCall(journal: Journal, { tool, args }: DirectCall): void {
  const id = journal.thread.nextCallId;
  journal.record({ type: "call.proposed", call: id, tool, args, by: "model" });
  const parts = [{ type: "call", id, name: tool, args }] as const;
  journal.record({
    type: "model.replied",
    model: "client",
    parts,
    stop: "end",
    prefix: NO_PREFIX,
    usage: NO_USAGE,
    ms: 0,
  });
}
