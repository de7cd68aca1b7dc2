// Describes a SmolLM checkpoint's architecture and tokenizer in the terms of GGUF.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Value } from "./gguf.ts";
import type { Quantization } from "./quantize.ts";

export type Config = {
  model_type: keyof typeof PRE_TOKENIZERS;
  num_hidden_layers: number;
  max_position_embeddings: number;
  hidden_size: number;
  intermediate_size: number;
  num_attention_heads: number;
  num_key_value_heads: number;
  rms_norm_eps: number;
  rope_theta: number;
  bos_token_id: number;
  eos_token_id: number;
};

type Tokenizer = {
  model: { vocab: Record<string, number>; merges: (string | string[])[] };
  added_tokens: { id: number; content: string; special: boolean }[];
};

/** By `model_type`, which is also llama.cpp's name for the architecture. */
const PRE_TOKENIZERS = { llama: "smollm", smollm3: "smaug-bpe" };
const FILE_TYPES = { Q4_0: 2, Q8_0: 7 };
const TOKEN_TYPES = { normal: 1, control: 3, userDefined: 4 };

export async function readJson<T>(folder: string, name: string): Promise<T> {
  return JSON.parse(await readFile(join(folder, name), "utf8"));
}

export async function metadataOf(folder: string, config: Config, kind: Quantization): Promise<Record<string, Value>> {
  const arch = config.model_type;
  const { model, added_tokens } = await readJson<Tokenizer>(folder, "tokenizer.json");
  const tokens: string[] = [];
  for (const [text, id] of Object.entries(model.vocab)) tokens[id] = text;
  for (const { id, content } of added_tokens) tokens[id] = content;
  const types = tokens.map(() => TOKEN_TYPES.normal);
  for (const { id, special } of added_tokens) types[id] = special ? TOKEN_TYPES.control : TOKEN_TYPES.userDefined;
  const { chat_template } = await readJson<{ chat_template?: string }>(folder, "tokenizer_config.json");
  return {
    "general.architecture": arch,
    "general.file_type": { uint32: FILE_TYPES[kind] },
    "general.quantization_version": { uint32: 2 },
    [`${arch}.block_count`]: { uint32: config.num_hidden_layers },
    [`${arch}.context_length`]: { uint32: config.max_position_embeddings },
    [`${arch}.embedding_length`]: { uint32: config.hidden_size },
    [`${arch}.feed_forward_length`]: { uint32: config.intermediate_size },
    [`${arch}.attention.head_count`]: { uint32: config.num_attention_heads },
    [`${arch}.attention.head_count_kv`]: { uint32: config.num_key_value_heads },
    [`${arch}.attention.layer_norm_rms_epsilon`]: { float32: config.rms_norm_eps },
    [`${arch}.rope.freq_base`]: { float32: config.rope_theta },
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": PRE_TOKENIZERS[arch],
    "tokenizer.ggml.tokens": tokens,
    "tokenizer.ggml.token_type": { int32s: types },
    "tokenizer.ggml.merges": model.merges.map((pair) => [pair].flat().join(" ")),
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.ggml.bos_token_id": { uint32: config.bos_token_id },
    "tokenizer.ggml.eos_token_id": { uint32: config.eos_token_id },
    "tokenizer.chat_template": chat_template ?? (await readFile(join(folder, "chat_template.jinja"), "utf8")),
  };
}
