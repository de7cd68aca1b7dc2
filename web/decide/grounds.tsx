// What a person needs to know to decide a call, in the order that they need it.
import type { RefObject, VNode } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Turn } from "../../src/log/conversation.ts";
import type { Question } from "../../src/log/steps.ts";
import type { RunSummary } from "../../src/server/api.ts";
import type { CallGrounds, RuleReport, RunCards } from "../../src/server/runs/card-schemas.ts";
import { useRevision } from "../api/poll.ts";
import { useCell } from "../cell.ts";
import { Transcript } from "../conversation/transcript.tsx";
import { href, route } from "../route.ts";
import { SubAgent, UNNAMED } from "../rules/link.tsx";
import { count, moment } from "../ui/format.ts";
import { Caution, Field, Loading, Problem } from "../ui/parts.tsx";
import { Data, Inline } from "../ui/text.tsx";
import { Ago } from "../ui/time.tsx";
import { cachedCards, useCards } from "./grounds-cache.ts";
import { Facts, Limits, NOT_RECORDED, Rule } from "./grounds-parts.tsx";

type Props = { run: RunSummary; question: Question };

/** Draws nothing for a settled question, except in the inbox, where a card that shrank would move the next. */
export function Grounds({ run, question }: Props): VNode | null {
  const isKept = route.value.page === "inbox" && cachedCards(run.id).data?.grounds[question.id] !== undefined;
  return question.isOpen || isKept ? <Live run={run} question={question} /> : null;
}

function Live({ run, question }: Props): VNode {
  const root = useRef<HTMLDivElement>(null);
  const revision = useRevision();
  // Other runs change a limit's use. Only what is on the screen follows that.
  const hasLimits = question.isOpen && Boolean(cachedCards(run.id).data?.grounds[question.id]?.limits.length);
  const followsLimits = useOnScreen(root) && hasLimits;
  const { data, error, read } = useCards(
    run.id,
    `${question.id} ${followsLimits && revision}`,
    (cached) =>
      !cached.data.questions.some(({ id }) => id === question.id) || (followsLimits && cached.revision !== revision),
  );
  const isRead = data?.questions.some(({ id }) => id === question.id);
  return (
    <div class="grounds" ref={root}>
      {data && isRead && <Sections run={run} question={question} cards={data} />}
      {!isRead && !error && <Loading error={undefined} />}
      {!isRead && error && (
        <>
          <Problem message={`What the rules read could not be loaded. ${error}`} />
          <button type="button" class="button small" onClick={read}>
            Try again
          </button>
        </>
      )}
    </div>
  );
}

function useOnScreen(element: RefObject<HTMLElement | null>): boolean {
  const [isOnScreen, setOnScreen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((changes) => setOnScreen(changes.at(-1)?.isIntersecting ?? false));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return isOnScreen;
}

/** It leaves out what the page around it shows, such as a run's own turn, its context and its warnings. */
function Sections({ run, question, cards }: Props & { cards: RunCards }): VNode {
  const { page } = useCell(route);
  const grounds = cards.grounds[question.id];
  const warnings = [...(page === "runs" ? [] : cards.warnings), ...(grounds?.warnings ?? [])];
  const turns = page === "inbox" ? cards.turns : page === "runs" ? turnsBefore(run, cards.turns) : [];
  const isFirst = cards.questions.find(({ id }) => cards.grounds[id])?.id === question.id;
  return (
    <>
      {grounds?.note && <Caution text={<Inline text={grounds.note} length={5000} />} />}
      {warnings.map(({ message }) => (
        <Caution text={<Inline text={message} length={2000} />} />
      ))}
      <div class="ground-columns">
        <div class="ground-column">
          {grounds ? <Verdict grounds={grounds} question={question} /> : <p class="muted">{NO_GROUNDS}</p>}
        </div>
        <div class="ground-column">
          <Conversation run={run} turns={turns} hasEarlier={cards.hasEarlierTurns} isOpen={isFirst} />
          {grounds && grounds.facts.length > 0 && (
            <Field label="What the rules read">
              <Facts facts={grounds.facts} />
            </Field>
          )}
          {(page === "inbox" || page === "chat") && <Asker run={run} context={cards.context} />}
        </div>
      </div>
    </>
  );
}

/** A gateway run's timeline lacks what came in its client's history. */
function turnsBefore({ id }: RunSummary, turns: readonly Turn[]): Turn[] {
  return turns.map((turn) => ({ ...turn, entries: turn.entries.filter((each) => each.run !== id || each.isImported) }));
}

const NO_GROUNDS = "What its rules read is no longer in the store.";
const EARLY =
  "An earlier call has yet to end, so some rules could not be checked. All are checked before this one runs.";

function Verdict({ grounds, question: { pending, isOpen } }: { grounds: CallGrounds; question: Question }): VNode {
  const { held, warned, passed, skipped, limits, policy, hasReadings, early, checkedAt, duty, subAgent } = grounds;
  const isUnknown = pending.kind === "unknown";
  const remarkOn = ({ written }: RuleReport): string | undefined =>
    pending.kind === "confirmation" && written.approve ? "needs an approval after this" : undefined;
  const others = [
    passed.length > 0 && `Passed ${count(passed.length, "rule")}`,
    skipped.length > 0 && `${count(skipped.length, "rule")} did not apply`,
  ].filter(Boolean);
  const drawn = useContext(SubAgent);
  return (
    <SubAgent.Provider value={subAgent ? (subAgent.name ?? UNNAMED) : drawn}>
      {subAgent && (
        <p class="muted">
          Made by{" "}
          <a href={href("runs", { run: subAgent.run })}>
            <Inline text={subAgent.name ? `the sub-agent ${subAgent.name}` : "a sub-agent"} />
          </a>
          .
        </p>
      )}
      {duty && (
        <p class="muted">
          Made by the runtime, for the duty <code>{duty}</code>.
        </p>
      )}
      {isUnknown && checkedAt !== null && (
        <p>
          It started <Ago at={checkedAt} />, on {moment(checkedAt)}.
        </p>
      )}
      {held.length > 0 && (
        <Field label={isOpen ? "Why it waits" : "Why it waited"}>
          <ul class="ground-list">
            {held.map((report) => (
              <Rule report={report} as="held" remark={remarkOn(report)} />
            ))}
          </ul>
        </Field>
      )}
      {warned.length > 0 && (
        <Field label="Warnings">
          <ul class="ground-list">
            {warned.map((report) => (
              <Rule report={report} as="warned" remark="is broken, but only warns" />
            ))}
          </ul>
        </Field>
      )}
      {!hasReadings && (!isUnknown || !policy) && <p class="muted">{NOT_RECORDED}</p>}
      {early && <p class="muted">{EARLY}</p>}
      {limits.length > 0 && (
        <Field label="Limits">
          <Limits limits={limits} />
        </Field>
      )}
      {others.length > 0 && (
        <details>
          <summary class="label">{others.join(", and ")}</summary>
          <ul class="ground-list">
            {passed.map((report) => (
              <Rule report={report} as="passed" />
            ))}
            {skipped.map((report) => (
              <Rule report={report} as="skipped" remark="did not apply" />
            ))}
          </ul>
        </details>
      )}
    </SubAgent.Provider>
  );
}

type ConversationProps = { run: RunSummary; turns: readonly Turn[]; hasEarlier: boolean; isOpen: boolean };

/** The cards of one run share a conversation, so only the first has it open. */
function Conversation({ run, turns, hasEarlier, isOpen }: ConversationProps): VNode | null {
  const shown = turns.filter(({ entries }) => entries.length > 0);
  if (shown.length === 0) return null;
  const title = run.kind === "mcp" ? "Earlier calls of this connection" : "Conversation";
  return (
    <details open={isOpen}>
      <summary class="label">{title}</summary>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which a keyboard must be able to do. */}
      <div class="ground-turns" tabIndex={0}>
        <Transcript turns={shown} />
        {hasEarlier && <a href={href("conversations", { run: run.id })}>Earlier turns</a>}
      </div>
    </details>
  );
}

const CHANNELS = { gateway: "through the gateway", mcp: "through an MCP client", check: "through a check" };

function Asker({ run: { owner, user, kind }, context }: { run: RunSummary } & Pick<RunCards, "context">): VNode {
  const channel = kind && CHANNELS[kind];
  return (
    <>
      {(owner || user || channel) && (
        <Field label="Who asked">
          <p>
            <Inline text={[owner ?? "An unnamed caller", channel].filter(Boolean).join(", ")} />
          </p>
          {user && (
            <p class="muted">
              <Inline text={`The client says that its user is ${user}. Nothing checks that.`} />
            </p>
          )}
        </Field>
      )}
      {context !== undefined && (
        <Field label="Context">
          <Data value={context} />
        </Field>
      )}
    </>
  );
}
