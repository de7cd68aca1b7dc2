// A conversation as people read it: what was said, and the calls in between.
import type { Json } from "../base/json.ts";
import type { Outcome } from "./result.ts";
import type { RunSummary } from "./summary.ts";

/** A message of the user's and all that followed it. At the gateway that may take several runs. */
export type Turn = { runs: RunSummary[]; entries: Entry[] };

/** `run` and `seq` find its step in a timeline. */
export type Entry = { run: string; seq: number } & (
  | { kind: "user" | "system" | "assistant"; text: string }
  | {
      kind: "call";
      call: string;
      tool: string;
      args: Json;
      outcome: Outcome;
      result?: Json;
      error?: string;
      rule?: string;
    }
);
