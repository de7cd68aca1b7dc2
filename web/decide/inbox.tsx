// Every run that waits for a person, longest first.
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { awaitedIn } from "../../src/log/summary.ts";
import type { RunList, RunSummary } from "../../src/server/api.ts";
import { useLive, useWaitingCount } from "../api/poll.ts";
import { useCell } from "../cell.ts";
import { route, withQuery } from "../route.ts";
import { count } from "../ui/format.ts";
import { Empty, Loading, Problem, useTitle } from "../ui/parts.tsx";
import { isInView, usePlace } from "./inbox-place.ts";
import { FinishedRun, hasUnreadIn, isFinished, WaitingRun } from "./inbox-run.tsx";
import { PAGE, useVisit, type Visit } from "./inbox-visit.ts";
import "./decide.css";
import "./inbox.css";

/** The most that one request lists. */
const MOST_RUNS = 1000;
const MOST_FINISHED = 100;

export function Inbox(): VNode {
  useTitle("Inbox");
  const { query } = useCell(route);
  const total = useWaitingCount();
  const visit = useVisit(query);
  const [size, setSize] = useState(visit.size);
  visit.size = size;
  const root = useRef<HTMLDivElement>(null);
  const { mark } = usePlace(root, visit);
  const { data, error } = useLive<RunList>(withQuery("runs", { waiting: "true", order: "oldest", limit: `${size}` }));
  visit.list = data ?? visit.list;
  const listed = new Map(visit.list?.runs.map((run) => [run.id, run]));

  const arrived = [...listed.keys()].filter((id) => !visit.runs.includes(id));
  if (arrived.length > 0) {
    mark();
    makeRoom(visit, listed, root.current, query.run);
    visit.runs.push(...arrived);
  }
  if (query.run && !visit.runs.includes(query.run)) visit.runs.unshift(query.run);
  visit.finished = visit.finished.filter((id) => !visit.runs.includes(id)).slice(0, MOST_FINISHED);

  const shown = [...listed.values()].flatMap(awaitedIn).length;
  const left = total - shown;
  return (
    <div class="page inbox" ref={root}>
      <header class="page-head">
        <div>
          <h1>Inbox</h1>
          <p class="muted">Calls that need approval or confirmation, and calls whose outcome is not known.</p>
        </div>
        <p class="muted" role="status" aria-label="Waiting">
          {total > 0 ? `${count(total, "call")} waiting, oldest first` : "None waiting"}
        </p>
      </header>
      {visit.list ? <Problem message={error} /> : <Loading error={error} />}
      {visit.list && visit.runs.length === 0 && (
        <Empty icon="inbox" title="Nothing is waiting">
          When a rule holds a call for approval, it appears here.
        </Empty>
      )}
      {visit.runs.map((id) => (
        <WaitingRun
          key={id}
          id={id}
          listed={listed.get(id)}
          visit={visit}
          link={id === query.run ? query : undefined}
        />
      ))}
      {visit.list?.next && size < MOST_RUNS && (
        <button type="button" class="button" onClick={() => setSize(size + PAGE)}>
          Show more{left > 0 && ` (${count(left, "call")} left)`}
        </button>
      )}
      {visit.list?.next && size >= MOST_RUNS && (
        <p class="muted">These are the {count(MOST_RUNS)} oldest runs. The others follow as you decide.</p>
      )}
      {visit.finished.length > 0 && (
        <section class="finished" aria-label="No longer waiting">
          <h2 class="label">No longer waiting</h2>
          {visit.finished.map((id) => (
            <FinishedRun key={id} id={id} visit={visit} />
          ))}
        </section>
      )}
    </div>
  );
}

/**
 * Takes finished runs out of the way of those that arrive. One that is in view stays while anything else waits, since
 * the pointer may be on its way to the next card. So does one with something unread, or that the address names.
 */
function makeRoom(visit: Visit, listed: ReadonlyMap<string, RunSummary>, root: Element | null, linked?: string): void {
  const finished = visit.runs.filter((id) => !listed.has(id) && isFinished(id));
  const othersWait = finished.length < visit.runs.length;
  const leaving = finished.filter((id) => {
    const section = root?.querySelector(`[data-place="${CSS.escape(id)}"]`);
    if (!section || id === linked || hasUnreadIn(id)) return false;
    return !othersWait || !isInView(section);
  });
  visit.runs = visit.runs.filter((id) => !leaving.includes(id));
  visit.finished.unshift(...leaving.reverse());
  if (visit.runs.length === 0) root?.closest("main")?.scrollTo(0, 0);
}
