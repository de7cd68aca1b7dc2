import { Connection } from "@temporalio/client";
import { findProgram, freePort, startDaemon } from "./programs.ts";

export type TemporalServer = { address: string; stop(): Promise<void> };

export async function startTemporal(): Promise<TemporalServer> {
  const program = findProgram("temporal", "conda-forge's `temporalio-cli`, or `brew install temporal`");
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const args = ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", String(port)];
  const env = { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: "1" };
  const daemon = await startDaemon(program, args, { env }, async () => {
    const connection = await Connection.connect({ address, connectTimeout: 1000 });
    await connection.workflowService.describeNamespace({ namespace: "default" }).finally(() => connection.close());
  });
  return { address, stop: () => daemon.stop("SIGKILL") };
}
