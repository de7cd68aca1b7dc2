// Everything that can go wrong before a model speaks. None of it needs a model.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { downloadProgress } from "../../src/models/local/progress.ts";
import type { Reply } from "../../src/models/model.ts";
import { resolveModel } from "../../src/models/resolve.ts";

const REFERENCE = "hf:someone/tiny-GGUF/tiny.gguf";
let folder: string;

beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), "bylaw-local-"));
  vi.stubEnv("BYLAW_MODELS_DIR", folder);
});

afterEach(async () => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  await rm(folder, { recursive: true });
});

function ask(name: string, signal = new AbortController().signal): Promise<Reply> {
  const request = { instructions: "", messages: [], tools: [], toolChoice: "auto", settings: {}, signal } as const;
  return resolveModel(`local:${name}`, []).generate(request, () => {});
}

/** Stands in for Hugging Face until the test ends, or until it is stopped. */
async function startHub(listener: RequestListener): Promise<() => void> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  vi.stubEnv("HF_ENDPOINT", `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  const stop = (): void => server.close().closeAllConnections();
  onTestFinished(stop);
  return stop;
}

test("a missing file is named", async () => {
  await expect(ask(join(folder, "gone.gguf"))).rejects.toThrow(`There is no model file at ${folder}/gone.gguf.`);
});

test("a malformed reference is shown a good one", async () => {
  await expect(ask("hf:qwen")).rejects.toThrow("hf:qwen is not a reference such as hf:HuggingFaceTB/SmolLM3-3B or");
});

test("a wrong thread count is refused at once", () => {
  vi.stubEnv("BYLAW_THREADS", "many");
  expect(() => resolveModel("local:a.gguf", [])).toThrow('BYLAW_THREADS must be a whole number, 1 or more, not "many"');
});

test.each([404, 503])("a hub that answers %i is not tried for long", async (status) => {
  await startHub((_request, response) => response.writeHead(status).end());
  await expect(ask(REFERENCE)).rejects.toThrow(`Could not download ${REFERENCE} (HTTP ${status}).`);
});

test("nor is a hub that drops the connection", async () => {
  await startHub((request) => request.socket.destroy());
  await expect(ask(REFERENCE)).rejects.toThrow(`Could not download ${REFERENCE} (other side closed).`);
});

test("an abort ends a download", async () => {
  const controller = new AbortController();
  await startHub(() => controller.abort(new Error("Enough")));
  await expect(ask(REFERENCE, controller.signal)).rejects.toThrow("Enough");
});

test("a file is downloaded once, with progress, and refused if it is no model", async () => {
  const body = "Not a model. ".repeat(1000);
  const stop = await startHub((request, response) => {
    const status = request.url?.startsWith("/someone/tiny-GGUF/resolve/main/tiny.gguf") ? 200 : 404;
    response.writeHead(status, { "content-length": body.length }).end(body);
  });
  const stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const refusal = /^Could not load .*tiny\.gguf: .*It must be a whole GGUF file/;
  await expect(ask(REFERENCE)).rejects.toThrow(refusal);
  expect(stderr.mock.calls.join("")).toMatch(/^Downloading hf:someone.*\n(.*\n)*100% of 1 MB\n$/);
  const files = await readdir(folder);
  expect(await Promise.all(files.map((file) => readFile(join(folder, file), "utf8")))).toEqual([body]);
  stop();
  await expect(ask(REFERENCE)).rejects.toThrow(refusal);
});

describe("a checkpoint", () => {
  const CHECKPOINT = "hf:HuggingFaceTB/SmolLM2-135M-Instruct";
  const fileOf = (name: string): string => join(folder, "SmolLM2-135M-Instruct-Q8_0.gguf.download", name);

  test("is announced with its size, and is not converted unless it is the one that was measured", async () => {
    await startHub((_request, response) => response.end("{}"));
    const stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    await expect(ask(CHECKPOINT)).rejects.toThrow("config.json is not the file that was expected");
    expect(stderr.mock.calls[0][0]).toContain("a download of 271 MB, which is converted and kept as 145 MB");
    expect([await readdir(folder), existsSync(fileOf("config.json"))]).toEqual([[basename(fileOf(""))], false]);
  });

  test.each([
    ["goes on from where it was cut off", 206, "def"],
    ["starts again if the hub sends no parts", 200, "abcdef"],
  ])("%s", async (_, status, rest) => {
    await mkdir(fileOf(""));
    await writeFile(fileOf("model.safetensors"), "abc");
    await startHub(({ headers }, response) =>
      headers.range === "bytes=3-" ? response.writeHead(status).end(rest) : response.end("{}"),
    );
    vi.spyOn(process.stderr, "write").mockReturnValue(true);
    await expect(ask(CHECKPOINT)).rejects.toThrow("Could not convert");
    expect(await readFile(fileOf("model.safetensors"), "utf8")).toBe("abcdef");
  });
});

test("progress is one line that a terminal redraws", () => {
  const written: string[] = [];
  const progress = downloadProgress("it", { isTTY: true, write: (text) => written.push(text) });
  for (const bytes of [0, 1, 320e6, 640e6]) progress.show(bytes, 640e6);
  progress.end();
  const bar = (full: number): string => "█".repeat(full) + "░".repeat(24 - full);
  expect(written.join("")).toBe(
    `Downloading it\n\r${bar(0)}   0% of 640 MB\r${bar(12)}  50% of 640 MB\r${bar(24)} 100% of 640 MB\n`,
  );
});

test("without the engine's package, one line names it", async () => {
  for (const part of ["dist", "node_modules/@huggingface"]) await cp(part, join(folder, part), { recursive: true });
  await writeFile(join(folder, "package.json"), '{ "type": "module" }');
  const script = `
    const { local } = await import("./dist/models/local/index.js");
    const request = { signal: new AbortController().signal };
    await local.create("package.json", {}).generate(request).catch((error) => console.log(error.message));`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], {
    cwd: folder,
  });
  expect(stdout).toBe("A local model needs the package node-llama-cpp. Run: npm install node-llama-cpp@3.21.1\n");
});
