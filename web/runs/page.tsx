// The list of runs, beside the one that is open.
import type { VNode } from "preact";
import { href, type Query } from "../route.ts";
import { RunView } from "../run/view.tsx";
import { Icon } from "../ui/icon.tsx";
import { Empty, useTitle } from "../ui/parts.tsx";
import { RunIndex } from "./list.tsx";
import "./runs.css";

export function Runs({ query: { run, step, ...filter } }: { query: Query }): VNode {
  useTitle(run ?? "Runs");
  return (
    <div class="split" data-open={run !== undefined}>
      <RunIndex filter={filter} open={run} />
      <div class="split-main" key={run}>
        {run ? (
          <>
            <a class="back" href={href("runs", filter)}>
              <Icon name="back" />
              All runs
            </a>
            <RunView id={run} step={step ? Number(step) : undefined} />
          </>
        ) : (
          <Empty icon="runs" title="Choose a run">
            Press <kbd>/</kbd> to search, <kbd>↓</kbd> and <kbd>↑</kbd> to move, and <kbd>Enter</kbd> to open.
          </Empty>
        )}
      </div>
    </div>
  );
}
