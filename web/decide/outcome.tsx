// A closed question: what was decided, and what came of the call.
import type { VNode } from "preact";
import type { QuestionOutcome } from "../../src/log/question-outcome.ts";
import { signersOf } from "../../src/log/signatures.ts";
import { EFFECT_WARNINGS } from "../../src/log/steps.ts";
import type { Decision, Pending, QuestionState, RunSummary } from "../../src/server/api.ts";
import { Diff } from "../ui/diff.tsx";
import { Badge, type BadgeStyle, Caution, Field } from "../ui/parts.tsx";
import { Data, escapedJson, Prose } from "../ui/text.tsx";
import { type StandingProps, useStanding } from "./standing.ts";

const OUTCOMES: Readonly<Record<QuestionOutcome["status"], BadgeStyle>> = {
  kept: { label: "Waits its turn", tone: "neutral", icon: "clock" },
  waiting: { label: "Not run yet", tone: "neutral", icon: "clock" },
  running: { label: "Running", tone: "model", icon: "running" },
  asks_again: { label: "Asks again", tone: "neutral", icon: "branch" },
  ran: { label: "Ran", tone: "good", icon: "done" },
  failed: { label: "Failed", tone: "bad", icon: "failed" },
  unknown: { label: "Outcome unknown", tone: "warn", icon: "unknown" },
  handed_over: { label: "Sent to the client", tone: "neutral", icon: "send" },
  denied: { label: "Denied by a rule", tone: "bad", icon: "denied" },
  invalid: { label: "Invalid", tone: "bad", icon: "failed" },
  lapsed: { label: "Lapsed", tone: "neutral", icon: "clock" },
  cancelled: { label: "Cancelled", tone: "neutral", icon: "stopped" },
};
const REPLACED: BadgeStyle = { label: "Replaced", tone: "neutral", icon: "branch" };
const UNUSABLE: BadgeStyle = { label: "Ran, result unusable", tone: "warn", icon: "warning" };
const CLOSED: BadgeStyle = { label: "Closed", tone: "neutral", icon: "stopped" };

/** What is asked, or what was decided and then what came of it. The last sets the card's colour. */
export function badgesOf({ isOpen, pending, decision, outcome }: QuestionState): BadgeStyle[] {
  if (isOpen && pending.kind === "unknown") return [OUTCOMES.unknown];
  if (isOpen) return [{ label: `Needs ${pending.kind}`, tone: "warn", icon: "paused" }];
  const result = outcome && (outcome.errorKind === "unusable_result" ? UNUSABLE : OUTCOMES[outcome.status]);
  if (!decision) return [outcome?.status === "asks_again" ? REPLACED : (result ?? CLOSED)];
  const decided = badgeOf(decision, pending);
  if ("deny" in decision || "error" in decision || !result) return [decided];
  return "result" in decision && result === OUTCOMES.ran ? [{ ...decided, tone: "good" }] : [decided, result];
}

function badgeOf(decision: Decision, pending: Pending): BadgeStyle {
  const by = decision.by ? ` by ${decision.by}` : "";
  if ("approve" in decision) {
    const others = signersOf(pending).filter((name) => name !== decision.by);
    const all = others.length > 0 ? ` by ${[...others, decision.by].filter(Boolean).join(", ")}` : by;
    return { label: decision.args ? `Edited and approved${by}` : `Approved${all}`, tone: "neutral", icon: "check" };
  }
  if ("confirm" in decision) return { label: `Confirmed${by}`, tone: "neutral", icon: "check" };
  if ("deny" in decision) return { label: `Denied${by}`, tone: "bad", icon: "denied" };
  if ("result" in decision) return { label: `Result recorded${by}`, tone: "neutral", icon: "done" };
  if ("error" in decision) return { label: `Error recorded${by}`, tone: "bad", icon: "failed" };
  return { label: `Retried${by}`, tone: "neutral", icon: "branch" };
}

export function Badges({ state }: { state: QuestionState }): VNode {
  return (
    <span class="badges" role="status">
      {badgesOf(state).map((badge) => (
        <Badge key={badge.label} {...badge} />
      ))}
    </span>
  );
}

/** A card's badges, for a row that stands in for the card. */
export function QuestionBadges(props: StandingProps): VNode {
  return <Badges state={useStanding(props)} />;
}

type Props = { run: RunSummary; state: QuestionState; isAboveResult: boolean };

/** What the person gave with their decision, and what followed. */
export function Outcome({ run, state, isAboveResult }: Props): VNode {
  const { pending, decision, outcome } = state;
  const isBelow = isAboveResult && (outcome?.status === "ran" || outcome?.status === "failed");
  const reason = decision && ("deny" in decision ? decision.deny : "error" in decision ? decision.error : undefined);
  return (
    <>
      {decision && "approve" in decision && decision.args && (
        <Field label="Edited to">
          <div class="data">
            <Diff before={escapedJson(pending.args)} after={escapedJson(decision.args)} />
          </div>
        </Field>
      )}
      {reason && <Said label="Reason" text={reason} />}
      {outcome && reason === undefined && !isBelow && (
        <WhatFollowed {...{ run, outcome }} wasDecided={decision !== undefined} />
      )}
    </>
  );
}

type Followed = { run: RunSummary; outcome: QuestionOutcome; wasDecided: boolean };

function WhatFollowed({ run, outcome, wasDecided }: Followed): VNode {
  const { status, result = null, message = "", errorKind, rule, asks } = outcome;
  const note = (text: string): VNode => <p class="muted">{text}</p>;
  switch (status) {
    case "kept":
      return note("The decision is kept. The run acts on it as soon as it has finished an earlier call.");
    case "waiting":
      if (run.status !== "paused") return note("It is being checked once more.");
      return note(run.pending?.length ? "It runs once the run's other calls have been decided." : untilResumed(run));
    case "running":
      return note("The tool is running.");
    case "asks_again":
      return note(
        `It has not run, and now needs ${asks === "confirmation" ? "the user's confirmation" : "another approval"}.`,
      );
    case "ran":
      return (
        <Field label="Result">
          <Data value={result} />
        </Field>
      );
    case "failed": {
      const warning = errorKind && EFFECT_WARNINGS[errorKind];
      return warning ? <Caution text={warning} /> : <Said label="The tool failed" text={message} />;
    }
    case "unknown":
      return <Said label="It may or may not have taken effect" text={message} />;
    case "handed_over":
      return note("It passed its rules, and the client makes the call.");
    case "denied":
      return <Said label={`${wasDecided ? "On the second check, it" : "It"} was denied by ${rule}`} text={message} />;
    case "invalid":
      return <Said label="It did not run" text={message} />;
    case "lapsed":
      return note("The wait ran out, so the call was denied.");
    case "cancelled":
      return note(message || "The run ended before this call ran.");
  }
}

function untilResumed({ kind }: RunSummary): string {
  return kind === undefined ? "It runs once the run is resumed." : "It goes on when the client collects it.";
}

function Said({ label, text }: { label: string; text: string }): VNode {
  return (
    <Field label={label}>
      <Prose text={text} />
    </Field>
  );
}
