import type { VNode } from "preact";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";

/** Strokes on a grid of 16. */
const PATHS = {
  runs: "M2 3.5h6M5 8h7M9 12.5h5",
  inbox: "M2 9l1.8-5.3a1 1 0 0 1 1-.7h6.4a1 1 0 0 1 1 .7L14 9v3a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1zh3.5l1 1.5h3l1-1.5H14",
  rules: "M8 1.75l5.25 2v4c0 3.2-2.2 5.4-5.25 6.5C4.95 13.15 2.75 10.95 2.75 7.75v-4z",
  chat: "M3.5 2.5h9A1.5 1.5 0 0 1 14 4v6a1.5 1.5 0 0 1-1.5 1.5H8L5 14v-2.5H3.5A1.5 1.5 0 0 1 2 10V4a1.5 1.5 0 0 1 1.5-1.5",
  conversations:
    "M3 2h6.5a1.25 1.25 0 0 1 1.25 1.25v4A1.25 1.25 0 0 1 9.5 8.5H6l-2.25 2v-2H3a1.25 1.25 0 0 1-1.25-1.25v-4A1.25 1.25 0 0 1 3 2M13 5.5a1.25 1.25 0 0 1 1.25 1.25v4A1.25 1.25 0 0 1 13 12h-.75v2L10 12H7.5a1.25 1.25 0 0 1-1.25-1.25",
  model: "M8 2c.5 3.6 2.4 5.5 6 6c-3.6.5-5.5 2.4-6 6c-.5-3.6-2.4-5.5-6-6c3.6-.5 5.5-2.4 6-6",
  tool: "M5.5 4.5L2 8l3.5 3.5M10.5 4.5L14 8l-3.5 3.5",
  draft: "M2.5 13.5l.7-3.2l7.6-7.5a1.7 1.7 0 0 1 2.4 2.4l-7.5 7.6zM9.5 4l2.5 2.5",
  done: `${RING}M5.5 8.2l1.8 1.8l3.2-3.7`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  denied: `${RING}M3.6 3.6l8.8 8.8`,
  paused: `${RING}M6.5 6v4M9.5 6v4`,
  stopped: `${RING}M5.5 8h5`,
  unknown: `${RING}M6.3 6.4A1.75 1.75 0 1 1 8 8.5v.3M8 11v.01`,
  info: `${RING}M8 7.5V11M8 5v.01`,
  clock: `${RING}M8 4.75V8l2.2 1.3`,
  running: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  warning: "M7.1 2.7L1.8 12a1 1 0 0 0 .9 1.5h10.6a1 1 0 0 0 .9-1.5L8.9 2.7a1 1 0 0 0-1.8 0M8 6.3v2.7M8 11.2v.01",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.3 10.3l3.2 3.2",
  next: "M6 4l4 4l-4 4",
  back: "M10 4L6 8l4 4",
  branch: "M4 3v4a2.5 2.5 0 0 0 2.5 2.5H13M10.5 7L13 9.5L10.5 12",
  check: "M3.5 8.5l3 3l6-7",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  plus: "M8 3.5v9M3.5 8h9",
  send: "M8 13V3M4 7l4-4l4 4",
  theme: `${RING}M8 1.75v12.5M8 5.5l3-2.9M8 9l5.1-4.6M8 12.5l6.2-5.5`,
  leave: "M6.5 2.5h-3a1 1 0 0 0-1 1v9a1 1 0 0 0 1 1h3M6.5 8h7M11 5.5L13.5 8L11 10.5",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
