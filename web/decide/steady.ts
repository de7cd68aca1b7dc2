import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";

const SAMPLE_MS = 100;
const STEADY_MS = 500;

/**
 * Whether a card's foot, where its buttons are, has stayed in place for long enough that a click on it is deliberate. Pages here are live, so
 * without this a click that was meant for one call could land on another that has just slid under the pointer.
 */
export function useSteady(card: RefObject<HTMLElement | null>): { looksSteady: boolean; isSteady(): boolean } {
  const [seen] = useState({ place: Number.NaN, since: 0 });
  const [looksSteady, setLooksSteady] = useState(false);

  function isSteady(): boolean {
    const place = card.current ? card.current.offsetTop + card.current.offsetHeight : Number.NaN;
    if (place !== seen.place) Object.assign(seen, { place, since: performance.now() });
    const steady = performance.now() - seen.since >= STEADY_MS;
    setLooksSteady(steady);
    return steady;
  }

  useEffect(() => {
    const timer = setInterval(isSteady, SAMPLE_MS);
    return () => clearInterval(timer);
  }, []);
  return { looksSteady, isSteady };
}
