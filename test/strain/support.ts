import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

const HEAP_MIB = 256;

/** Runs a module on the built package under a cap on memory. It must end by itself, and print one JSON value. */
export async function capped(source: string, flags: string[] = []) {
  const args = [`--max-old-space-size=${HEAP_MIB}`, ...flags, "--input-type=module", "--eval", source];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 50_000 });
  return JSON.parse(stdout);
}

/** A server whose nth reply is the nth of `bodies`, each an iterable that may have no end. Gives a model for it. */
export async function serving(...bodies: Iterable<string>[]): Promise<string> {
  const server = createServer((request, response) => {
    request.resume();
    // The client is meant to hang up on an endless body.
    pipeline(Readable.from(bodies.shift() ?? []), response).catch(() => {});
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return JSON.stringify({ id: "openai-chat:any", baseUrl: `http://127.0.0.1:${server.address().port}/v1` });
}

export const delta = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
export const answer = (content) => [delta({ content }, "stop"), "data: [DONE]\n\n"];
export const calling = (args) => [
  delta({ tool_calls: [{ index: 0, id: "a", function: { name: "work", arguments: args } }] }, "tool_calls"),
  "data: [DONE]\n\n",
];

export function* endless(start: string, piece: string | ((n: number) => string)) {
  yield start;
  const repeated = typeof piece === "string" ? piece.repeat(Math.ceil(65_536 / piece.length)) : undefined;
  for (let n = 0; ; n++) yield repeated ?? piece(n);
}
