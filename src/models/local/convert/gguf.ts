// The header of a GGUF file, version 3. Tensors follow it in order, each starting at a multiple of `ALIGNMENT`.
import { BLOCK, BLOCK_BYTES, type Quantization } from "./quantize.ts";

export type Value = string | boolean | { uint32: number } | { float32: number } | { int32s: number[] } | string[];

/** `shape` has the outermost dimension first. */
export type TensorInfo = { name: string; shape: readonly number[]; type: Quantization | "F32" };

const ALIGNMENT = 32;
const VALUE_TYPES = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };
const TENSOR_TYPES = { F32: 0, Q4_0: 2, Q8_0: 8 };

export function header(metadata: Record<string, Value>, tensors: readonly TensorInfo[]): Buffer {
  const entries = Object.entries(metadata);
  const parts = [Buffer.from("GGUF"), uint32(3), uint64(tensors.length), uint64(entries.length)];
  for (const [key, value] of entries) parts.push(string(key), Buffer.concat(typed(value)));
  let offset = 0;
  for (const tensor of tensors) {
    const { name, shape, type } = tensor;
    parts.push(string(name), uint32(shape.length), ...shape.toReversed().map(uint64));
    parts.push(uint32(TENSOR_TYPES[type]), uint64(offset));
    offset += aligned(sizeOf(tensor));
  }
  return padded(Buffer.concat(parts));
}

/** `bytes`, with the zeros that bring whatever follows into line. */
export function padded(bytes: Buffer): Buffer {
  return bytes.length % ALIGNMENT === 0 ? bytes : Buffer.concat([bytes], aligned(bytes.length));
}

function aligned(size: number): number {
  return Math.ceil(size / ALIGNMENT) * ALIGNMENT;
}

function sizeOf({ shape, type }: TensorInfo): number {
  const count = shape.reduce((product, each) => product * each);
  return type === "F32" ? count * 4 : (count / BLOCK) * BLOCK_BYTES[type];
}

function typed(value: Value): Buffer[] {
  const array = (type: number, items: Buffer[]): Buffer[] =>
    [uint32(VALUE_TYPES.array), uint32(type), uint64(items.length)].concat(items);
  if (typeof value === "string") return [uint32(VALUE_TYPES.string), string(value)];
  if (typeof value === "boolean") return [uint32(VALUE_TYPES.bool), Buffer.of(Number(value))];
  if (Array.isArray(value)) return array(VALUE_TYPES.string, value.map(string));
  if ("int32s" in value) return array(VALUE_TYPES.int32, value.int32s.map(uint32));
  if ("uint32" in value) return [uint32(VALUE_TYPES.uint32), uint32(value.uint32)];
  return [uint32(VALUE_TYPES.float32), Buffer.from(Float32Array.of(value.float32).buffer)];
}

function string(text: string): Buffer {
  const bytes = Buffer.from(text);
  return Buffer.concat([uint64(bytes.length), bytes]);
}

function uint32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

function uint64(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeBigUInt64LE(BigInt(value));
  return bytes;
}
