// One run in the inbox, with a card for each call that has waited while the page was open.
import type { VNode } from "preact";
import { useContext, useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Question } from "../../src/log/steps.ts";
import { awaitedIn, isUnfinished } from "../../src/log/summary.ts";
import type { RunSummary } from "../../src/server/api.ts";
import type { RunCards } from "../../src/server/runs/card-schemas.ts";
import { Agent } from "../api/agent.ts";
import { useRevision } from "../api/poll.ts";
import { href, type Query } from "../route.ts";
import { count } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { Loading, Problem } from "../ui/parts.tsx";
import { Inline } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";
import { hasUnread } from "./draft.ts";
import { cachedCards, useCards } from "./grounds-cache.ts";
import type { Visit } from "./inbox-visit.ts";
import { QuestionBadges } from "./outcome.tsx";
import { QuestionCard } from "./question.tsx";
import { isUnderWay } from "./standing.ts";

type Props = { id: string; visit: Visit };

/** Whether the run is known to have nothing more to decide. One that is at work on a decision may still have. */
export function isFinished(id: string): boolean {
  const { data, isGone } = cachedCards(id);
  if (!data) return isGone === true;
  const hasOpen = isUnfinished(data.run.status) && data.questions.some(({ isOpen }) => isOpen);
  return !hasOpen && awaitedIn(data.run).length === 0;
}

/** Whether one of the run's cards has something that the person typed in vain, or says why their decision was not used. */
export function hasUnreadIn(id: string): boolean {
  return cachedCards(id).data?.questions.some((question) => hasUnread(id, question.id)) ?? false;
}

/** Who is needed changes with the rules too, and then nothing is logged. */
function stateOf(run: RunSummary): string {
  return JSON.stringify([run.updatedAt, run.status, awaitedIn(run)]);
}

/** The list says when a paused run has changed. Any other is read at each change in the store, until it has settled. */
function useFollowed(id: string, listed?: RunSummary): ReturnType<typeof useCards> {
  const revision = useRevision();
  const state = listed && listed.status !== "running" ? stateOf(listed) : undefined;
  const cards = useCards(id, state ?? revision, ({ data, revision: readAt }) => {
    if (state) return state !== stateOf(data.run);
    return !isFinished(id) || (readAt !== revision && Object.values(data.states).some(isUnderWay));
  });
  // Whether a call can run here depends on the agent's tools too.
  const agent = useContext(Agent);
  const known = useRef(agent);
  useEffect(() => {
    if (known.current && state && JSON.stringify(known.current) !== JSON.stringify(agent)) cards.read();
    known.current = agent;
  }, [agent]);
  return cards;
}

/** `listed` is the run as the list of those that wait has it. `link` is the address, if that names this run. */
export function WaitingRun({ id, visit, listed, link }: Props & { listed?: RunSummary; link?: Query }): VNode {
  const { data, error, isGone, read } = useFollowed(id, listed);
  const section = useRef<HTMLElement>(null);
  const isOver = !listed && isFinished(id);
  const minHeight = useMemo(() => (isOver ? section.current?.offsetHeight : undefined), [isOver]);
  const linked = link && data?.questions.findLast(({ pending }) => pending.call === link.call);
  if (linked) visit.seen.add(`${id} ${linked.id}`);

  useLayoutEffect(() => {
    const address = `${id} ${link?.call}`;
    if (!link || !data || visit.followed === address) return;
    Object.assign(visit, { followed: address, place: undefined });
    const card = section.current?.querySelector<HTMLElement>("[data-linked] > article");
    const isFirst = card === section.current?.querySelector("article");
    (card && !isFirst ? card : section.current)?.scrollIntoView();
    card?.focus({ preventScroll: true });
  }, [link, Boolean(data)]);

  const questions = data ? shownOf(data, visit) : [];
  return (
    <section class="waiting" data-place={id} data-finished={isOver || undefined} style={{ minHeight }} ref={section}>
      {data && (
        <header>
          <h2>
            <a href={href("runs", { run: id })}>
              <Title cards={data} />
              <Icon name="next" />
            </a>
          </h2>
          <span class="muted">
            <Ago at={data.run.startedAt} />
          </span>
        </header>
      )}
      {data &&
        questions.map((question) => (
          <div key={question.id} data-place={`${id} ${question.id}`} data-linked={question === linked || undefined}>
            <QuestionCard run={data.run} question={question} given={data.states[question.id]} onDecided={read} />
          </div>
        ))}
      {data && questions.length === 0 && <p class="muted">Nothing waits in this run now.</p>}
      {isGone && <p class="muted">This run is no longer in the store.</p>}
      {!data && !isGone && !error && <Loading error={undefined} />}
      <Problem message={error} />
      {error && (
        <div class="actions">
          <button type="button" class="button small" onClick={read}>
            Try again
          </button>
          {!data && <a href={href("runs", { run: id })}>Open the run</a>}
        </div>
      )}
    </section>
  );
}

/** One line with what came of it, which opens into its cards. */
export function FinishedRun({ id, visit }: Props): VNode | null {
  const [isOpen, setOpen] = useState(false);
  const { data } = useFollowed(id);
  if (!data) return null;
  const questions = shownOf(data, visit);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Title cards={data} questions={questions} />
        {questions.map((question) => (
          <QuestionBadges key={question.id} run={data.run} question={question} given={data.states[question.id]} />
        ))}
      </summary>
      {isOpen && (
        <div class="waiting">
          {questions.map((question) => (
            <QuestionCard key={question.id} run={data.run} question={question} />
          ))}
          <p>
            <a href={href("runs", { run: id })}>Open the run</a>
          </p>
        </div>
      )}
    </details>
  );
}

/** The questions that are open, and those that were earlier in this visit. */
function shownOf({ run, questions }: RunCards, { seen }: Visit): Question[] {
  for (const { id, isOpen } of questions) if (isOpen) seen.add(`${run.id} ${id}`);
  return questions.filter(({ id }) => seen.has(`${run.id} ${id}`));
}

const MOST_TOOLS = 2;

/** The request that led to the calls. A row that stands in for their cards names the tools of `questions` too. */
function Title({ cards, questions = [] }: { cards: RunCards; questions?: readonly Question[] }): VNode {
  const tools = [...new Set(questions.map(({ pending }) => pending.tool))];
  const more = tools.length > MOST_TOOLS ? ` and ${count(tools.length - MOST_TOOLS)} more` : "";
  const request = cards.request ?? (cards.run.kind === "mcp" ? "From an MCP client" : cards.run.input);
  return (
    <span class="ellipsis">
      {tools.length > 0 && (
        <code>
          <Inline text={tools.slice(0, MOST_TOOLS).join(", ") + more} />
        </code>
      )}{" "}
      <Inline text={request.trim() || "A run with no message"} />
    </span>
  );
}
