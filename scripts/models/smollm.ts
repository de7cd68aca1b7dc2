// The smallest real chat model that Bylaw is tested on. Its makers publish it as safetensors, so it is
// converted once, into .cache/models. `npm run model` prints its path, or exits with 3 if it cannot be had.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { messageOf } from "../../src/base/errors.ts";

export const SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct";

const CACHE = process.env.BYLAW_MODELS_DIR || fileURLToPath(new URL("../../.cache/models", import.meta.url));
const CONVERTER = fileURLToPath(new URL("convert.py", import.meta.url));
const SMOLLM_FILE = join(CACHE, "SmolLM2-135M-Instruct-Q8_0.gguf");

/** With the SHA-256 of each, since the tests expect this model's very answers. */
const FILES = {
  "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
  "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
  "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
  "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
};

/** The model or its converter is out of reach. Any other error is a fault. */
export class Unobtainable extends Error {}

const run = promisify(execFile);

/** The path of the GGUF file, which is made if it is not there yet. That takes Python 3 with pip. */
export async function obtainSmolLM(): Promise<string> {
  if (existsSync(SMOLLM_FILE)) return SMOLLM_FILE;
  await mkdir(CACHE, { recursive: true });
  const work = await mkdtemp(join(CACHE, "work-"));
  try {
    await reach("run pip", () => run("python3", ["-m", "pip", "--version"]));
    for (const [name, sha256] of Object.entries(FILES)) await download(name, sha256, work);
    const packages = join(work, "python");
    console.error("Converting it to GGUF");
    await reach("install gguf", () => run("python3", ["-m", "pip", "install", "--target", packages, "gguf==0.19.0"]));
    const made = join(work, "model.gguf");
    await run("python3", [CONVERTER, work, made], { env: { ...process.env, PYTHONPATH: packages } });
    await rename(made, SMOLLM_FILE);
    return SMOLLM_FILE;
  } finally {
    await rm(work, { recursive: true });
  }
}

async function download(name: string, sha256: string, folder: string): Promise<void> {
  const hub = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/$/, "");
  if (name.endsWith(".safetensors")) console.error(`Downloading ${SMOLLM} (270 MB)`);
  const bytes = await reach(`download ${SMOLLM}`, async () => {
    const response = await fetch(`${hub}/${SMOLLM}/resolve/main/${name}`);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  });
  if (createHash("sha256").update(bytes).digest("hex") !== sha256) {
    throw new Unobtainable(`Could not download ${SMOLLM}: ${name} is not the file that was expected.`);
  }
  await writeFile(join(folder, name), bytes);
}

function reach<T>(what: string, step: () => Promise<T>): Promise<T> {
  return step().catch((error) => {
    throw new Unobtainable(`Could not ${what}: ${messageOf(error).trim().split("\n").at(-1)}.`);
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  try {
    console.log(await obtainSmolLM());
  } catch (error) {
    if (!(error instanceof Unobtainable)) throw error;
    console.error(error.message);
    process.exitCode = 3;
  }
}
