import type { VNode } from "preact";
import type { RunList } from "../../src/server/api.ts";
import type { FoundRun } from "../../src/stores/store.ts";
import { useLive } from "../api/poll.ts";
import { href, type Query, withQuery } from "../route.ts";
import { causeOf } from "../run/causes.ts";
import { Pager, Row, Side } from "../side.tsx";
import { compact, count, dollars } from "../ui/format.ts";
import { Badge, Empty, Loading, Problem, statusOf } from "../ui/parts.tsx";
import { Inline } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";
import { runHref } from "./filter.ts";
import { Filters } from "./filters.tsx";

const PAGE = "50";

const KINDS = { gateway: "Gateway", mcp: "MCP", check: "Check" };

export function RunIndex({ filter, open }: { filter: Query; open: string | undefined }): VNode {
  const { search, ...others } = filter;
  const { before } = filter;
  const path = withQuery("runs", { words: search?.trim(), ...others, limit: PAGE });
  const { data, error, isStale } = useLive<RunList<FoundRun>>(path);
  // Until the new list has come, `next` is a place in another one.
  const next = isStale ? undefined : data?.next;
  const link = (change: Query): string => href("runs", { ...filter, before: undefined, run: open, ...change });

  return (
    <Side label="Runs">
      {!open && <h1 class="unseen">Runs</h1>}
      <Filters filter={filter} link={link} />
      <div class="entries" aria-busy={isStale} key={before}>
        {!data && <Loading error={error} />}
        {data && <Problem message={error} />}
        {data?.runs.length === 0 && <NoRuns isFiltered={Object.keys(filter).length > 0} />}
        <ul>
          {data?.runs.map((run) => (
            <li key={run.id}>
              <Entry run={run} open={open} />
            </li>
          ))}
        </ul>
        {data?.scanned && !data.next && (
          <p class="muted unindexed">
            This store has no index, so only its latest {count(data.scanned, "run")} were read.
          </p>
        )}
      </div>
      <Pager newest={before && link({})} older={next && link({ before: next })} />
    </Side>
  );
}

function NoRuns({ isFiltered }: { isFiltered: boolean }): VNode {
  return isFiltered ? (
    <Empty icon="search" title="No run matches">
      Search finds whole words, or their starts, in what the user wrote and in the answer.{" "}
      <a href={href("runs")}>Show all runs</a>.
    </Empty>
  ) : (
    <Empty icon="runs" title="No runs yet">
      They appear here as they start. <a href={href("chat")}>Try the agent</a> to make one.
    </Empty>
  );
}

function Entry({ run, open }: { run: FoundRun; open: string | undefined }): VNode {
  const { id, hit, user, error, denials, warnings, usage } = run;
  const origin = run.parent ? "Sub-agent" : run.kind && KINDS[run.kind];
  const tokens = usage.input + usage.output;
  const target = hit?.run ?? id;
  return (
    <Row run={run} target={runHref(target, hit?.seq)} isCurrent={open === id || open === target}>
      {origin && <span>{origin}</span>}
      {user && (
        <span>
          <Inline text={user} length={100} />
        </span>
      )}
      {!origin && tokens > 0 && <span>{compact(tokens)} tokens</span>}
      {usage.cost !== undefined && <span>{dollars(usage.cost)}</span>}
      <Ago at={run.startedAt} />
      <div class="marks">
        {error && <Badge tone={statusOf(run).tone} label={causeOf(error.code)} />}
        {denials && <Badge tone="bad" icon="denied" label={count(denials, "denial")} />}
        {warnings && <Badge tone="warn" icon="warning" label={count(warnings, "warning")} />}
      </div>
    </Row>
  );
}
