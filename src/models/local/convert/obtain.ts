// Downloads a checkpoint, verifies it and converts it, once. Only the converted file is kept.
import { createHash, randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, statSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../../base/errors.ts";
import { ModelError } from "../../model.ts";
import { type Checkpoint, describeSize } from "../checkpoints.ts";
import { download, hubUrl } from "../hub.ts";
import { convert } from "./index.ts";

const PARTIAL_CONTENT = 206;
const RANGE_NOT_SATISFIABLE = 416;
const CHUNK_BYTES = 2 ** 22;

/** Where the converted file is, or will be. The default folder is that of the engine's own downloads. */
export function pathOf(reference: string, { quantization }: Checkpoint): string {
  const folder = process.env.BYLAW_MODELS_DIR || join(homedir(), ".node-llama-cpp", "models");
  return join(folder, `${basename(reference)}-${quantization}.gguf`);
}

export async function obtainCheckpoint(
  reference: string,
  checkpoint: Checkpoint,
  signal: AbortSignal,
): Promise<string> {
  const path = pathOf(reference, checkpoint);
  if (existsSync(path)) return path;
  // It outlasts a failure, so that the next try goes on from what has arrived.
  const folder = `${path}.download`;
  await downloadFiles(reference, checkpoint, folder, signal);
  process.stderr.write(`Converting ${reference}\n`);
  const unfinished = join(folder, `${randomUUID()}.gguf`);
  try {
    for (const [name, sha256] of Object.entries(checkpoint.files)) await verify(join(folder, name), sha256, signal);
    await convert(folder, unfinished, checkpoint.quantization, signal);
    await rename(unfinished, path);
  } catch (error) {
    await rm(unfinished, { force: true });
    signal.throwIfAborted();
    throw new ModelError("unavailable", `Could not convert ${reference}: ${messageOf(error)}`);
  }
  await rm(folder, { recursive: true, force: true });
  return path;
}

/** The engine's own downloader is bound by the CPU, and takes minutes longer over files of this size. */
async function downloadFiles(
  reference: string,
  checkpoint: Checkpoint,
  folder: string,
  signal: AbortSignal,
): Promise<void> {
  const urlOf = (file: string): string => hubUrl(reference.slice("hf:".length), file);
  const label = `${reference}: ${describeSize(checkpoint)}`;
  await download({ reference, label, probeUrl: urlOf("config.json"), signal }, async ({ onProgress }) => {
    await mkdir(folder, { recursive: true });
    const status = { downloadedSize: 0, totalSize: checkpoint.bytes.download };
    const count = (bytes: number): void => {
      status.downloadedSize = Math.min(status.downloadedSize + bytes, status.totalSize);
      onProgress(status);
    };
    for (const name of Object.keys(checkpoint.files)) await fetchRest(urlOf(name), join(folder, name), count, signal);
  });
}

/** Adds to the file what it lacks. `count` is told of all its bytes, old and new. */
async function fetchRest(
  url: string,
  path: string,
  count: (bytes: number) => void,
  signal: AbortSignal,
): Promise<void> {
  const kept = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  const { ok, status, body } = await fetch(url, { headers: { range: `bytes=${kept}-` }, signal });
  if (status === RANGE_NOT_SATISFIABLE) return count(kept);
  if (!ok || !body) throw new Error(`HTTP ${status}`);
  const isRest = status === PARTIAL_CONTENT;
  count(isRest ? kept : 0);
  const source = Readable.fromWeb(body).on("data", (chunk: Buffer) => count(chunk.length));
  await pipeline(source, createWriteStream(path, { flags: isRest ? "a" : "w", highWaterMark: CHUNK_BYTES }));
}

/** A file that fails is deleted, so that the next try downloads it again. */
async function verify(path: string, sha256: string, signal: AbortSignal): Promise<void> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(path, { highWaterMark: CHUNK_BYTES }), hash, { signal });
  if (hash.digest("hex") === sha256) return;
  await rm(path);
  throw new Error(`${basename(path)} is not the file that was expected. Try again, or give the path of a GGUF file.`);
}
