// MCP over standard input and output, for the one client that started this process.
import type { Readable, Writable } from "node:stream";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Runner } from "../../run/runner.ts";
import { startService } from "../lifecycle.ts";
import type { ServerOptions } from "../options.ts";
import type { Caller } from "./connection.ts";
import { McpProxy } from "./proxy.ts";
import type { CommandLine } from "./results.ts";

type Options = Pick<ServerOptions, "onResult" | "onWarning" | "onError"> & {
  input: Readable;
  output: Writable;
  caller: Caller;
  command: CommandLine;
  /** Resolves when the proxy is to stop although its input is still open. */
  stop: Promise<unknown>;
};

/** Resolves once the client has gone or `stop` has resolved, and the effects under way have ended. */
export async function serveOnStdio(runner: Runner, given: Options): Promise<void> {
  const { input, output, caller, command, stop, ...options } = given;
  const { service, drain } = startService(runner, options, "mcp");
  const proxy = new McpProxy(service, command);
  const transport = new StdioServerTransport(input, output, { maxBufferSize: service.limits.bodyBytes });
  const served = serveStdio(() => proxy.serverFor(caller), { transport, onerror: service.report });
  const { onclose } = transport;
  const closed = new Promise<void>((resolve) => {
    transport.onclose = () => resolve(onclose?.());
  });

  await Promise.race([closed, stop]);
  await drain();
  await proxy.settled();
  await served.close();
  await proxy.leave(caller);
}
