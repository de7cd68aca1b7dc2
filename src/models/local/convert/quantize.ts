// Rounds bfloat16 weights to llama.cpp's block formats, as its reference code does. A block is 32 weights and one scale.

export type Quantization = "Q4_0" | "Q8_0";

export const BLOCK = 32;

export const BLOCK_BYTES: Record<Quantization, number> = { Q4_0: 2 + BLOCK / 2, Q8_0: 2 + BLOCK };

/** A bfloat16 is the upper half of a float32. */
export function widen(halves: Uint16Array): Float32Array {
  const bits = new Uint32Array(halves.length);
  for (let i = 0; i < halves.length; i++) bits[i] = (halves[i] as number) << 16;
  return new Float32Array(bits.buffer);
}

export function quantize(weights: Float32Array, kind: Quantization): Buffer {
  const blocks = Buffer.allocUnsafe((weights.length / BLOCK) * BLOCK_BYTES[kind]);
  const write = kind === "Q4_0" ? writeQ4 : writeQ8;
  for (let from = 0, to = 0; from < weights.length; from += BLOCK, to += BLOCK_BYTES[kind]) {
    blocks.writeUInt16LE(toFloat16(write(weights, from, blocks, to + 2)), to);
  }
  return blocks;
}

/** Writes one block's weights, two to a byte, and gives its scale. */
function writeQ4(weights: Float32Array, from: number, out: Buffer, to: number): number {
  const scale = Math.fround(largest(weights, from) / -8);
  const inverse = scale && Math.fround(1 / scale);
  for (let i = 0; i < BLOCK / 2; i++) {
    const low = Math.fround((weights[from + i] as number) * inverse + 8.5) | 0;
    const high = Math.fround((weights[from + i + BLOCK / 2] as number) * inverse + 8.5) | 0;
    out[to + i] = Math.min(low, 15) | (Math.min(high, 15) << 4);
  }
  return scale;
}

function writeQ8(weights: Float32Array, from: number, out: Buffer, to: number): number {
  const scale = Math.fround(Math.abs(largest(weights, from)) / 127);
  const inverse = scale && Math.fround(1 / scale);
  for (let i = 0; i < BLOCK; i++) {
    const scaled = Math.fround((weights[from + i] as number) * inverse);
    out[to + i] = Math.sign(scaled) * Math.floor(Math.abs(scaled) + 0.5);
  }
  return scale;
}

/** The block's weight that is furthest from zero. */
function largest(weights: Float32Array, from: number): number {
  let found = 0;
  for (let i = from; i < from + BLOCK; i++)
    if (Math.abs(weights[i] as number) > Math.abs(found)) found = weights[i] as number;
  return found;
}

const float = new Float32Array(1);
const floatBits = new Uint32Array(float.buffer);

/** The bits of the nearest float16, with ties to even. Node 20 has no `Float16Array`. */
function toFloat16(value: number): number {
  float[0] = value;
  const bits = floatBits[0] as number;
  const exponent = Math.max(((bits >>> 23) & 0xff) - 127, -14);
  const steps = Math.abs(value) * 2 ** (10 - exponent);
  const rounded = steps % 2 === 0.5 ? Math.floor(steps) : Math.round(steps);
  return ((bits >>> 16) & 0x8000) | (((exponent + 14) << 10) + rounded);
}
