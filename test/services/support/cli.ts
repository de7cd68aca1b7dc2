import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { until } from "../../stores/support/children.ts";

export const AGENT_FILE = fileURLToPath(new URL("agent.mjs", import.meta.url));
const MAIN = fileURLToPath(new URL("../../../dist/cli/main.js", import.meta.url));

export type Command = ReturnType<typeof bylaw>;

/** Starts the built command. `says` waits for some text on its standard error. */
export function bylaw(args: readonly string[], ledger: string) {
  const env = { ...process.env, LEDGER: ledger, NO_COLOR: "1" };
  const child = spawn(process.execPath, [MAIN, ...args], { env, stdio: ["ignore", "pipe", "pipe"] });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  const says = (text: string) =>
    until(() => {
      if (child.exitCode === null || output.stderr.includes(text)) return output.stderr.includes(text);
      throw new Error(`The command ended without saying "${text}":\n${output.stderr}`);
    });
  return { process: child, ended, says };
}
