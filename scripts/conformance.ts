// Serves each recorded exchange in a folder over a loopback socket, and compares what the model makes of it with
// the recording's `expect`. Then holds the loopback servers to the recorded requests.
// Usage: npm run conformance -- DIR
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../src/base/errors.ts";
import { textOf } from "../src/log/messages.ts";
import { ModelError, type ModelRequest } from "../src/models/model.ts";
import { resolveModel } from "../src/models/resolve.ts";
import { readArguments } from "../src/tools/arguments.ts";
import { type Outcome, providerOf, type Recording } from "./recordings.ts";
import { checkRefusals } from "./refusals.ts";

async function play(recording: Recording): Promise<Outcome> {
  const { status, contentType, body } = recording;
  const server = createServer((request, response) => {
    request
      .resume()
      .on("end", () => response.writeHead(status, contentType ? { "content-type": contentType } : {}).end(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    return await ask(recording, `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  } catch (error) {
    // Only the provider's own error counts as one: a reply that could not be read or fetched does not.
    if (error instanceof ModelError && error.status !== undefined) return { error: true };
    throw error;
  } finally {
    server.close().closeAllConnections();
  }
}

async function ask(recording: Recording, baseUrl: string): Promise<Outcome> {
  const id = `${providerOf(recording)}:${recording.request?.model ?? "recorded"}`;
  // A recording's text is as the server sent it, with any <think> tags.
  const model = resolveModel({ id, baseUrl, apiKey: "recorded", retries: 0, profile: { thinkTags: "keep" } }, []);
  const request: ModelRequest = {
    instructions: "",
    messages: [{ role: "user", text: "Go on." }],
    tools: [],
    toolChoice: "auto",
    settings: { stream: recording.stream },
    signal: new AbortController().signal,
  };
  let streamed = "";
  const { parts, usage } = await model.generate(request, (delta) => {
    if (delta.type === "text") streamed += delta.text;
    if (delta.type === "restart") streamed = "";
  });
  if (streamed !== textOf(parts)) throw new Error("The streamed text is not the reply's text.");
  const toolCalls = parts
    .filter((part) => part.type === "call")
    .map((call) => {
      const { args, problem } = readArguments(call.arguments);
      return { name: call.name, input: problem ? null : args };
    });
  return { text: streamed, toolCalls, usage: { input: usage.input, output: usage.output } };
}

async function differences(recording: Recording): Promise<string[]> {
  const actual = await play(recording);
  const expected = Object.entries(recording.expect).filter(([, value]) => value !== null);
  if (expected.length === 0) return ["it expects nothing"];
  return expected
    .map(([key, value]) => ({ key, value, found: actual[key as keyof Outcome] }))
    .filter(({ value, found }) => !isDeepStrictEqual(value, found))
    .map(({ key, value, found }) => `${key}: expected ${JSON.stringify(value)}, got ${JSON.stringify(found)}`);
}

const [argument] = process.argv.slice(2);
const folder = resolve(process.env.INIT_CWD ?? "", argument ?? "");
if (!argument || !existsSync(folder)) {
  console.error(`${argument ? `There is no folder ${folder}. ` : ""}Usage: npm run conformance -- DIR`);
  process.exit(2);
}

const files = readdirSync(folder).filter((name) => name.endsWith(".json"));
const read = (name: string): Recording => JSON.parse(new TextDecoder().decode(readFileSync(join(folder, name))));
const recordings = new Map(files.sort().map((name) => [name, read(name)]));
let failed = 0;
for (const [name, recording] of recordings) {
  const problems = await differences(recording).catch((error) => [messageOf(error)]);
  if (problems.length > 0) failed++;
  for (const problem of problems) console.log(`FAIL ${name}: ${problem}`);
}
if (files.length === 0) console.error(`There are no .json recordings in ${folder}.`);
console.log(`${files.length - failed} passed, ${failed} failed`);
const serversAgree = await checkRefusals(recordings);
process.exitCode = failed > 0 || !serversAgree || files.length === 0 ? 1 : 0;
