import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ago, moment } from "./format.ts";

/** The time of day, which makes the component render again every `ms`, if that is given. */
export function useNow(ms: number | undefined): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    if (ms === undefined) return;
    const timer = setInterval(() => setTick((tick) => tick + 1), ms);
    return () => clearInterval(timer);
  }, [ms]);
  return Date.now();
}

export function Ago({ at }: { at: number }): VNode {
  return (
    <time dateTime={new Date(at).toISOString()} title={moment(at)}>
      {ago(useNow(20_000) - at)}
    </time>
  );
}
