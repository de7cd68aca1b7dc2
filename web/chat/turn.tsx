// One run as a turn of a conversation.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useRun } from "../api/follow.ts";
import { Question } from "../decide/question.tsx";
import { href } from "../route.ts";
import { Explanation } from "../run/breach.tsx";
import type { Scene } from "../run/details.tsx";
import { Cancel, Failure } from "../run/ending.tsx";
import { headlineOf, isNotable } from "../run/headline.tsx";
import { type Step, Timeline } from "../run/timeline.ts";
import { Summary } from "../run/waterfall.tsx";
import { compact, duration } from "../ui/format.ts";
import { Problem, Unloaded } from "../ui/parts.tsx";
import { Prose } from "../ui/text.tsx";

/** The rest are in the run's timeline. */
const MOST_STEPS = 30;

export function Turn({ id }: { id: string }): VNode {
  const { data: run, error, reload } = useRun(id);
  const timeline = useMemo(() => new Timeline(run?.events ?? []), [run?.events]);
  if (!run) return <Unloaded error={error} />;
  const { start, ending, usage } = timeline;
  const steps = timeline.steps.filter((step) => step.kind === "call" || isNotable(step));
  const shown = steps.filter(
    (step, i) => i >= steps.length - MOST_STEPS || (step.kind === "call" && step.asks.length > 0),
  );
  const answer = ending?.status === "done" ? ending.text : run.live.text;

  return (
    <div class="turn" aria-busy={!ending}>
      <div class="said">
        <Prose text={start?.input ?? run.input} />
      </div>
      {shown.length < steps.length && <a href={href("runs", { run: id })}>Earlier steps</a>}
      {shown.map((step) => (
        <Aside key={step.seq} step={step} run={run} reload={reload} />
      ))}
      {answer && <Prose text={answer} />}
      {timeline.isAsking && !answer && <Summary icon="running" tone="model" name="Working" />}
      <Problem message={error} />
      <Failure ending={ending} />
      <div class="actions">
        <p class="meta">
          <a href={href("runs", { run: id })}>Inspect</a>
          {ending && <span>{duration(timeline.elapsed)}</span>}
          {ending && <span>{compact(usage.input + usage.output)} tokens</span>}
        </p>
        <Cancel run={run} reload={reload} />
      </div>
    </div>
  );
}

function Aside({ step, run, reload }: Scene & { step: Step }): VNode {
  const breach = step.kind === "call" ? step.ended?.breach : undefined;
  const asks = step.kind === "call" ? step.asks : [];
  return (
    <>
      <a class="aside" href={href("runs", { run: run.id, step: String(step.seq) })}>
        <Summary {...headlineOf(step)} />
      </a>
      {asks.map((ask) => (
        <Question key={ask.id} run={run} ask={ask} onDecided={reload} />
      ))}
      {breach?.test && <Explanation breach={breach} />}
    </>
  );
}
