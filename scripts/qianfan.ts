// Checks Qianfan's signing and decoding against reference data: npm run conformance:qianfan -- DIR
// DIR holds qianfan-signing.json and qianfan-responses.json.
import { deepStrictEqual, rejects } from "node:assert";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../src/base/errors.ts";
import { textOf } from "../src/log/messages.ts";
import type { ModelRequest } from "../src/models/model.ts";
import { authorization } from "../src/models/qianfan/signature.ts";
import { resolveModel } from "../src/models/resolve.ts";

type Vector = Record<"name" | "accessKey" | "secretKey" | "timestamp" | "method" | "url", string> & {
  expirationSeconds: number;
  headers: Record<string, string>;
  signedHeaders: string[];
  expectedAuthorization: string;
};
type Call = { name: string; arguments: string };
type Body = {
  result?: string;
  function_call?: Call;
  choices?: { message: { content: string; tool_calls?: { function: Call }[] } }[];
  usage?: { prompt_tokens: number; completion_tokens: number };
  error_msg?: string;
};
type Sample = { name: string; api: "v1" | "v2"; body: Body; chunks?: Body[] };

function checkVector(vector: Vector): void {
  const headers = Object.entries(vector.headers).filter(([name]) => vector.signedHeaders.includes(name.toLowerCase()));
  const signed = authorization(vector, {
    method: vector.method,
    url: new URL(vector.url),
    headers: Object.fromEntries(headers),
    time: vector.timestamp,
    lifetimeSeconds: vector.expirationSeconds,
  });
  deepStrictEqual(signed, vector.expectedAuthorization);
}

const REQUEST: ModelRequest = {
  instructions: "",
  messages: [{ role: "user", text: "Hello" }],
  tools: [],
  toolChoice: "auto",
  settings: {},
  signal: new AbortController().signal,
};

async function checkSample({ api, body, chunks }: Sample): Promise<void> {
  const wire = chunks?.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("") ?? JSON.stringify(body);
  const id = api === "v1" ? "qianfan-v1:ERNIE-3.5-8K" : "qianfan:ernie-5.1";
  const model = resolveModel({ id, apiKey: "unused", retries: 0, fetch: async () => new Response(wire) }, []);
  const replying = model.generate(REQUEST, () => {});
  const failure = body?.error_msg;
  if (failure) return rejects(replying, (error) => messageOf(error).includes(failure));
  const { parts, stop, usage } = await replying;
  const calls = parts.flatMap((part) => (part.type === "call" ? [[part.name, part.arguments]] : []));
  deepStrictEqual(
    { text: textOf(parts), calls, stop, tokens: [usage.input, usage.output] },
    expected(chunks ?? [body]),
  );
}

function expected(bodies: readonly Body[]): object {
  const last = bodies.at(-1);
  const message = last?.choices?.[0]?.message;
  const calls = message?.tool_calls?.map((call) => call.function) ?? bodies.flatMap((body) => body.function_call ?? []);
  return {
    text: message?.content ?? bodies.map((body) => body.result).join(""),
    calls: calls.map((call) => [call.name, call.arguments]),
    stop: "end",
    tokens: [last?.usage?.prompt_tokens, last?.usage?.completion_tokens],
  };
}

async function checkAll<T extends { name: string }>(
  what: string,
  cases: T[],
  check: (each: T) => unknown,
): Promise<void> {
  let passed = 0;
  for (const each of cases) {
    try {
      await check(each);
      passed++;
    } catch (error) {
      console.error(`${each.name}: ${messageOf(error)}`);
    }
  }
  console.log(`${passed} of ${cases.length} ${what} pass.`);
  if (passed === 0 || passed < cases.length) process.exitCode = 1;
}

const [folder] = process.argv.slice(2);
if (!folder) {
  console.error("Usage: npm run conformance:qianfan -- DIR");
  process.exit(2);
}
const read = (file: string) => JSON.parse(readFileSync(join(folder, file), "utf8"));
await checkAll("signing vectors", read("qianfan-signing.json").vectors, checkVector);
await checkAll("replies", read("qianfan-responses.json").responses, checkSample);
