import { existsSync } from "node:fs";
import { HOSTED } from "../../src/cli/starter.ts";
import { variable } from "../../src/models/http/environment.ts";
import { CHECKPOINTS, type Checkpoint } from "../../src/models/local/checkpoints.ts";
import { pathOf } from "../../src/models/local/convert/obtain.ts";
import { hubUrl } from "../../src/models/local/hub.ts";
import { type Model, ModelError } from "../../src/models/model.ts";
import { resolveModel } from "../../src/models/resolve.ts";

export type Choice = { model: Model; description: string };

const MAX_DOWNLOAD_MINUTES = 4;
const SAMPLE_MS = 4000;

/** A live model, if there is any. `passOver` is told why each better one could not be had. */
export async function chooseModel(passOver: (why: string) => void): Promise<Choice | undefined> {
  const named = variable("BYLAW_MODEL");
  if (named) return { model: resolveModel(named, ["BYLAW_MODEL"]), description: `${named}, from BYLAW_MODEL` };
  for (const [key, id] of Object.entries(HOSTED)) {
    if (variable(key)) return { model: resolveModel(id, []), description: `${id}, because ${key} is set` };
  }
  passOver("No provider's key is set, so an embedded model will be used.");
  for (const [reference, checkpoint] of CHECKPOINTS) {
    const minutes = existsSync(pathOf(reference, checkpoint)) ? 0 : await minutesToDownload(reference, checkpoint);
    if (minutes !== undefined && minutes > MAX_DOWNLOAD_MINUTES) {
      passOver(
        `${reference} would take about ${Math.ceil(minutes)} minutes to download. To wait for it, set BYLAW_MODEL=local:${reference}.`,
      );
      continue;
    }
    try {
      return { model: await load(reference), description: `${reference}, running in this process` };
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      passOver(error.message);
    }
  }
  return undefined;
}

/** An estimate from the first seconds of the weights. Nothing if none arrive: the download itself then says why. */
async function minutesToDownload(reference: string, { files, bytes }: Checkpoint): Promise<number | undefined> {
  const weights = Object.keys(files).find((name) => name.endsWith(".safetensors"));
  const began = Date.now();
  let received = 0;
  const counter = new WritableStream<Uint8Array>({
    write(chunk) {
      received += chunk.length;
    },
  });
  await fetch(hubUrl(reference.slice("hf:".length), weights), { signal: AbortSignal.timeout(SAMPLE_MS) })
    .then((response) => (response.ok ? response.body?.pipeTo(counter) : response.body?.cancel()))
    .catch(() => {});
  return received === 0 ? undefined : ((bytes.download / received) * (Date.now() - began)) / 60_000;
}

/** Asks for one token, which proves that the model can be fetched and runs on this machine. */
async function load(source: string): Promise<Model> {
  const model = resolveModel(`local:${source}`, []);
  const messages = [{ role: "user", text: "Hello" }] as const;
  const request = { instructions: "", messages, tools: [], toolChoice: "auto", settings: { maxTokens: 1 } } as const;
  await model.generate({ ...request, signal: new AbortController().signal }, () => {});
  return model;
}
