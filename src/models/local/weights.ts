// Finds a model's file, and downloads it first if need be.
import { stat } from "node:fs/promises";
import { ModelError } from "../model.ts";
import { CHECKPOINTS, DEFAULT_MODEL } from "./checkpoints.ts";
import { obtainCheckpoint } from "./convert/obtain.ts";
import { download, hubUrl } from "./hub.ts";
import { loadLibrary } from "./library.ts";

const EXAMPLES = `${DEFAULT_MODEL} or hf:OWNER/REPOSITORY/FILE.gguf`;

/** The path of the GGUF file that `source` names: a path, or an `hf:` reference. */
export async function findWeights(source: string, signal: AbortSignal): Promise<string> {
  const checkpoint = CHECKPOINTS.get(source);
  if (checkpoint) return obtainCheckpoint(source, checkpoint, signal);
  if (source.startsWith("hf:")) return obtainGguf(source, signal);
  const found = await stat(source).catch(() => undefined);
  if (found?.isFile()) return source;
  const hint = `Give the path of a GGUF file, or a reference such as ${EXAMPLES}.`;
  throw new ModelError("unavailable", `There is no model file at ${source}. ${hint}`);
}

async function obtainGguf(reference: string, signal: AbortSignal): Promise<string> {
  const [, repository, file] = /^hf:([\w.-]+\/[\w.-]+)(?::[\w.-]+|\/(.+))?$/.exec(reference) ?? [];
  if (!repository) throw new ModelError("bad_request", `${reference} is not a reference such as ${EXAMPLES}.`);
  const { resolveModelFile } = await loadLibrary();
  const options = { directory: process.env.BYLAW_MODELS_DIR, endpoints: { huggingFace: hubUrl() }, cli: false };
  const kept = await resolveModelFile(reference, { ...options, download: false }).catch(() => undefined);
  if (kept) return kept;
  const how = { reference, label: reference, probeUrl: hubUrl(repository, file), signal };
  return download(how, (progress) => resolveModelFile(reference, { ...options, ...progress, signal }));
}
