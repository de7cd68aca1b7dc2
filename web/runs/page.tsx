// The list of runs, beside the one that is open.
import type { VNode } from "preact";
import { href, type Query } from "../route.ts";
import { RunView } from "../run/view.tsx";
import { Icon } from "../ui/icon.tsx";
import { Empty, useTitle } from "../ui/parts.tsx";
import { filterIn } from "./filter.ts";
import { RunIndex } from "./list.tsx";
import "./runs.css";

export function Runs({ query }: { query: Query }): VNode {
  const { run, step } = query;
  const filter = filterIn(query);
  return (
    <div class="split" data-open={run !== undefined}>
      <RunIndex filter={filter} open={run} />
      <div class="split-main" key={run}>
        {run ? (
          <>
            <a class="back" href={href("runs", filter)}>
              <Icon name="back" />
              {Object.keys(filter).length > 0 ? "Back to the list" : "All runs"}
            </a>
            <RunView id={run} step={step ? Number(step) : undefined} />
          </>
        ) : (
          <NoneOpen />
        )}
      </div>
    </div>
  );
}

function NoneOpen(): VNode {
  useTitle("Runs");
  return (
    <Empty icon="runs" title="Choose a run">
      Press <kbd>/</kbd> to search, <kbd>↓</kbd> and <kbd>↑</kbd> to move, and <kbd>Enter</kbd> to open.
    </Empty>
  );
}
