// A confirmation, an approval or an unknown outcome: what is asked, then what was decided, and what came of it.
import type { VNode } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { rulesOf } from "../../src/log/steps.ts";
import type { Decision, QuestionState } from "../../src/server/api.ts";
import { request, runPath } from "../api/client.ts";
import { refresh } from "../api/poll.ts";
import { href } from "../route.ts";
import { useAction } from "../ui/action.ts";
import { count, duration } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { Caution, Problem } from "../ui/parts.tsx";
import { Data, FIRST_CHARS, hasInvisible, Inline, Prose, pretty } from "../ui/text.tsx";
import { useNow } from "../ui/time.tsx";
import { type Actions, Choices } from "./choices.tsx";
import { unsentText, useDraft } from "./draft.ts";
import { Grounds } from "./grounds.tsx";
import { Badges, badgesOf, Outcome } from "./outcome.tsx";
import { sendDecision } from "./send.ts";
import { Signatures } from "./signatures.tsx";
import { type StandingProps, useStanding } from "./standing.ts";
import "./decide.css";

type Props = StandingProps & {
  /** The page shows the call's result or error just below the card. */
  isAboveResult?: boolean;
  /** Called after each attempt to decide, since the run may have changed. */
  onDecided?(): void;
};

/** Key it by `question.id`, so that nothing typed for one question is sent for another. */
export function QuestionCard({ isAboveResult = false, onDecided, ...props }: Props): VNode {
  const { run, question } = props;
  const { tool, args, kind, message, expiresAt, call } = question.pending;
  const state = useStanding(props);
  const { isOpen, obstacle } = state;
  const [draft, revise] = useDraft(run.id, question.id);
  const unsent = unsentText(draft);
  const { isBusy, error, attempt } = useAction([draft.form, unsent, isOpen, obstacle?.code]);
  const [isWhole, setWhole] = useState(false);
  // The grounds give the rules and their messages, but only for a question that the page has seen open.
  const [hasGrounds] = useState(question.isOpen && kind !== "unknown");
  const card = useRef<HTMLElement>(null);
  const text = useMemo(() => pretty(args), [args]);
  const isClipped = text.length > FIRST_CHARS && !isWhole;
  const rules = hasGrounds ? "" : rulesOf(question.pending).join(", ");
  const takesDecisions = isOpen && !run.parent && draft.tooLate === undefined;
  const unread =
    takesDecisions && !state.isRead && state.hasFailed
      ? "The server has not said what can be decided here."
      : undefined;

  /** Runs a request that may close the question. */
  async function change(work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
      // The button that has the focus is about to be removed.
      card.current?.focus({ preventScroll: true });
      // If this read fails, the card's own next read says so.
      await state.reread().catch(() => {});
    } finally {
      refresh();
      onDecided?.();
    }
  }

  const actions: Actions = {
    attempt,
    cancelRun: () => change(() => request(`${runPath(run.id)}/cancel`, { body: {} })),
    decide: (decision, { strict = true } = {}) =>
      change(async () => {
        // The server matches a decision by its call, which may since have asked again: for another rule, or after a retry.
        const isInTime = (await state.reread()).isOpen && (await sendDecision(run.id, call, decision, strict));
        revise(isInTime ? { form: undefined, typed: {} } : { tooLate: nameOf(decision) });
      }),
  };

  return (
    <article
      class="question"
      data-tone={badgesOf(state).at(-1)?.tone}
      aria-label={`Decision on ${tool}`}
      tabIndex={-1}
      ref={card}
    >
      <header>
        <Badges state={state} />
        <code class="name">
          <Inline text={tool} />
        </code>
        <span class="muted">
          {call.includes("/") && `in a sub-agent${rules ? ", " : ""}`}
          {rules && (
            <>
              held by <code>{rules}</code>
            </>
          )}
        </span>
        {isOpen && expiresAt && <Expiry at={expiresAt} />}
      </header>
      {obstacle && <Caution text={<Inline text={obstacle.message} length={1000} />} />}
      {question.pending.question && <Prose text={question.pending.question} />}
      {message && !hasGrounds && <Prose text={message} />}
      {kind === "unknown" && isOpen && (
        <p class="muted">It may or may not have taken effect. Find out, and record what happened.</p>
      )}
      <Data value={args} isWhole={isWhole} />
      {hasInvisible(text) && <Caution text="These arguments hold invisible characters, shown as escapes." />}
      {/* The buttons stick within this, and so are never in view before the arguments are. */}
      <div class="question-body">
        <Grounds run={run} question={question} />
        {isOpen ? <Signatures pending={state.pending} /> : <Outcome {...{ run, state, isAboveResult }} />}
        {takesDecisions && isClipped && !obstacle && (
          <div class="actions">
            <button type="button" class="button" onClick={() => setWhole(true)}>
              Show all {count(text.length, "character")}
            </button>
            <span class="muted">The call can run only once all of it is shown.</span>
          </div>
        )}
        {takesDecisions && <Choices {...{ card, run, state, draft, revise, actions, isBusy, isClipped, error }} />}
      </div>
      <Problem message={draft.tooLate ? whyTooLate(draft.tooLate, state) : unread} />
      {!takesDecisions && unsent && (
        <label class="field">
          <span class="label">What you typed, which was not used</span>
          <textarea readOnly rows={Math.min(16, unsent.split("\n").length + 1)} value={unsent} />
        </label>
      )}
      {isOpen && run.parent && (
        <p class="muted">
          A sub-agent's calls are decided on <a href={href("runs", { run: run.parent })}>the run that started it</a>.
        </p>
      )}
    </article>
  );
}

function Expiry({ at }: { at: number }): VNode {
  const msLeft = at - useNow(1000);
  return (
    <span class="muted expiry">
      <Icon name="clock" />
      {msLeft > 0 ? `Lapses in ${duration(Math.ceil(msLeft / 1000) * 1000)}` : "Lapsed"}
    </span>
  );
}

function nameOf(decision: Decision): string {
  if ("approve" in decision) return "approval";
  if ("confirm" in decision) return "confirmation";
  return "deny" in decision ? "denial" : "decision";
}

function whyTooLate(yours: string, { isOpen, pending, decision, outcome }: QuestionState): string {
  // The server refuses a late decision even before it has logged the lapse.
  const hasLapsed = isOpen ? pending.expiresAt !== undefined : outcome?.status === "lapsed";
  if (hasLapsed) return `This lapsed before your ${yours} arrived.`;
  const did = decision && "approve" in decision && decision.args ? "edited" : "decided";
  if (decision) return `${decision.by ?? "Someone else"} ${did} this first, so your ${yours} was not used.`;
  return `This ${outcome?.status === "cancelled" ? "was cancelled" : "closed"} before your ${yours} arrived.`;
}
