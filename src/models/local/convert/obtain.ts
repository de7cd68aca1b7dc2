// Downloads a checkpoint, verifies it and converts it, once. Only the converted file is kept.
import { createHash, randomUUID } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../../base/errors.ts";
import { ModelError } from "../../model.ts";
import { type Checkpoint, describeSize } from "../checkpoints.ts";
import { download, hubUrl } from "../hub.ts";
import { loadLibrary } from "../library.ts";
import { convert } from "./index.ts";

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
  // It outlasts a failure, so that the next try goes on from the files that have arrived.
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

async function downloadFiles(
  reference: string,
  checkpoint: Checkpoint,
  dirPath: string,
  signal: AbortSignal,
): Promise<void> {
  const { createModelDownloader, combineModelDownloaders } = await loadLibrary();
  const urlOf = (file: string): string => hubUrl(reference.slice("hf:".length), file);
  const label = `${reference}: ${describeSize(checkpoint)}`;
  await download({ reference, label, probeUrl: urlOf("config.json"), signal }, async ({ onProgress, ...options }) => {
    const downloaders = Object.keys(checkpoint.files).map((fileName) =>
      createModelDownloader({ ...options, modelUri: urlOf(fileName), dirPath, fileName }),
    );
    return (await combineModelDownloaders(downloaders, { onProgress })).download({ signal });
  });
}

/** A file that fails is deleted, so that the next try downloads it again. */
async function verify(path: string, sha256: string, signal: AbortSignal): Promise<void> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(path, { highWaterMark: 2 ** 22 }), hash, { signal });
  if (hash.digest("hex") === sha256) return;
  await rm(path);
  throw new Error(`${basename(path)} is not the file that was expected. Try again, or give the path of a GGUF file.`);
}
