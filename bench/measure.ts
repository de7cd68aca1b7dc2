// What the benchmarks measure with.

/** Of an even count, the higher of the two in the middle. */
export function median(numbers: readonly number[]): number {
  return numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)] as number;
}

/** The user and system time of one `work`, as the mean of `times` in a row. */
export async function cpuMicroseconds(work: () => unknown, times = 1): Promise<number> {
  const began = process.cpuUsage();
  for (let i = 0; i < times; i++) await work();
  const { user, system } = process.cpuUsage(began);
  return (user + system) / times;
}
