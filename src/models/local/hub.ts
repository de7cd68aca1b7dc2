// What all downloads from Hugging Face share: the address, progress, and errors that name the cause.
import { messageOf } from "../../base/errors.ts";
import { ModelError } from "../model.ts";
import { downloadProgress } from "./progress.ts";

const PROBE_TIMEOUT_MS = 10_000;

export function hubUrl(repository?: string, file?: string): string {
  const hub = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/$/, "");
  return [hub, repository, file && `resolve/main/${file}`].filter(Boolean).join("/");
}

type Download = { reference: string; label: string; probeUrl: string; signal: AbortSignal };

/** Options for the engine's downloader. Its own progress would go to stdout, where answers go. */
type Reporting = {
  onProgress(status: { downloadedSize: number; totalSize: number }): void;
  deleteTempFileOnCancel: false;
};

export async function download<T>(
  { reference, label, probeUrl, signal }: Download,
  transfer: (reporting: Reporting) => Promise<T>,
): Promise<T> {
  const progress = downloadProgress(label, process.stderr);
  try {
    await probe(probeUrl, signal);
    const result = await transfer({
      onProgress: ({ downloadedSize, totalSize }) => progress.show(downloadedSize, totalSize),
      deleteTempFileOnCancel: false,
    });
    signal.throwIfAborted();
    return result;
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
