// A 53-bit hash. It is taken of every message of a log, for which one from `node:crypto` is too slow.

export function hashOf(text: string, seed = 0): number {
  let low = seed | 0;
  let high = (seed / 2 ** 32) ^ text.length;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    low = Math.imul(low ^ code, 0x9e3779b1) ^ (low >>> 15);
    high = Math.imul(high ^ code, 0x5f356495) ^ (high >>> 13);
  }
  return finish(low, high);
}

export function combine(first: number, second: number): number {
  return finish(mix(first | 0) + (second | 0), mix((first / 2 ** 32) | 0) + ((second / 2 ** 32) | 0));
}

function finish(low: number, high: number): number {
  const mixed = mix(low ^ mix(high));
  return (mix(high + mixed) >>> 11) * 2 ** 32 + (mixed >>> 0);
}

function mix(bits: number): number {
  const once = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
