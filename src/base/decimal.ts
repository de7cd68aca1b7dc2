// Decimal arithmetic, so that amounts of money add up and round as they are written: 0.1 and 0.2 make 0.3.

const PLACES = 9;
const formats = new Map<number, Intl.NumberFormat>();

/** Unlike `toFixed`, this rounds the number as it is written, with halves away from zero, and never uses an exponent. */
function toDigits(number: number, places: number): string {
  const format =
    formats.get(places) ??
    new Intl.NumberFormat("en", { useGrouping: false, minimumFractionDigits: places, maximumFractionDigits: places });
  formats.set(places, format);
  return format.format(number);
}

/** `places` is a whole number from 0 to 20. */
export function round(number: number, places: number): number {
  return Number(toDigits(number, places)) || 0;
}

/** A finite number as a whole number of billionths. */
export function toBillionths(number: number): bigint {
  return BigInt(toDigits(number, PLACES).replace(".", ""));
}

export function fromBillionths(billionths: bigint): number {
  return Number(`${billionths}e-${PLACES}`);
}
