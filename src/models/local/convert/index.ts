// Writes a SmolLM checkpoint as a GGUF file. llama.cpp's own converter would need Python and PyTorch.
// The files have passed their checksums, so their contents are not validated here.
import { createWriteStream } from "node:fs";
import { open, readdir } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { header, padded, type TensorInfo } from "./gguf.ts";
import { type Config, metadataOf, readJson } from "./metadata.ts";
import { type Quantization, quantize, widen } from "./quantize.ts";

/** Its bfloat16 values are the bytes from `start` to `end` of the file at `path`. */
type Tensor = TensorInfo & { path: string; start: number; end: number };

/** llama.cpp's names for the weights, by the last part of their names in Transformers. */
const NAMES: Record<string, string> = {
  embed_tokens: "token_embd",
  norm: "output_norm",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  q_proj: "attn_q",
  k_proj: "attn_k",
  v_proj: "attn_v",
  o_proj: "attn_output",
  gate_proj: "ffn_gate",
  up_proj: "ffn_up",
  down_proj: "ffn_down",
};

export async function convert(folder: string, output: string, kind: Quantization, signal: AbortSignal): Promise<void> {
  const config = await readJson<Config>(folder, "config.json");
  const shards = (await readdir(folder)).filter((name) => name.endsWith(".safetensors")).sort();
  const tensors = (await Promise.all(shards.map((name) => tensorsIn(join(folder, name), kind)))).flat();
  async function* pieces(): AsyncGenerator<Buffer> {
    yield header(await metadataOf(folder, config, kind), tensors);
    for (const tensor of tensors) yield padded(await encode(tensor, config));
  }
  await pipeline(pieces, createWriteStream(output), { signal });
}

/** A safetensors file is the length of a JSON index, that index, and the data. */
async function tensorsIn(path: string, kind: Quantization): Promise<Tensor[]> {
  type Index = Record<string, { shape: number[]; data_offsets: [number, number] }>;
  const data = 8 + Number((await read(path, 0, 8)).readBigUInt64LE());
  const { __metadata__: _, ...index }: Index = JSON.parse((await read(path, 8, data)).toString());
  return Object.entries(index).map(([original, { shape, data_offsets: offsets }]) => {
    const [, layer, part = ""] = /^model\.(?:layers\.(\d+)\.)?(?:\w+\.)?(\w+)\.weight$/.exec(original) ?? [];
    const name = `${layer ? `blk.${layer}.` : ""}${NAMES[part]}.weight`;
    // The embeddings are also the output layer, which loses most from rounding.
    const type = shape.length === 1 ? "F32" : part === "embed_tokens" ? "Q8_0" : kind;
    return { name, shape, type, path, start: data + offsets[0], end: data + offsets[1] };
  });
}

async function encode({ name, shape, type, path, start, end }: Tensor, config: Config): Promise<Buffer> {
  const weights = widen(new Uint16Array((await read(path, start, end)).buffer));
  if (type === "F32") return Buffer.from(weights.buffer);
  const blocks = quantize(weights, type);
  const headSize = config.hidden_size / config.num_attention_heads;
  return /attn_[qk]\./.test(name) ? interleave(blocks, shape[0] as number, headSize) : blocks;
}

/** Reorders each head's rows. Transformers rotates the two halves of a head, and llama.cpp rotates neighbouring pairs. */
function interleave(matrix: Buffer, rows: number, headSize: number): Buffer {
  const rowBytes = matrix.length / rows;
  const reordered = Array.from({ length: rows }, (_, row) => {
    const inHead = row % headSize;
    const source = row - inHead + (inHead % 2) * (headSize / 2) + Math.floor(inHead / 2);
    return matrix.subarray(source * rowBytes, (source + 1) * rowBytes);
  });
  return Buffer.concat(reordered);
}

async function read(path: string, start: number, end: number): Promise<Buffer> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(end - start), 0, end - start, start).finally(() => file.close());
  return buffer;
}
