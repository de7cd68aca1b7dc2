// The span of time that the Rules page counts over.
import type { VNode } from "preact";
import type { Query } from "../route.ts";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const PERIODS = [
  { name: "hour", label: "Last hour", ms: HOUR },
  { name: "day", label: "Last 24 hours", ms: DAY },
  { name: "week", label: "Last 7 days", ms: 7 * DAY },
  { name: "month", label: "Last 30 days", ms: 30 * DAY },
  { name: "all", label: "All time" },
  { name: "dates", label: "Between dates" },
];
const DEFAULT = "month";

/** As the server takes them. The links to runs carry them too, so that a count and its runs agree. */
export type Span = { since?: string; until?: string };

function chosenIn({ period }: Query): string {
  return PERIODS.some(({ name }) => name === period) ? (period as string) : DEFAULT;
}

/** A period that ends now starts on a whole minute, so that it does not change with each drawing. */
export function spanOf(query: Query, now: number): Span {
  const chosen = chosenIn(query);
  if (chosen === "dates") return { since: midnight(query.from, 0), until: midnight(query.to, 1) };
  const ms = PERIODS.find(({ name }) => name === chosen)?.ms;
  return { since: ms === undefined ? undefined : String(now - (now % MINUTE) - ms) };
}

/** The start of a day, `days` after `date`, in the viewer's time zone. */
function midnight(date: string | undefined, days: number): string | undefined {
  const day = new Date(`${date}T00:00`);
  const at = day.setDate(day.getDate() + days);
  return Number.isNaN(at) ? undefined : String(Math.max(0, at));
}

export function PeriodPicker({ query, onChange }: { query: Query; onChange(change: Query): void }): VNode {
  const chosen = chosenIn(query);
  const { from, to } = query;
  return (
    <div class="actions">
      {chosen === "dates" && (
        <>
          <input
            type="date"
            aria-label="First day"
            defaultValue={from}
            max={to}
            onChange={(event) => onChange({ from: event.currentTarget.value })}
          />
          <span class="muted">to</span>
          <input
            type="date"
            aria-label="Last day"
            defaultValue={to}
            min={from}
            onChange={(event) => onChange({ to: event.currentTarget.value })}
          />
        </>
      )}
      <select
        aria-label="Period"
        value={chosen}
        onChange={(event) => onChange({ period: event.currentTarget.value, from: undefined, to: undefined })}
      >
        {PERIODS.map(({ name, label }) => (
          <option key={name} value={name}>
            {label}
          </option>
        ))}
      </select>
    </div>
  );
}
