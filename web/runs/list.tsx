import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { RunList, RunSummary } from "../../src/server/api.ts";
import { useLive } from "../api/poll.ts";
import { href, type Query, replaceRoute, withQuery } from "../route.ts";
import { compact, dollars } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { useShortcut, walkRows } from "../ui/keys.ts";
import { Empty, Loading, Problem, STATUSES, statusOf } from "../ui/parts.tsx";
import { Inline } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";

const PAGE = "50";

const KINDS = { gateway: "Gateway", mcp: "MCP", check: "Check" };

export function RunIndex({ filter, open }: { filter: Query; open: string | undefined }): VNode {
  const { search, status, thread, before } = filter;
  const path = withQuery("runs", { search: search?.trim(), status, thread, before, limit: PAGE });
  const { data, error, isStale } = useLive<RunList>(path);
  const root = useRef<HTMLElement>(null);
  const link = (change: Query): string => href("runs", { ...filter, before: undefined, run: open, ...change });
  const focus = (selector: string): void => root.current?.querySelector<HTMLElement>(selector)?.focus();
  useShortcut("/", () => focus("input"));
  useShortcut("Escape", () => focus("[aria-current=true]"));

  return (
    <section class="split-side" aria-label="Runs" onKeyDown={walkRows} ref={root}>
      {!open && <h1 class="unseen">Runs</h1>}
      <div class="filters">
        <label class="search">
          <Icon name="search" />
          <input
            type="search"
            aria-label="Search runs"
            placeholder="Search runs"
            data-row
            value={search ?? ""}
            onInput={(event) => replaceRoute(link({ search: event.currentTarget.value }))}
          />
        </label>
        <select
          aria-label="Filter by status"
          value={status ?? ""}
          onChange={(event) => replaceRoute(link({ status: event.currentTarget.value }))}
        >
          <option value="">All</option>
          {Object.entries(STATUSES).map(([value, { label }]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
        {thread && (
          <a class="chip" href={link({ thread: undefined })} title="Show every thread">
            <span class="ellipsis">
              Thread <Inline text={thread} />
            </span>
            <Icon name="close" />
          </a>
        )}
      </div>
      <div class="entries" aria-busy={isStale} key={before}>
        {!data && <Loading error={error} />}
        {data && <Problem message={error} />}
        {data?.runs.length === 0 && <NoRuns isFiltered={Boolean(search || status || thread || before)} />}
        <ul>
          {data?.runs.map((run) => (
            <li key={run.id}>
              <Entry run={run} target={link({ run: run.id, before })} isCurrent={run.id === open} />
            </li>
          ))}
        </ul>
      </div>
      {(before || data?.next) && (
        <nav class="pager" aria-label="Pages">
          {before && (
            <a class="button small" href={link({})}>
              <Icon name="back" />
              Newest
            </a>
          )}
          {data?.next && (
            <a class="button small older" href={link({ before: data.next })}>
              Older
              <Icon name="next" />
            </a>
          )}
        </nav>
      )}
    </section>
  );
}

function NoRuns({ isFiltered }: { isFiltered: boolean }): VNode {
  return isFiltered ? (
    <Empty icon="search" title="No run matches">
      Search reads a run's id, its thread and the start of its input. <a href={href("runs")}>Show all runs</a>.
    </Empty>
  ) : (
    <Empty icon="runs" title="No runs yet">
      They appear here as they start. <a href={href("chat")}>Try the agent</a> to make one.
    </Empty>
  );
}

export function Entry({ run, target, isCurrent }: { run: RunSummary; target: string; isCurrent: boolean }): VNode {
  const { label, tone, icon } = statusOf(run);
  const { input, output, cost } = run.usage;
  const origin = run.parent ? "Sub-agent" : run.kind && KINDS[run.kind];
  return (
    <a class="entry" href={target} aria-current={isCurrent} data-row>
      <span class="entry-icon" data-tone={tone}>
        <Icon name={icon} />
      </span>
      <span class="entry-title ellipsis">
        <Inline text={run.input || run.id} />
      </span>
      <span class="meta">
        <span>{label}</span>
        {origin && <span>{origin}</span>}
        {!origin && input + output > 0 && <span>{compact(input + output)} tokens</span>}
        {cost !== undefined && <span>{dollars(cost)}</span>}
        <Ago at={run.startedAt} />
      </span>
    </a>
  );
}
