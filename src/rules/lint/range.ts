// The values that one expression can have: a set, an interval, or both.

export type Scalar = null | boolean | number | string;

/** An absent key leaves the value free. `x > 5` is a number with a `min` of 5 that is none of 5. */
export type Range = {
  oneOf?: readonly Scalar[];
  noneOf?: readonly Scalar[];
  isNumber?: boolean;
  /** These three bind only numbers, as in JSON Schema. */
  min?: number;
  max?: number;
  isWhole?: boolean;
};

export function isScalar(value: unknown): value is Scalar {
  return value === null || ["boolean", "number", "string"].includes(typeof value);
}

export function intersect(a: Range, b: Range): Range {
  return {
    oneOf: a.oneOf?.filter((value) => b.oneOf?.includes(value) ?? true) ?? b.oneOf,
    noneOf: [...new Set([...(a.noneOf ?? []), ...(b.noneOf ?? [])])],
    isNumber: a.isNumber || b.isNumber,
    min: Math.max(a.min ?? -Infinity, b.min ?? -Infinity),
    max: Math.min(a.max ?? Infinity, b.max ?? Infinity),
    isWhole: a.isWhole || b.isWhole,
  };
}

export function includes(range: Range, value: Scalar): boolean {
  const { oneOf, noneOf, isNumber, min = -Infinity, max = Infinity, isWhole } = range;
  if (oneOf?.includes(value) === false || noneOf?.includes(value)) return false;
  if (typeof value !== "number") return !isNumber;
  return value >= min && value <= max && (!isWhole || Number.isInteger(value));
}

export function isEmpty(range: Range): boolean {
  const { oneOf, noneOf = [], isNumber, min = -Infinity, max = Infinity, isWhole } = range;
  if (oneOf) return !oneOf.some((value) => includes(range, value));
  if (!isNumber) return false;
  if (!isWhole) return min >= max && !includes(range, min);
  const excluded = new Set(noneOf.filter((value) => includes({ ...range, noneOf: [] }, value)));
  return min > max || Math.floor(max) - Math.ceil(min) + 1 <= excluded.size;
}
