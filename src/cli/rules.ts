// An agent file's rules, for the commands that try them and run no tool.
import { type AgentFile, readAgentFile } from "../agent-file/load.ts";
import { compilePolicy, type Policy } from "../check/policy.ts";

export type Rules = Pick<AgentFile, "options" | "store" | "toolErrors"> & { policy: Policy };

/** Only with `judge` does the file need its reviewer's key. */
export async function readRules(path: string, judge = false): Promise<Rules> {
  const { options, toolErrors, store, close } = await readAgentFile(path, { purpose: judge ? "run" : "rules" });
  await close();
  return { policy: compilePolicy(options), toolErrors, options, store };
}
