// Finds a model's file, and downloads it first if need be.
import { stat } from "node:fs/promises";
import { messageOf } from "../../base/errors.ts";
import { ModelError } from "../model.ts";
import { loadLibrary } from "./library.ts";
import { downloadProgress } from "./progress.ts";

const EXAMPLE = "hf:Qwen/Qwen3-0.6B-GGUF/Qwen3-0.6B-Q8_0.gguf";
const PROBE_TIMEOUT_MS = 10_000;

/** The path of the GGUF file that `source` names: a path, or an `hf:` reference. */
export async function findWeights(source: string, signal: AbortSignal): Promise<string> {
  if (source.startsWith("hf:")) return download(source, signal);
  const found = await stat(source).catch(() => undefined);
  if (found?.isFile()) return source;
  const hint = `Give the path of a GGUF file, or a reference such as ${EXAMPLE}.`;
  throw new ModelError("unavailable", `There is no model file at ${source}. ${hint}`);
}

async function download(reference: string, signal: AbortSignal): Promise<string> {
  const [, repository, file] = /^hf:([\w.-]+\/[\w.-]+)(?::[\w.-]+|\/(.+))?$/.exec(reference) ?? [];
  if (!repository) throw new ModelError("bad_request", `${reference} is not a reference such as ${EXAMPLE}.`);
  const { resolveModelFile } = await loadLibrary();
  const hub = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/$/, "");
  // The library's own progress would go to stdout, where answers go.
  const options = { directory: process.env.BYLAW_MODELS_DIR, endpoints: { huggingFace: hub }, cli: false };
  const kept = await resolveModelFile(reference, { ...options, download: false }).catch(() => undefined);
  if (kept) return kept;
  const progress = downloadProgress(reference, process.stderr);
  try {
    await probe(`${hub}/${repository}${file ? `/resolve/main/${file}` : ""}`, signal);
    const path = await resolveModelFile(reference, {
      ...options,
      onProgress: ({ downloadedSize, totalSize }) => progress.show(downloadedSize, totalSize),
      deleteTempFileOnCancel: false,
      signal,
    });
    signal.throwIfAborted();
    return path;
  } catch (error) {
    signal.throwIfAborted();
    const hint = "Check the name and the network, set HF_TOKEN for a gated model, or give the path of a GGUF file.";
    throw new ModelError("unavailable", `Could not download ${reference} (${causeOf(error)}). ${hint}`);
  } finally {
    progress.end();
  }
}

/** The library retries a host that is down or out of reach for twelve minutes, so ask it once first. */
async function probe(url: string, signal: AbortSignal): Promise<void> {
  const inTime = AbortSignal.any([signal, AbortSignal.timeout(PROBE_TIMEOUT_MS)]);
  const { status } = await fetch(url, { method: "HEAD", signal: inTime });
  if (status >= 500 || status === 429) throw new Error(`HTTP ${status}`);
}

function causeOf(error: unknown): string {
  const { statusCode, cause } = error as { statusCode?: number; cause?: unknown };
  return statusCode ? `HTTP ${statusCode}` : messageOf(cause ?? error) || messageOf(error);
}
