// Keeps the card that is being read where it is on the screen, while those above it change, and after Back.
import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Visit } from "./inbox-visit.ts";

/** Call `mark` before a change that moves cards. After each render the marked one is put back where it was. */
export function usePlace(root: RefObject<HTMLElement | null>, visit: Visit): { mark(): void } {
  /** How far the page had been scrolled when it was last looked at. */
  const scrolled = useRef(0);
  const main = (): HTMLElement | null | undefined => root.current?.closest("main");
  const places = (): HTMLElement[] => [...(root.current?.querySelectorAll<HTMLElement>("[data-place]") ?? [])];

  function restore(): void {
    const { place } = visit;
    const page = main();
    if (!page) return;
    const read = place && places().find((each) => each.dataset.place === place.id);
    if (read) {
      // A page that has got shorter scrolls by itself, to its end. Any other scrolling was the person's.
      const isAtEnd = page.scrollTop + page.clientHeight >= page.scrollHeight - 1;
      if (page.scrollTop > scrolled.current || !isAtEnd) place.top -= page.scrollTop - scrolled.current;
      const moved = read.getBoundingClientRect().top - place.top;
      // Even a scroll by nothing would stop one that is under way.
      if (Math.abs(moved) >= 1) page.scrollBy(0, moved);
    }
    scrolled.current = page.scrollTop;
  }

  function mark(): void {
    restore();
    const visible = places().filter(isInView);
    const read = visible.findLast((each) => each.matches(":hover")) ?? visible.find(isWaiting) ?? visible[0];
    visit.place = read && { id: read.dataset.place as string, top: read.getBoundingClientRect().top };
  }

  useLayoutEffect(() => {
    const stop = new AbortController();
    for (const type of ["scroll", "pointerover", "click"])
      main()?.addEventListener(type, mark, { signal: stop.signal });
    const observer = new ResizeObserver(restore);
    if (root.current) observer.observe(root.current);
    return () => {
      stop.abort();
      observer.disconnect();
    };
  }, []);
  useLayoutEffect(restore);
  return { mark };
}

export function isInView(element: Element): boolean {
  const [box, view] = [element, element.closest("main") ?? element].map((each) => each.getBoundingClientRect());
  return Boolean(box && view && box.bottom > view.top && box.top < view.bottom);
}

/** A card that waits is never taken off the page, so it can always be found again. */
function isWaiting(element: HTMLElement): boolean {
  return element.closest("[data-finished]") === null;
}
