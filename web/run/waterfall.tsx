// A run's steps, each with a bar for when it ran.
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Interval, Step } from "../../src/log/steps.ts";
import type { RunProps } from "../api/follow.ts";
import { route } from "../route.ts";
import { compact, count, dollars, duration } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { walkRows } from "../ui/keys.ts";
import { Badge } from "../ui/parts.tsx";
import { Inline } from "../ui/text.tsx";
import { Details } from "./details.tsx";
import { type Headline, headlineOf, isNotable, isWaiting, isWaitingForModel } from "./headline.tsx";

/** How many of the latest steps are drawn, and how many more on each request. */
const PAGE = 200;

const THINKING: Headline = { icon: "running", tone: "model", name: "Model" };
const REVIEWING: Headline = { icon: "running", tone: "review", name: "Reviewer" };

type Props = RunProps & {
  /** The run's clock, which is the width of the waterfall. */
  total: number;
  /** The `seq` of an event that a link points at. */
  target?: number;
};

export function Waterfall({ total, target, ...props }: Props): VNode {
  const { timeline } = props.run;
  const [isFiltered, setFiltered] = useState(false);
  const [limit, setLimit] = useState(PAGE);
  const notable = timeline.steps.filter(isNotable);
  const steps = isFiltered ? notable : timeline.steps;
  const targetStep = target === undefined ? undefined : timeline.stepAt(target);
  const linked = targetStep ? steps.indexOf(targetStep) : -1;
  // A link must reach its step, also one that is not notable.
  useEffect(() => {
    if (targetStep && !isNotable(targetStep)) setFiltered(false);
  }, [route.value]);
  const hidden = Math.max(0, Math.min(steps.length - limit, linked < 0 ? Infinity : linked));

  return (
    <section class="waterfall" aria-label="Timeline" onKeyDown={walkRows}>
      <header class="step-line">
        <div class="step-what">
          <h2>Timeline</h2>
          <span class="muted">{count(timeline.steps.length, "step")}</span>
          {notable.length > 0 && (
            <button type="button" class="chip" aria-pressed={isFiltered} onClick={() => setFiltered(!isFiltered)}>
              {count(notable.length)} notable
            </button>
          )}
        </div>
        <div class="axis" aria-hidden="true">
          <span>0</span>
          <span>{duration(total / 2)}</span>
          <span>{duration(total)}</span>
        </div>
        <span class="figure">Time</span>
        <span class="figure optional">Tokens</span>
        <span class="figure optional">Cost</span>
      </header>
      {hidden > 0 && (
        <button type="button" class="earlier" onClick={() => setLimit(steps.length - hidden + PAGE)}>
          Show earlier steps ({count(hidden)} left)
        </button>
      )}
      <ol>
        {steps.slice(hidden).map((step) => (
          <Row key={step.seq} step={step} total={total} isTarget={step === targetStep} {...props} />
        ))}
        {isWaitingForModel(timeline) && (
          <li class="step-line">
            <Line
              headline={timeline.isReviewing ? REVIEWING : THINKING}
              time={{ start: timeline.requestedAt }}
              total={total}
            />
          </li>
        )}
      </ol>
    </section>
  );
}

function Row({ step, total, isTarget, ...props }: RunProps & { step: Step; total: number; isTarget: boolean }): VNode {
  const [choice, setChoice] = useState<boolean>();
  const toggle = useRef<HTMLButtonElement>(null);
  // A row that opened to ask a question stays open to show the answer.
  const hasAsked = useRef(false);
  hasAsked.current ||= isWaiting(step);
  const isExplained =
    step.kind === "call" ? step.ended?.breach !== undefined : step.kind === "draft" && isNotable(step);
  const isOpen = choice ?? (isTarget || isExplained || hasAsked.current);
  const { usage } = step;

  useEffect(() => {
    if (!isTarget) return;
    setChoice(true);
    toggle.current?.focus({ preventScroll: true });
    toggle.current?.scrollIntoView();
  }, [isTarget, route.value]);

  return (
    <li>
      <button
        type="button"
        class="step-line"
        data-row
        aria-expanded={isOpen}
        aria-current={isTarget}
        onClick={() => setChoice(!isOpen)}
        ref={toggle}
      >
        <Line headline={headlineOf(step)} time={step.time} total={total} />
        <span class="figure optional">{usage && compact(usage.input + usage.output)}</span>
        <span class="figure optional">{usage?.cost !== undefined && dollars(usage.cost)}</span>
      </button>
      {isOpen && <Details step={step} {...props} />}
    </li>
  );
}

function Line({ headline, time, total }: { headline: Headline; time: Interval; total: number }): VNode {
  const { start, end = total } = time;
  const percent = (ms: number): string => `${(100 * ms) / Math.max(1, total)}%`;
  return (
    <>
      <Summary {...headline} />
      <span class="track" data-tone={headline.tone}>
        <span class="bar" style={{ "--start": percent(start), "--length": percent(end - start) }} />
      </span>
      <span class="figure">{end > start && duration(end - start)}</span>
    </>
  );
}

export function Summary({ icon, tone, name, preview, flag }: Headline): VNode {
  return (
    <span class="step-what">
      <span class="step-icon" data-tone={tone}>
        <Icon name={icon} />
      </span>
      <span class="step-name">
        <Inline text={name} length={80} />
      </span>
      {flag && <Badge {...flag} />}
      <span class="step-preview">{preview}</span>
    </span>
  );
}
