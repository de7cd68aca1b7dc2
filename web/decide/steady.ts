import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";

const SAMPLE_MS = 100;
const STEADY_MS = 500;

/**
 * Whether a card's foot, where its buttons are, has stayed in place for long enough that a click on it is deliberate. Pages here are live, so
 * without this a click that was meant for one call could land on another that has just slid under the pointer.
 */
export function useSteady(card: RefObject<HTMLElement | null>): { looksSteady: boolean; isSteady(): boolean } {
  const [seen] = useState({ place: Number.NaN, onScreen: Number.NaN, since: 0 });
  const [looksSteady, setLooksSteady] = useState(false);

  function isSteady(): boolean {
    const place = card.current ? card.current.offsetTop + card.current.offsetHeight : Number.NaN;
    const onScreen = card.current?.getBoundingClientRect().bottom ?? Number.NaN;
    // When cards above it change, the inbox scrolls so that this one does not move on the screen.
    if (place !== seen.place && !(Math.abs(onScreen - seen.onScreen) < 2)) seen.since = performance.now();
    Object.assign(seen, { place, onScreen });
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
