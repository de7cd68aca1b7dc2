// One run in a conversation: the message, the calls and the answer.
import type { VNode } from "preact";
import type { Step } from "../../src/log/steps.ts";
import { type RunProps, useRun } from "../api/follow.ts";
import { QuestionCard } from "../decide/question.tsx";
import { href } from "../route.ts";
import { Explanation } from "../run/breach.tsx";
import { Cancel, Failure } from "../run/ending.tsx";
import { headlineOf, isNotable, isWaitingForModel } from "../run/headline.tsx";
import { Summary } from "../run/waterfall.tsx";
import { compact, duration } from "../ui/format.ts";
import { Loading, Problem } from "../ui/parts.tsx";
import { Prose } from "../ui/text.tsx";

/** The rest are in the run's timeline. */
const MOST_STEPS = 30;

export function Exchange({ id }: { id: string }): VNode {
  const { data: run, error, reload } = useRun(id);
  if (!run) return <Loading error={error} />;
  const { timeline } = run;
  const { start, ending, usage } = timeline;
  const steps = timeline.steps.filter((step) => step.kind === "call" || isNotable(step));
  const shown = steps.filter(
    (step, i) => i >= steps.length - MOST_STEPS || (step.kind === "call" && step.questions.length > 0),
  );
  const answer = ending?.status === "done" ? ending.text : timeline.text;

  return (
    <div class="turn" aria-busy={!ending}>
      <div class="said">
        <Prose text={start?.input ?? run.input} />
      </div>
      {shown.length < steps.length && <a href={href("runs", { run: id })}>Earlier steps</a>}
      {shown.map((step) => (
        <StepLink key={step.seq} step={step} run={run} reload={reload} />
      ))}
      {answer && <Prose text={answer} />}
      {isWaitingForModel(timeline) && !answer && <Summary icon="running" tone="model" name="Working" />}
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

function StepLink({ step, run, reload }: RunProps & { step: Step }): VNode {
  const breach = step.kind === "call" ? step.ended?.breach : undefined;
  const questions = step.kind === "call" ? step.questions : [];
  return (
    <>
      <a class="aside" href={href("runs", { run: run.id, step: String(step.seq) })}>
        <Summary {...headlineOf(step)} />
      </a>
      {questions.map((question) => (
        <QuestionCard key={question.id} run={run} question={question} onDecided={reload} />
      ))}
      {breach?.test && <Explanation breach={breach} />}
    </>
  );
}
