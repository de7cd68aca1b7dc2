// Two dialects against a real server that knows nothing of Bylaw. llama-server must be on the PATH.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { agent, tool } from "bylaw";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { MODEL_FILE } from "./model.ts";

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

const port = await freePort();
const origin = `http://127.0.0.1:${port}`;

beforeAll(async () => {
  const template = fileURLToPath(new URL("tools.jinja", import.meta.url));
  const flags = `--host 127.0.0.1 --port ${port} --offline --no-webui --jinja --threads 1 --parallel 1 --ctx-size 1024`;
  const server = spawn("llama-server", ["--model", MODEL_FILE, "--chat-template-file", template, ...flags.split(" ")], {
    stdio: "ignore",
  });
  await once(server, "spawn").catch((cause) => {
    throw new Error("llama-server is not on the PATH. Install llama.cpp, which conda-forge has.", { cause });
  });
  await vi.waitFor(async () => expect((await fetch(`${origin}/health`)).status).toBe(200), { timeout: 60_000 });
  return () => server.kill();
});

const get_temperature = tool({
  description: "The temperature in a city",
  input: z.object({ city: z.string() }),
  readOnly: true,
  run: ({ city }) => (city === "Oslo" ? 7 : 0),
});

describe.each([
  { id: "openai-chat:smollm2", baseUrl: `${origin}/v1` },
  { id: "anthropic:smollm2", baseUrl: origin, apiKey: "unchecked" },
])("$id", (model) => {
  test.each([true, false])("calls a tool and answers from its result, with stream: %s", async (stream) => {
    const weather = agent({ model, tools: { get_temperature }, settings: { temperature: 0, maxTokens: 60, stream } });
    const events = [];
    for await (const event of weather.stream("How warm is it in Oslo?")) events.push(event);
    const pieces = events.flatMap((event) => (event.type === "text.delta" ? [event.text] : []));
    expect(events.at(-1)).toMatchObject({
      result: {
        status: "done",
        text: pieces.join(""),
        calls: [{ tool: "get_temperature", args: { city: "Oslo" }, by: "model", outcome: "ok", result: 7 }],
        usage: { requests: 2, cached: expect.toSatisfy((tokens) => tokens > 200) },
      },
    });
    expect(pieces.join("")).toContain("7 degrees");
    expect(pieces.length > 1).toBe(stream);
  });

  test("a request that is too long is known for what it is", async () => {
    const result = await agent({ model }).run("word ".repeat(1200));
    expect(result).toMatchObject({ status: "failed", error: { code: "context_overflow" } });
  });
});
