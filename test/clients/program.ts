// A program under python/ or node/. It is started once, and is then given one job after another.
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "vitest";
import type { Mode } from "./clients.ts";
import { openGateway } from "./gateway.ts";
import { PYTHON } from "./install.js";
import { openSandbox } from "./sandbox.ts";

/** An answer for each turn, and the calls that the client ran, such as "refund A1". */
type Outcome = { answers: unknown[]; ran: string[] };

export type Program = Awaited<ReturnType<typeof startProgram>>;

export async function startProgram(file: string) {
  const gateway = await openGateway();
  const sandbox = await openSandbox(gateway.url);
  const child = sandbox.start(file.endsWith(".py") ? PYTHON : process.execPath, [join(import.meta.dirname, file)]);
  const closed = once(child, "close");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    stderr += text;
  });

  return {
    url: gateway.url,
    serve: gateway.serve,
    async run(job: string, turns: readonly string[], mode: Mode): Promise<Outcome> {
      child.stdin.write(`${JSON.stringify({ job, turns, stream: mode === "streamed" })}\n`);
      const line = await lines.next();
      if (line.done) throw new Error(`${file} ended with ${await closed}:\n${stderr}`);
      const outcome = JSON.parse(line.value);
      if (outcome.error) throw new Error(outcome.error);
      return outcome;
    },
    /** The program is left to end by itself, since that is when a client sends the traces that it has kept. */
    async close(): Promise<void> {
      child.stdin.end();
      await closed;
      gateway.close();
      await sandbox.close();
      expect(sandbox.refused, `what ${file} tried to reach`).toEqual([]);
    },
  };
}
