// The parts of a list that stands beside what is open: its frame, search box, rows and pager.
import type { ComponentChildren, VNode } from "preact";
import { useRef } from "preact/hooks";
import type { RunSummary } from "../src/server/api.ts";
import { Icon } from "./ui/icon.tsx";
import { useShortcut, walkRows } from "./ui/keys.ts";
import { statusOf } from "./ui/parts.tsx";
import { Inline } from "./ui/text.tsx";

export function Side({ label, children }: { label: string; children: ComponentChildren }): VNode {
  const root = useRef<HTMLElement>(null);
  const focus = (selector: string): void => root.current?.querySelector<HTMLElement>(selector)?.focus();
  useShortcut("/", () => focus("input"));
  useShortcut("Escape", () => focus("[aria-current=true]"));
  return (
    <section class="split-side" aria-label={label} onKeyDown={walkRows} ref={root}>
      {children}
    </section>
  );
}

type SearchProps = { label: string; value: string | undefined; onInput(value: string): void };

export function SearchBox({ label, value = "", onInput }: SearchProps): VNode {
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        data-row
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </label>
  );
}

type RowProps = { run: RunSummary; target: string; isCurrent: boolean; children: ComponentChildren };

/** `children` follow the run's status. */
export function Row({ run, target, isCurrent, children }: RowProps): VNode {
  const { label, tone, icon } = statusOf(run);
  return (
    <a class="entry" href={target} aria-current={isCurrent} data-row>
      <span class="entry-icon" data-tone={tone}>
        <Icon name={icon} />
      </span>
      <span class="entry-title ellipsis">
        <Inline text={run.input || "No input"} />
      </span>
      <span class="meta">
        <span>{label}</span>
        {children}
      </span>
    </a>
  );
}

/** Each is an address, if there is such a page. */
export function Pager({ newest, older }: { newest?: string; older?: string }): VNode | null {
  if (!newest && !older) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {newest && (
        <a class="button small" href={newest}>
          <Icon name="back" />
          Newest
        </a>
      )}
      {older && (
        <a class="button small older" href={older}>
          Older
          <Icon name="next" />
        </a>
      )}
    </nav>
  );
}
