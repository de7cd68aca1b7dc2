// Every run that waits for a person, longest first.
import type { VNode } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { Timeline } from "../../src/log/timeline.ts";
import type { RunDetail, RunList, RunSummary } from "../../src/server/api.ts";
import { runPath } from "../api/client.ts";
import { type Loaded, useLive, useRead } from "../api/poll.ts";
import { href } from "../route.ts";
import { count } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { Empty, Loading, Problem, useTitle } from "../ui/parts.tsx";
import { Inline } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";
import { QuestionCard } from "./question.tsx";
import "./decide.css";

const MOST_RUNS = 500;
const PAGE = 20;

/** `isPartial` says that older runs wait too. */
type Waiting = { runs: RunSummary[]; isPartial: boolean };

function useWaiting(): Loaded<Waiting> {
  const { data, error } = useLive<RunList>(`runs?status=paused&limit=${MOST_RUNS}`);
  if (!data) return { error };
  // A sub-agent's questions are its parent's too. A gateway run that has been decided waits only for its client.
  const runs = data.runs.filter((run) => !run.parent && run.pending?.length).reverse();
  return { data: { runs, isPartial: data.next !== undefined } };
}

export function Inbox(): VNode {
  const { data, error } = useWaiting();
  useTitle("Inbox");
  const [limit, setLimit] = useState(PAGE);
  // A run keeps its place once it is listed, so that the page does not move and a decision's result stays visible.
  const listed = useRef(new Set<string>()).current;
  const paused = new Map(data?.runs.map((run) => [run.id, run]));
  for (const id of paused.keys()) if (listed.size < limit) listed.add(id);
  const unlisted = [...paused.keys()].filter((id) => !listed.has(id)).length;

  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>Inbox</h1>
          <p class="muted">Calls that need approval or confirmation, and calls whose outcome is not known.</p>
        </div>
      </header>
      {!data && <Loading error={error} />}
      {data?.isPartial && (
        <p class="muted">These are the latest {MOST_RUNS} paused runs. Older ones follow as you decide.</p>
      )}
      {data && listed.size === 0 && (
        <Empty icon="inbox" title="Nothing is waiting">
          When a rule holds a call for approval, it appears here.
        </Empty>
      )}
      {[...listed].map((id) => (
        <WaitingRun key={id} id={id} listed={paused.get(id)} />
      ))}
      {unlisted > 0 && (
        <button type="button" class="button" onClick={() => setLimit(limit + PAGE)}>
          Show more ({count(unlisted, "run")} left)
        </button>
      )}
    </div>
  );
}

function WaitingRun({ id, listed }: { id: string; listed: RunSummary | undefined }): VNode {
  // Who is needed changes with the rules too, and then nothing is logged.
  const version = JSON.stringify([listed?.updatedAt, listed?.pending?.map(({ needs }) => needs)]);
  const { data: run, error } = useRead<RunDetail>(runPath(id), version);
  const questions = useMemo(() => new Timeline(run?.events ?? []).questions, [run]);
  const shown = useRef(new Set<string>()).current;
  for (const question of questions) if (question.isOpen) shown.add(question.id);
  if (!run) return <Loading error={error} />;
  return (
    <section class="waiting">
      <header>
        <h2>
          <a href={href("runs", { run: id })}>
            <span class="ellipsis">
              <Inline text={run.input || id} />
            </span>
            <Icon name="next" />
          </a>
        </h2>
        <span class="muted">
          {run.owner && `${run.owner} · `}
          <Ago at={run.startedAt} />
        </span>
      </header>
      {questions.map((each) => shown.has(each.id) && <QuestionCard key={each.id} run={run} question={each} />)}
      <Problem message={error} />
    </section>
  );
}
