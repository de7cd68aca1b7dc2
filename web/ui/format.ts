// Formats numbers, times and costs.
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const WHOLE = new Intl.NumberFormat("en");
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
] as const;

export function count(amount: number, noun?: string): string {
  return noun ? `${WHOLE.format(amount)} ${noun}${amount === 1 ? "" : "s"}` : WHOLE.format(amount);
}

export function compact(amount: number): string {
  return COMPACT.format(amount);
}

export function duration(ms: number): string {
  const unit = UNITS.find(([, size]) => ms >= size);
  if (unit) return `${Number((ms / unit[1]).toFixed(ms < 10 * unit[1] ? 1 : 0))} ${unit[0]}`;
  return ms < 999.5 ? `${Math.round(ms)} ms` : `${Number((ms / 1000).toFixed(1))} s`;
}

export function ago(ms: number): string {
  const unit = UNITS.find(([, size]) => ms >= size);
  return unit ? `${Math.floor(ms / unit[1])} ${unit[0]} ago` : "just now";
}

export function moment(at: number): string {
  return MOMENT.format(at);
}

export function dollars(cost: number): string {
  return `$${cost >= 0.1 ? cost.toFixed(2) : SMALL.format(cost)}`;
}
